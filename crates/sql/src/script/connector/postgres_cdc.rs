//! The connector `postgres-cdc`.

use streamjob_api::{PostgresSource, Source};

use super::{jdbc, site::Site};
use crate::script::{
    remark::Result,
    syntax::{Entry, quote},
};

pub fn source(site: &mut Site) -> Result<Source> {
    let options = &mut site.options;
    let (host, port) =
        (options.require("hostname")?.value, options.read("port", Entry::number::<u16>)?.unwrap_or(5432));
    let (user, password) = (options.require("username")?.value, options.text("password"));
    let database = options.require("database-name")?.value;
    let (schema, table) = (one_name(options.require("schema-name")?)?, one_name(options.require("table-name")?)?);
    let ssl = options.text("debezium.database.sslmode").map(|mode| format!("?sslmode={mode}")).unwrap_or_default();
    let advice = "a source reads the table's snapshot, and then its changes";
    options.only("scan.startup.mode", "initial", advice)?;
    options.only("debezium.snapshot.mode", "initial", advice)?;
    options.only(
        "scan.read-changelog-as-append-only.enabled",
        "false",
        "write the changes to a 'debezium-json' table",
    )?;
    options.tuning(&[
        "decoding.plugin.name",
        "changelog-mode",
        "heartbeat.interval.ms",
        "connect.*",
        "connection.pool.size",
    ]);
    options.tuning(&["scan.incremental.*", "scan.snapshot.*", "scan.lsn-commit.*", "chunk-meta.*", "chunk-key.*"]);
    options.tuning(&["debezium.plugin.name", "debezium.publication.autocreate.mode", "debezium.slot.drop.on.stop"]);
    options.tuning(&["debezium.heartbeat.*", "debezium.max.*", "debezium.poll.*", "debezium.decimal.handling.mode"]);
    let postgres = PostgresSource {
        url: jdbc::url(Some(&user), &format!("{host}:{port}/{}{ssl}", jdbc::escaped(&database))),
        table: format!("{}.{}", exactly(&schema), exactly(&table)),
        changes: Some(true),
        slot: options.take_any(&["slot.name", "debezium.slot.name"]).map(|entry| entry.value),
        publication: options.text("debezium.publication.name"),
        secret_name: site.secret("", &[("password", password)]),
        ..PostgresSource::default()
    };
    for (column, key, declared) in site.metadata_columns() {
        let names = [("database_name", &database), ("schema_name", &schema), ("table_name", &table)];
        if let Some((_, name)) = names.iter().find(|(known, _)| *known == key) {
            let text = format!("{} AS CAST('{}' AS {})", quote(&column.name), name.replace('\'', "''"), declared.text);
            site.metadata.insert(column.name.clone(), text);
        }
    }
    Ok(Source { postgres: Some(postgres), primary_key: site.primary_key(), ..Source::default() })
}

/// Flink takes these names as regular expressions.
fn one_name(entry: Entry) -> Result<String> {
    match entry.value.contains(['*', '+', '?', '|', '[', '(', '\\', '{']) {
        true => entry.refuse("is a pattern, but a source reads one table; create a table for each, and UNION ALL them"),
        false => Ok(entry.value),
    }
}

/// In quotes if PostgreSQL would otherwise change it.
fn exactly(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
