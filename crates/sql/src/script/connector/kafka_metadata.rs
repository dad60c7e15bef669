//! The metadata columns of a Kafka source.

use streamjob_api::KafkaColumns;

use super::site::Site;
use crate::script::{
    remark::{Result, refuse},
    syntax::DataType,
};

const INSTANT: &str = "TIMESTAMP_LTZ(3)";

/// The keys of Debezium's metadata, each with its path in an event and its type.
const EVENT: [(&str, &str, &str); 6] = [
    ("value.ingestion-timestamp", "ts_ms", INSTANT),
    ("value.source.timestamp", "source.ts_ms", INSTANT),
    ("value.source.database", "source.db", "STRING"),
    ("value.source.schema", "source.schema", "STRING"),
    ("value.source.table", "source.table", "STRING"),
    ("value.source.properties", "source", "MAP<STRING, STRING>"),
];

/// `has_events` tells that the values are Debezium's JSON.
pub fn columns(site: &mut Site, has_events: bool) -> Result<KafkaColumns> {
    let mut columns = KafkaColumns::default();
    for (column, key, declared) in site.metadata_columns() {
        let mut read = |own: &str| {
            let fits = fits(declared, own, site.job.time_zone.is_none());
            site.read_metadata(&column.name, declared, fits, own)
        };
        let earlier = match (key, EVENT.iter().find(|(known, ..)| has_events && *known == key)) {
            ("topic", _) => columns.topic.replace(read("STRING")),
            ("partition", _) => columns.partition.replace(read("INT")),
            ("offset", _) => columns.offset.replace(read("BIGINT")),
            ("headers", _) => columns.header_map.replace(read("MAP<STRING, BYTES>")),
            ("timestamp", _) => columns.timestamp.replace(read(INSTANT)),
            (_, Some((_, path, own))) => columns.event.get_or_insert_default().insert((*path).into(), read(own)),
            _ => None,
        };
        if earlier.is_some() {
            return refuse(column.line, format!("two columns have the metadata '{key}'; compute one from the other"));
        }
    }
    Ok(columns)
}

/// Whether a value of the type `own` can be read as `declared` without a cast.
fn fits(declared: &DataType, own: &str, is_utc: bool) -> bool {
    let root = declared.root();
    match own {
        INSTANT => {
            let is_instant = root == "TIMESTAMP_LTZ" || declared.text.to_ascii_uppercase().contains("LOCAL");
            root.starts_with("TIMESTAMP") && declared.size().is_none_or(|digits| digits >= 3) && (is_instant || is_utc)
        }
        "INT" => ["INT", "INTEGER", "BIGINT"].contains(&root.as_str()),
        _ => own.split('<').next() == Some(&root),
    }
}
