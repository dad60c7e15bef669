//! Turns the options of each of Flink's connectors into a source or a sink.

mod avro_schema;
mod datagen;
mod filesystem;
mod format;
mod iceberg;
mod jdbc;
mod kafka;
mod kafka_client;
mod kafka_metadata;
mod legacy;
mod postgres_cdc;
mod print;
mod site;

pub use site::Site;
use streamjob_api::{BlackholeSink, Sink, Source};

use super::{remark::Result, syntax::Entry};

/// The source of a table, without its name, its schema and its event time.
pub fn source(site: &mut Site, is_lookup: bool) -> Result<Source> {
    let connector = connector(site)?;
    site.options.skip(&["sink.*"]);
    let source = match connector.value.as_str() {
        "filesystem" => filesystem::source(site, is_lookup)?,
        "kafka" => kafka::source(site, false)?,
        "upsert-kafka" => kafka::source(site, true)?,
        "jdbc" => jdbc::source(site, is_lookup)?,
        "postgres-cdc" => postgres_cdc::source(site)?,
        "datagen" => datagen::source(site)?,
        _ => return unsupported(&connector, "read", "kafka, upsert-kafka, jdbc, postgres-cdc, filesystem and datagen"),
    };
    site.options.finish(&format!("reading with '{}'", connector.value)).map(|()| source)
}

/// The sink of a table, without its name and its input. `updates` tells whether its rows are updated or deleted.
pub fn sink(site: &mut Site, updates: bool) -> Result<Sink> {
    let connector = connector(site)?;
    site.options.skip(&["scan.*", "lookup.*", "source.*"]);
    site.options.tuning(&["sink.parallelism"]);
    let sink = match connector.value.as_str() {
        "filesystem" => filesystem::sink(site, updates)?,
        "kafka" => kafka::sink(site, false, updates)?,
        "upsert-kafka" => kafka::sink(site, true, updates)?,
        "jdbc" => jdbc::sink(site, updates)?,
        "iceberg" => iceberg::sink(site, updates)?,
        "print" => print::sink(site, updates)?,
        "blackhole" => Sink { blackhole: Some(BlackholeSink {}), ..Sink::default() },
        _ => {
            return unsupported(
                &connector,
                "written",
                "kafka, upsert-kafka, jdbc, filesystem, iceberg, print and blackhole",
            );
        }
    };
    if sink.kafka.is_none() && sink.blackhole.is_none() {
        site.written_metadata(&[])?;
    }
    site.options.finish(&format!("writing with '{}'", connector.value)).map(|()| sink)
}

fn connector(site: &mut Site) -> Result<Entry> {
    legacy::modernize(site)?;
    match site.table.catalog {
        Some(_) => Ok(Entry { key: "connector".into(), value: "iceberg".into(), line: site.options.line }),
        None => site.options.require("connector"),
    }
}

fn unsupported<T>(connector: &Entry, verb: &str, known: &str) -> Result<T> {
    let advice = format!("those that can are {known}. For another, run the job on Flink with `spec.flink`");
    connector.refuse(&format!("= '{}' cannot be {verb}; {advice}", connector.value))
}
