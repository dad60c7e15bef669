//! A source as it is named on the command line.

use serde::de::DeserializeOwned;
use streamjob_api::{
    FileSource, KafkaSource, Names, PostgresSource, SchemaRegistry, Source, is_bucket, protocol::Site,
};

use crate::cli::error::Error;

const KAFKA: &str = "kafka://";
/// Leaves room, within a name's 63 characters, for a prefix and a suffix.
const MAX_NAME_LEN: usize = 40;

#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Options {
    /// How the records are written [default: by the files' names, or else by the content]
    #[arg(long, ignore_case = true, value_parser = ["csv", "json", "raw", "parquet", "avro", "protobuf"])]
    format: Option<String>,
    /// The character between CSV fields [default: the likeliest of comma, semicolon, tab and bar]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    /// Whether a CSV file starts with the names of its columns [default: unless that line looks like a record]
    #[arg(long)]
    header: Option<bool>,
    /// The address of a bucket's server, such as http://minio:9000
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The region of an s3:// bucket
    #[arg(long)]
    region: Option<String>,
    /// The schema registry of a topic
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// Which --secret is the registry's
    #[arg(long, value_name = "NAME", requires = "registry")]
    registry_secret: Option<String>,
    /// The topic's Protobuf message, if its subject has several
    #[arg(long, value_name = "NAME", requires = "registry")]
    message: Option<String>,
    /// A setting of the Kafka client, such as sasl.mechanism=SCRAM-SHA-512
    #[arg(long = "property", value_name = "NAME=VALUE")]
    properties: Vec<String>,
    /// The table, if the URL ends in its database
    #[arg(long)]
    table: Option<String>,
}

/// The source without its columns. It has the site's first Secret that is not the registry's.
pub fn parse(location: &str, name: &str, mut options: Options, site: &Site) -> Result<Source, Error> {
    if [Some(location), options.endpoint.as_deref(), options.registry.as_deref()]
        .into_iter()
        .flatten()
        .any(has_password)
    {
        return Err(Error::Input(
            "a URL cannot hold a password, since the manifest would show it. Put it in a folder as the file `password`, \
             and pass --secret NAME=FOLDER"
                .into(),
        ));
    }
    let secret_name = site.secrets.keys().find(|name| Some(*name) != options.registry_secret.as_ref()).cloned();
    let mut source = Source { name: name.into(), ..Source::default() };
    let kind = if let Some(rest) = location.strip_prefix(KAFKA) {
        source.kafka = Some(KafkaSource { secret_name, ..topic(rest, &mut options)? });
        "a topic"
    } else if location.starts_with("postgres://") || location.starts_with("postgresql://") {
        let table = PostgresSource { secret_name, ..table(location, &mut options)? };
        source.name = if name == name_for(location) { name_for(&table.table.replace('.', "/")) } else { name.into() };
        source.postgres = Some(table);
        "a table"
    } else if location.contains("://") && !is_bucket(location) {
        return Err(Error::Input(
            "a source is a path, or starts with s3://, gs://, az://, kafka:// or postgres://".into(),
        ));
    } else {
        let is_remote = is_bucket(location);
        if !is_remote && let Err(error) = site.base_dir.join(location).metadata() {
            let hint = if location.contains('*') { ". Wildcards are not expanded, so name the folder" } else { "" };
            return Err(Error::Input(format!("{location}: {error}{hint}")));
        }
        let is_csv = options.delimiter.is_some() || options.header.is_some();
        source.file = Some(FileSource {
            path: location.into(),
            format: format(options.format.take().or(is_csv.then(|| "csv".into())), "files")?,
            delimiter: options.delimiter.take(),
            header: options.header.take(),
            endpoint: options.endpoint.take_if(|_| is_remote),
            region: options.region.take_if(|_| is_remote),
            secret_name: secret_name.filter(|_| is_remote),
            ..FileSource::default()
        });
        if is_remote { "a bucket" } else { "a local file" }
    };
    let left = [
        ("--format", options.format.is_some()),
        ("--delimiter", options.delimiter.is_some()),
        ("--header", options.header.is_some()),
        ("--endpoint", options.endpoint.is_some()),
        ("--region", options.region.is_some()),
        ("--registry", options.registry.is_some()),
        ("--property", !options.properties.is_empty()),
        ("--table", options.table.is_some()),
    ];
    match left.iter().find(|(_, is_left)| *is_left) {
        Some((flag, _)) => Err(Error::Input(format!("{flag} has no use with {kind}; remove it"))),
        None => Ok(source),
    }
}

