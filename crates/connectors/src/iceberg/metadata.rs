//! What a writer needs of a table's metadata.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::schema::Field;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Metadata {
    pub table_uuid: String,
    pub location: String,
    #[serde(default)]
    pub last_sequence_number: i64,
    pub last_updated_ms: u64,
    pub last_column_id: i32,
    pub current_schema_id: i32,
    pub schemas: Vec<Schema>,
    pub default_spec_id: i32,
    pub partition_specs: Vec<PartitionSpec>,
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
    /// Some catalogs write -1 for none.
    pub current_snapshot_id: Option<i64>,
    #[serde(default)]
    pub snapshots: Vec<Snapshot>,
    #[serde(default)]
    pub refs: BTreeMap<String, Map<String, Value>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "struct", rename_all = "kebab-case")]
pub struct Schema {
    pub schema_id: i32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub identifier_field_ids: Vec<i32>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionSpec {
    pub spec_id: i32,
    pub fields: Vec<PartitionField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionField {
    pub source_id: i32,
    pub field_id: i32,
    pub name: String,
    pub transform: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    pub snapshot_id: i64,
    pub manifest_list: Option<String>,
    #[serde(default)]
    pub summary: BTreeMap<String, String>,
}

impl PartitionSpec {
    /// Whether both give the same partitions, whatever their ids and names.
    pub fn is_like(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|it| it.fields.iter().map(|field| (field.source_id, &field.transform)));
        one.eq(other)
    }
}

impl Metadata {
    pub fn is_empty(&self) -> bool {
        self.current_snapshot_id.is_none_or(|id| id == -1)
    }

    /// The update that adds a partition spec, without making it the default.
    pub fn add_spec(&self, fields: &[PartitionField]) -> Value {
        let spec_id = self.partition_specs.iter().map(|spec| spec.spec_id).max().unwrap_or_default() + 1;
        json!({"action": "add-spec", "spec": PartitionSpec { spec_id, fields: fields.into() }})
    }

    pub fn number(&self, property: &str) -> Option<u64> {
        self.properties.get(property)?.trim().parse().ok()
    }

    /// The URL of the folder for `data` or for `metadata`, without a slash at its end.
    pub fn folder(&self, kind: &str) -> String {
        match self.properties.get(&format!("write.{kind}.path")) {
            Some(folder) => folder.trim_end_matches('/').into(),
            None => format!("{}/{kind}", self.location.trim_end_matches('/')),
        }
    }
}
