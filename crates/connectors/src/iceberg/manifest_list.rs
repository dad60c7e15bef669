//! The Avro file that lists a snapshot's manifests.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::value::Value;
use crate::format::avro::{
    container::{FileWriter, records_as_json},
    output::{array, bytes, long, optional},
};

/// A list that was written under format version 1 has no sequence numbers, and older names for the counts.
#[derive(Clone, Default, Deserialize)]
pub struct ManifestFile {
    pub manifest_path: String,
    pub manifest_length: i64,
    pub partition_spec_id: i32,
    /// 0 for data, and 1 for deletes.
    #[serde(default)]
    pub content: i32,
    #[serde(default)]
    pub sequence_number: i64,
    #[serde(default)]
    pub min_sequence_number: i64,
    pub added_snapshot_id: i64,
    #[serde(alias = "added_data_files_count")]
    pub added_files_count: i64,
    #[serde(alias = "existing_data_files_count")]
    pub existing_files_count: i64,
    #[serde(alias = "deleted_data_files_count")]
    pub deleted_files_count: i64,
    pub added_rows_count: i64,
    pub existing_rows_count: i64,
    pub deleted_rows_count: i64,
    pub partitions: Option<Vec<FieldSummary>>,
    pub key_metadata: Option<Value>,
}

/// The values that one partition field has in a manifest. Without bounds, all are null.
#[derive(Clone, Deserialize)]
pub struct FieldSummary {
    pub contains_null: bool,
    pub contains_nan: Option<bool>,
    pub lower_bound: Option<Value>,
    pub upper_bound: Option<Value>,
}

pub fn required_field(id: i32, name: &str, kind: Json) -> Json {
    json!({"name": name, "type": kind, "field-id": id})
}

pub fn optional_field(id: i32, name: &str, kind: Json) -> Json {
    json!({"name": name, "type": ["null", kind], "default": null, "field-id": id})
}

pub fn record(name: &str, fields: Vec<Json>) -> Json {
    json!({"type": "record", "name": name, "fields": fields})
}

fn schema() -> Json {
    let summary = vec![
        required_field(509, "contains_null", json!("boolean")),
        optional_field(518, "contains_nan", json!("boolean")),
        optional_field(510, "lower_bound", json!("bytes")),
        optional_field(511, "upper_bound", json!("bytes")),
    ];
    let plain = [
        (500, "manifest_path", "string"),
        (501, "manifest_length", "long"),
        (502, "partition_spec_id", "int"),
        (517, "content", "int"),
        (515, "sequence_number", "long"),
        (516, "min_sequence_number", "long"),
        (503, "added_snapshot_id", "long"),
        (504, "added_files_count", "int"),
        (505, "existing_files_count", "int"),
        (506, "deleted_files_count", "int"),
        (512, "added_rows_count", "long"),
        (513, "existing_rows_count", "long"),
        (514, "deleted_rows_count", "long"),
    ];
    let mut fields: Vec<_> = plain.map(|(id, name, kind)| required_field(id, name, json!(kind))).into();
    let summaries = json!({"type": "array", "items": record("r508", summary), "element-id": 508});
    fields.extend([optional_field(507, "partitions", summaries), optional_field(519, "key_metadata", json!("bytes"))]);
    record("manifest_file", fields)
}

pub fn read(file: &[u8]) -> Result<Vec<ManifestFile>, String> {
    records_as_json(file)?.iter().map(|json| serde_json::from_slice(json).map_err(|error| error.to_string())).collect()
}

pub fn write(
    manifests: &[ManifestFile],
    snapshot: i64,
    parent: Option<i64>,
    sequence: i64,
) -> std::io::Result<Vec<u8>> {
    let metadata = [
        ("snapshot-id", snapshot.to_string()),
        ("parent-snapshot-id", json!(parent).to_string()),
        ("sequence-number", sequence.to_string()),
        ("format-version", "2".into()),
    ];
    let mut file = FileWriter::new(&schema().to_string(), &metadata);
    let binary = |value: &Option<Value>, out: &mut Vec<u8>| optional(value.as_ref(), out, |it, out| bytes(&it.0, out));
    for manifest in manifests {
        let out = &mut Vec::new();
        bytes(manifest.manifest_path.as_bytes(), out);
        for number in [
            manifest.manifest_length,
            manifest.partition_spec_id.into(),
            manifest.content.into(),
            manifest.sequence_number,
            manifest.min_sequence_number,
            manifest.added_snapshot_id,
            manifest.added_files_count,
            manifest.existing_files_count,
            manifest.deleted_files_count,
            manifest.added_rows_count,
            manifest.existing_rows_count,
            manifest.deleted_rows_count,
        ] {
            long(number, out);
        }
        optional(manifest.partitions.as_ref(), out, |summaries, out| {
            array(summaries, out, |summary, out| {
                out.push(summary.contains_null.into());
                optional(summary.contains_nan, out, |contains, out| out.push(contains.into()));
                binary(&summary.lower_bound, out);
                binary(&summary.upper_bound, out);
            });
        });
        binary(&manifest.key_metadata, out);
        file.add(out)?;
    }
    file.finish()
}