pub fn names_secret(source: &Source, name: &str) -> bool {
    let of_registry = || source.kafka.as_ref()?.registry.as_ref()?.secret_name.as_deref();
    source.secret_name() == Some(name) || of_registry() == Some(name)
}

/// This does not parse `url`, since a password that is not escaped would not be found that way.
fn has_password(url: &str) -> bool {
    let user = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).map_or("", |(user, _)| user);
    user.split('/').next().is_some_and(|user| user.contains(':')) || url.to_lowercase().contains("password=")
}

fn format<T: DeserializeOwned>(name: Option<String>, of: &str) -> Result<Option<T>, Error> {
    let Some(name) = name else { return Ok(None) };
    let capitalized = name[..1].to_uppercase() + &name[1..].to_lowercase();
    serde_json::from_value(capitalized.into()).map_err(|_| Error::Input(format!("{name} is not a format of {of}")))
}

fn topic(address: &str, options: &mut Options) -> Result<KafkaSource, Error> {
    let parts = address.trim_end_matches('/').split_once('/').filter(|(brokers, _)| !brokers.is_empty());
    let (brokers, topic) = parts.ok_or_else(|| Error::Input(format!("write a topic as {KAFKA}HOST:9092/TOPIC")))?;
    let property = |text: String| text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    let properties: Option<std::collections::BTreeMap<_, _>> = options.properties.drain(..).map(property).collect();
    let properties = properties.ok_or_else(|| Error::Input("write --property as NAME=VALUE".into()))?;
    let (secret_name, message) = (options.registry_secret.take(), options.message.take());
    let implied = options.delimiter.as_ref().map(|_| "csv").or(message.as_ref().map(|_| "protobuf"));
    Ok(KafkaSource {
        brokers: Names(brokers.split(',').map(String::from).collect()),
        topic: topic.into(),
        format: format(options.format.take().or(implied.map(String::from)), "a topic")?,
        delimiter: options.delimiter.take(),
        registry: options.registry.take().map(|url| SchemaRegistry { url, secret_name, message, subject: None }),
        properties: Some(properties).filter(|properties| !properties.is_empty()),
        ..KafkaSource::default()
    })
}

fn table(location: &str, options: &mut Options) -> Result<PostgresSource, Error> {
    let (address, query) = location.split_at(location.find('?').unwrap_or(location.len()));
    // The scheme has two slashes, and the third comes before the database.
    let fourth = address.match_indices('/').nth(3).map_or(address.len(), |(at, _)| at);
    let (database, table) = address.split_at(fourth);
    let in_url = Some(table.trim_matches('/').to_owned()).filter(|table| !table.is_empty());
    let table = in_url.xor(options.table.take());
    let table = table.ok_or_else(|| Error::Input("name the table once: after the database, or with --table".into()))?;
    Ok(PostgresSource { url: format!("{database}{query}"), table, ..PostgresSource::default() })
}

/// A name for the source at `location` that SQL takes without quotes, unless it is a keyword.
pub fn name_for(location: &str) -> String {
    let is_table = location.starts_with("postgres") && location.contains("://");
    let path = if is_table { location.split('?').next().unwrap_or_default() } else { location };
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let stem = if path.starts_with(KAFKA) { Some(last) } else { last.split('.').find(|part| !part.is_empty()) };
    let words = stem.unwrap_or_default().split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    name.truncate(MAX_NAME_LEN);
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name.insert_str(0, "input_");
    }
    name.trim_end_matches('_').into()
}
