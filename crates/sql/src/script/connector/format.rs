//! The options of Flink's formats.

use streamjob_api::{FlinkFormat, Protobuf, SchemaRegistry};

use super::site::Site;
use crate::script::{options::Options, remark::Result, syntax::Entry};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Json,
    Csv,
    Raw,
    Avro,
    Protobuf,
    Parquet,
}

pub struct Format {
    pub encoding: Encoding,
    pub is_debezium: bool,
    pub flink: FlinkFormat,
    pub delimiter: Option<String>,
    pub registry: Option<SchemaRegistry>,
    pub avro_schema: Option<String>,
    /// Whether Avro has TIMESTAMP as an instant, as it had before Flink 1.19.
    pub has_legacy_timestamps: bool,
    pub protobuf: Option<Protobuf>,
}

const FORMATS: [(&str, Encoding); 9] = [
    ("json", Encoding::Json),
    ("csv", Encoding::Csv),
    ("raw", Encoding::Raw),
    ("avro", Encoding::Avro),
    ("protobuf", Encoding::Protobuf),
    ("parquet", Encoding::Parquet),
    ("debezium-json", Encoding::Json),
    ("avro-confluent", Encoding::Avro),
    ("debezium-avro-confluent", Encoding::Avro),
];

/// `choice` is the option that names the format. The format's own options start with what stands before its `format`.
pub fn read(site: &mut Site, choice: &Entry, is_source: bool) -> Result<Format> {
    let (encoding, name) = (choice.one_of(&FORMATS)?, choice.value.trim().to_ascii_lowercase());
    let part = choice.key.strip_suffix("format").unwrap_or_default();
    let mut options = Options::new([], choice.line, site.options.notes);
    for (key, entry) in site.options.take_below(&format!("{part}{name}.")) {
        options.put(&key, entry);
    }
    let mut format = Format {
        encoding,
        is_debezium: name.starts_with("debezium"),
        flink: FlinkFormat::default(),
        delimiter: None,
        registry: None,
        avro_schema: None,
        has_legacy_timestamps: true,
        protobuf: None,
    };
    let ignores_errors = if_set(&mut options, "ignore-parse-errors")?;
    format.flink.ignore_parse_errors = ignores_errors.filter(|_| is_source);
    match encoding {
        Encoding::Json => json(&mut options, is_source, &mut format.flink)?,
        Encoding::Csv => csv(&mut options, is_source, &mut format)?,
        Encoding::Raw => {
            options.only("charset", "UTF-8", "declare the column BYTES, and DECODE it")?;
            // It orders the bytes of numbers, which are refused.
            options.skip(&["endianness"]);
        }
        Encoding::Avro if name == "avro" => {
            options.only("encoding", "binary", "Avro's JSON encoding is not read or written")?;
            options.tuning(&["codec"]);
            format.avro_schema = options.text("schema");
            format.has_legacy_timestamps = options.read("timestamp_mapping.legacy", Entry::flag)? != Some(false);
        }
        Encoding::Avro => {
            // A source reads each message by the schema that it was written with.
            format.avro_schema = options.text("schema").filter(|_| !is_source);
            format.registry = Some(registry(site, &mut options, part)?);
        }
        Encoding::Protobuf => format.protobuf = Some(protobuf(&mut options, part)?),
        // Its compression is the file sink's to read.
        Encoding::Parquet => options.tuning(&["*"]),
    }
    options.finish(&format!("the format '{name}'")).map(|()| format)
}

/// `Some` only if the flag is true, so that the manifest leaves the default out.
fn if_set(options: &mut Options, key: &str) -> Result<Option<bool>> {
    Ok(options.read(key, Entry::flag)?.filter(|is_set| *is_set))
}

fn json(options: &mut Options, is_source: bool, flink: &mut FlinkFormat) -> Result<()> {
    let is_iso = options.read("timestamp-format.standard", |it| it.one_of(&[("SQL", false), ("ISO-8601", true)]))?;
    let fails_on_missing = if_set(options, "fail-on-missing-field")?;
    // A source tells by itself whether an event comes with its schema. A map's key is never null.
    options.skip(&["schema-include", "map-null-key.*"]);
    options.tuning(&["decode.json-parser.enabled"]);
    if is_source {
        options.skip(&["encode.*"]);
        flink.require_fields = fails_on_missing;
        return Ok(());
    }
    flink.iso_timestamps = is_iso.filter(|is_iso| *is_iso);
    flink.plain_decimals = if_set(options, "encode.decimal-as-plain-number")?;
    flink.omit_nulls = if_set(options, "encode.ignore-null-fields")?;
    Ok(())
}

