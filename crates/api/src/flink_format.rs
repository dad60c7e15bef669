//! The ways in which Apache Flink spells JSON, CSV and folders.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, compact, require};

/// Values as Flink's connectors read and write them: timestamps as `2025-01-31 23:59:00`, numbers as Java prints them,
/// and in CSV, arrays as `1;2;3` and an empty field as empty text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FlinkFormat {
    /// In a source of JSON, CSV or messages: a value that does not fit its column is null, and a record that cannot be
    /// read is passed over. Neither is a bad record. Default: false.
    pub ignore_parse_errors: Option<bool>,
    /// In a source of JSON: a record that lacks a field of the schema is a bad record. Default: false.
    pub require_fields: Option<bool>,
    /// In a sink of JSON: a timestamp has a `T` before its time. Default: false.
    pub iso_timestamps: Option<bool>,
    /// In a sink of JSON: a field that is null is left out. Default: false.
    pub omit_nulls: Option<bool>,
    /// In a sink of JSON or CSV: a DECIMAL is written as `100.00`, and not as `1E+2`. Default: false.
    pub plain_decimals: Option<bool>,
    /// In CSV: the text that stands for null. Default: an empty field, which in a TEXT column is read as empty text.
    pub null_literal: Option<String>,
    /// In CSV: the text between the elements of an ARRAY or the fields of a ROW. Default: `;`.
    pub array_delimiter: Option<String>,
    /// In CSV: the ASCII character that quotes a field, or `""` for none. Default: a double quote.
    pub quote: Option<String>,
    /// In a source of CSV: lines and messages that start with `#` are passed over. Default: false.
    pub allow_comments: Option<bool>,
    /// For files: the value in the name of a folder for null, or for blank text. Default: `__DEFAULT_PARTITION__`.
    pub null_folder: Option<String>,
}

/// What has a [`FlinkFormat`].
#[derive(Clone, Copy)]
pub(crate) struct FormatUse {
    pub is_source: bool,
    pub is_file: bool,
    pub is_json: bool,
    pub is_csv: bool,
}

impl FlinkFormat {
    pub fn null_folder(&self) -> &str {
        self.null_folder.as_deref().unwrap_or("__DEFAULT_PARTITION__")
    }

    pub fn array_delimiter(&self) -> &str {
        self.array_delimiter.as_deref().unwrap_or(";")
    }

    pub fn quote_byte(&self) -> Option<u8> {
        self.quote.as_ref().map_or(Some(b'"'), |quote| quote.bytes().next())
    }

    /// `field` is the path of the connector that has it.
    pub(crate) fn validate(&self, used: FormatUse, field: &str) -> Result<(), Invalid> {
        let FormatUse { is_source, is_file, is_json, is_csv } = used;
        let at = |name: &str| format!("{field}.flinkFormat.{name}");
        for name in compact(self).as_object().into_iter().flat_map(|set| set.keys()) {
            let (applies, user) = match name.as_str() {
                "ignoreParseErrors" => (is_source && (is_json || is_csv || !is_file), "a source of Json or Csv"),
                "requireFields" => (is_source && is_json, "a source of Json"),
                "isoTimestamps" | "omitNulls" => (!is_source && is_json, "a sink of Json"),
                "plainDecimals" => (!is_source && (is_json || is_csv), "a sink of Json or Csv"),
                "allowComments" => (is_source && is_csv, "a source of Csv"),
                "nullFolder" => (is_file, "files"),
                _ => (is_csv, "format: Csv"),
            };
            require(applies, at(name), format!("goes with {user}"))?;
        }
        let is_quote = |quote: &str| quote.len() <= 1 && !quote.contains(['\r', '\n', ' ']);
        require(self.quote.as_deref().is_none_or(is_quote), at("quote"), "must be one ASCII character, or empty")?;
        require(!self.array_delimiter().is_empty(), at("arrayDelimiter"), "must not be empty")?;
        let is_name = |name: &str| !name.is_empty() && !name.contains(['/', '%', '\0']);
        require(is_name(self.null_folder()), at("nullFolder"), "must not be empty, or hold / or %")
    }
}
