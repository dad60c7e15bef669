//! A message's key as a record of its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::encoding::{KafkaEncoding, KafkaFormat, SchemaRegistry};
use crate::{FlinkFormat, Invalid, Names, require};

/// How keys are encoded, if each is a record with a field for each of its columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaKeyFormat {
    /// `Json`, `Avro`, `Csv`, or `Raw` for one TEXT or BYTEA column. Default: Json.
    pub format: Option<KafkaFormat>,
    /// In a source: the columns that the key fills. A sink names them in `key`.
    pub columns: Option<Names>,
    /// What the names of those columns start with, and the names of the key's fields do not.
    pub prefix: Option<String>,
    /// Whether the value holds those columns too. Default: true.
    pub in_value: Option<bool>,
    /// The schema registry of the keys. Its `subject` is by default `<topic>-key`.
    pub registry: Option<SchemaRegistry>,
    /// The Avro schema of the keys, as JSON text. Default, with a registry: each key's own, or one that is made from
    /// the columns.
    pub avro_schema: Option<String>,
    /// The character between CSV fields. Default: a comma.
    #[schemars(length(min = 1, max = 2))]
    pub delimiter: Option<String>,
    /// Spells the key's JSON or CSV as Apache Flink does.
    pub flink_format: Option<FlinkFormat>,
}

impl KafkaKeyFormat {
    #[doc(hidden)]
    pub fn encoding(&self) -> KafkaEncoding<'_> {
        KafkaEncoding {
            format: self.format.unwrap_or_default(),
            avro_schema: self.avro_schema.as_deref(),
            protobuf: None,
            registry: self.registry.as_ref(),
            delimiter: self.delimiter.as_deref(),
            flink: self.flink_format.as_ref(),
        }
    }

    /// The name that `column` has in the key.
    #[doc(hidden)]
    pub fn field_name<'a>(&self, column: &'a str) -> &'a str {
        column.strip_prefix(self.prefix.as_deref().unwrap_or_default()).unwrap_or(column)
    }

    /// `columns` are the key's. `field` is the path of the connector.
    pub(super) fn validate(&self, is_source: bool, columns: &[String], field: &str) -> Result<(), Invalid> {
        let at = |name: &str| format!("{field}.keyFormat.{name}");
        require(self.format != Some(KafkaFormat::Protobuf), at("format"), "must be Json, Avro, Csv or Raw")?;
        require(is_source || self.columns.is_none(), at("columns"), "goes with a source; set `key` instead")?;
        let list = if is_source { at("columns") } else { format!("{field}.key") };
        require(!columns.is_empty(), list, "is needed with keyFormat")?;
        let prefix = self.prefix.as_deref().unwrap_or_default();
        let has_prefix = |column: &String| column.len() > prefix.len() && column.starts_with(prefix);
        require(columns.iter().all(has_prefix), at("prefix"), "each column of the key must start with it")?;
        self.encoding().validate(is_source, false, &format!("{field}.keyFormat"))
    }
}