fn csv(options: &mut Options, is_source: bool, format: &mut Format) -> Result<()> {
    let flink = &mut format.flink;
    format.delimiter = options.text("field-delimiter").map(|text| unescaped(&text)).filter(|text| text != ",");
    flink.null_literal = options.text("null-literal");
    flink.array_delimiter = options.text("array-element-delimiter");
    flink.quote = options.text("quote-character").filter(|quote| quote != "\"");
    if if_set(options, "disable-quote-character")?.is_some() {
        flink.quote = Some(String::new());
    }
    flink.allow_comments = if_set(options, "allow-comments")?.filter(|_| is_source);
    let is_scientific = options.read("write-bigdecimal-in-scientific-notation", Entry::flag)?;
    flink.plain_decimals = (is_scientific == Some(false) && !is_source).then_some(true);
    match options.take("escape-character") {
        Some(entry) => entry.refuse("is not supported; a quote inside a field must be written twice"),
        None => Ok(()),
    }
}

/// Flink reads `\t` and `\u0001` in a delimiter as Java does.
fn unescaped(text: &str) -> String {
    let code = match text.strip_prefix('\\') {
        Some("t") => Some(9),
        Some("\\") => Some(92),
        Some(rest) => {
            rest.strip_prefix('u').map_or(u32::from_str_radix(rest, 8), |hex| u32::from_str_radix(hex, 16)).ok()
        }
        None => None,
    };
    code.and_then(char::from_u32).map_or(text.into(), String::from)
}

fn registry(site: &mut Site, options: &mut Options, part: &str) -> Result<SchemaRegistry> {
    let Some(url) = options.take_any(&["url", "schema-registry.url"]) else {
        return site.refuse("the format needs the address of its schema registry; add its option 'url'");
    };
    let (first, others) = url.value.split_once(',').unwrap_or((&url.value, ""));
    if !others.is_empty() {
        options.note(&url, "lists several addresses, of which only the first is used");
    }
    let mut login = options.take_any(&["basic-auth.user-info", "properties.basic.auth.user.info"]).map(|it| it.value);
    let url = match first.trim().split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?))) {
        Some((scheme, (user_info, rest))) => {
            login = Some(user_info.into());
            format!("{scheme}://{rest}")
        }
        None => first.trim().into(),
    };
    options.skip(&["basic-auth.credentials-source", "properties.basic.auth.credentials.source"]);
    options.only("bearer-auth.credentials-source", "STATIC_TOKEN", "give the token itself")?;
    if let Some(store) = options.take_matching(&["ssl.*"]).first() {
        return store.refuse(
            "is for a Java key store; remove it, and put ca.crt, tls.crt and tls.key in the registry's Secret",
        );
    }
    let (user, password) = login.as_ref().and_then(|it| it.split_once(':')).map(|(a, b)| (a.into(), b.into())).unzip();
    let values = [("username", user), ("password", password), ("token", options.text("bearer-auth.token"))];
    let subject = options.take_any(&["subject", "schema-registry.subject"]).map(|entry| entry.value);
    let secret_name = site.secret(if part == "key." { "key-registry" } else { "registry" }, &values);
    Ok(SchemaRegistry { url, secret_name, subject, message: None })
}

fn protobuf(options: &mut Options, part: &str) -> Result<Protobuf> {
    let class = options.require("message-class-name")?;
    options.only("read-default-values", "false", "fill in the defaults with COALESCE")?;
    options.only("write-null-string-literal", "", "replace nulls with COALESCE")?;
    let Some(schema) = options.text("schema") else {
        let advice = format!("add '{part}protobuf.schema', with the text of its .proto file");
        return class.refuse(&format!("names a Java class, which streamjob cannot load; {advice}"));
    };
    Ok(Protobuf { schema, message: class.value.rsplit(['.', '$']).next().map(String::from) })
}
