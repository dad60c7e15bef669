//! How the values of Kafka's messages are encoded, and where their schema comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{FileSource, FlinkFormat, Invalid, Protobuf, flink_format::FormatUse, require};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KafkaFormat {
    #[default]
    Json,
    Avro,
    Protobuf,
    Csv,
    Raw,
}

/// A schema registry with Confluent's API. Each message starts with the id of its schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SchemaRegistry {
    /// Its address, such as `https://registry:8081`.
    #[schemars(length(min = 1, max = 1024))]
    pub url: String,
    /// A Secret with `username` and `password` or with a bearer `token`, and `ca.crt`, `tls.crt` and `tls.key` for TLS.
    pub secret_name: Option<String>,
    /// The subject that gives a source its columns, or under which a sink registers its schema.
    /// Default: `<topic>-value`.
    #[schemars(length(min = 1, max = 1024))]
    pub subject: Option<String>,
    /// The Protobuf message that gives a source its columns, such as `shop.Order`, if the subject has several.
    pub message: Option<String>,
}

impl SchemaRegistry {
    #[doc(hidden)]
    pub fn subject_of(&self, topic: &str) -> String {
        self.subject.clone().unwrap_or_else(|| format!("{topic}-value"))
    }

    fn validate(&self, field: &str) -> Result<(), Invalid> {
        let url = Url::parse(&self.url).ok().filter(|url| ["https", "http"].contains(&url.scheme()));
        let url = url.ok_or_else(|| Invalid::new(format!("{field}.url"), "must be one https:// or http:// URL"))?;
        require(
            url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none(),
            format!("{field}.url"),
            "must have no credentials and no query; put username and password, or token, in a Secret",
        )?;
        let is_subject = self.subject.as_deref().is_none_or(|subject| !["", ".", ".."].contains(&subject));
        require(is_subject, format!("{field}.subject"), "must be a name such as orders-value")
    }
}

/// The fields about encoding that a source and a sink share.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct KafkaEncoding<'a> {
    pub format: KafkaFormat,
    pub avro_schema: Option<&'a str>,
    pub protobuf: Option<&'a Protobuf>,
    pub registry: Option<&'a SchemaRegistry>,
    pub delimiter: Option<&'a str>,
    pub flink: Option<&'a FlinkFormat>,
}

impl KafkaEncoding<'_> {
    /// `None` if it cannot be used.
    pub fn delimiter_byte(&self) -> Option<u8> {
        FileSource { delimiter: Some(self.delimiter.unwrap_or(",").into()), ..Default::default() }.delimiter_byte()
    }

    /// Whether the manifest holds the schema of the messages.
    pub fn has_own_schema(&self) -> bool {
        self.avro_schema.is_some() || self.protobuf.is_some()
    }

    pub(super) fn validate(&self, is_source: bool, is_debezium: bool, field: &str) -> Result<(), Invalid> {
        use KafkaFormat::{Avro, Csv, Json, Protobuf};
        let Self { format, avro_schema, protobuf, registry, delimiter, flink } = *self;
        let used = FormatUse { is_source, is_file: false, is_json: format == Json, is_csv: format == Csv };
        flink.iter().try_for_each(|flink| flink.validate(used, field))?;
        let at = |name: &str| format!("{field}.{name}");
        require(avro_schema.is_none() || format == Avro, at("avroSchema"), "goes with format: Avro")?;
        require(protobuf.is_none() || format == Protobuf, at("protobuf"), "goes with format: Protobuf")?;
        require(delimiter.is_none() || format == Csv, at("delimiter"), "goes with format: Csv")?;
        require(self.delimiter_byte().is_some(), at("delimiter"), "must be one ASCII character, and no quote")?;
        require(
            registry.is_none() || matches!(format, Json | Avro | Protobuf),
            at("registry"),
            "goes with format: Avro, Protobuf or Json",
        )?;
        require(
            !is_debezium || matches!(format, Json | Avro),
            at("format"),
            "must be Json or Avro under `envelope: Debezium`",
        )?;
        require(
            !matches!(format, Avro | Protobuf) || registry.is_some() || self.has_own_schema(),
            at("format"),
            format!(
                "{format:?} needs the schema of the messages; set registry, or {} if there is none",
                if format == Avro { "avroSchema" } else { "protobuf" }
            ),
        )?;
        registry.map_or(Ok(()), |registry| registry.validate(&at("registry")))
    }
}
