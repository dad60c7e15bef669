//! Rows that are made up, for trying a pipeline out.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use super::{Duration, Invalid, require};

/// The API server refuses a CRD whose rules may run on a map of any size.
const MOST_FIELDS: usize = 256;

/// Generates rows of the source's schema. Write `datagen: {}` for random values without end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DatagenSource {
    /// Paces the whole source. Default: 10000.
    #[schemars(range(min = 1))]
    pub rows_per_second: Option<u64>,
    /// The source ends after this many rows. Default: when its shortest sequence ends, or never.
    pub number_of_rows: Option<u64>,
    /// How each column is generated, by its name. Inside a column, write `device.os` for a field, `tags.element` for an
    /// array's elements, and `extra.key` or `extra.value` for a map's.
    #[schemars(extend("maxProperties" = MOST_FIELDS))]
    pub fields: Option<BTreeMap<String, DatagenField>>,
}

/// How the values of one column, or of a part of it, are generated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DatagenField {
    /// `Random`, or `Sequence` for the whole numbers from `start` to `end`. Default: Random.
    pub kind: Option<DatagenKind>,
    /// The least random number. Default: the least of an integer type, and otherwise 0.
    pub min: Option<DatagenNumber>,
    /// The greatest random number. Default: the greatest of the type.
    pub max: Option<DatagenNumber>,
    /// The first value of a sequence.
    pub start: Option<i64>,
    /// The last value of a sequence, with which the source ends.
    pub end: Option<i64>,
    /// The length of random text or bytes, or the size of an array or a map. Default: 100 for the former, 3 for the latter.
    #[schemars(range(max = 1048576))]
    pub length: Option<u32>,
    /// Whether text or bytes have any length from 1 to `length`. Default: false.
    pub var_len: Option<bool>,
    /// The share of random values that are null, from 0 to 1. Default: 0.
    #[schemars(range(min = 0, max = 1))]
    pub null_rate: Option<f64>,
    /// A timestamp is the present time less a random span of up to this. Default: 0s.
    pub max_past: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DatagenKind {
    #[default]
    Random,
    Sequence,
}

/// A number as it is written. In quotes, it keeps more digits than a double has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatagenNumber(pub String);

impl Serialize for DatagenNumber {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.parse::<serde_json::Number>() {
            Ok(number) if number.to_string() == self.0 => number.serialize(serializer),
            _ => self.0.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for DatagenNumber {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Number(number) => Ok(Self(number.to_string())),
            Value::String(text) if text.parse().is_ok_and(f64::is_finite) => Ok(Self(text)),
            _ => Err(D::Error::custom("must be a number")),
        }
    }
}

impl JsonSchema for DatagenNumber {
    fn schema_name() -> Cow<'static, str> {
        "DatagenNumber".into()
    }

    fn inline_schema() -> bool {
        true
    }

    // A structural schema has no way to say "a number or a string".
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}

impl DatagenSource {
    pub(super) fn validate(&self, field: &str) -> Result<(), Invalid> {
        require(self.rows_per_second != Some(0), format!("{field}.rowsPerSecond"), "must be at least 1")?;
        let count = self.fields.as_ref().map_or(0, BTreeMap::len);
        require(count <= MOST_FIELDS, format!("{field}.fields"), format!("may have at most {MOST_FIELDS} entries"))?;
        self.fields.iter().flatten().try_for_each(|(name, column)| column.validate(&format!("{field}.fields.{name}")))
    }
}

impl DatagenField {
    /// The names of the options for random values that are set.
    #[doc(hidden)]
    pub fn random_options(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("min", self.min.is_some()),
            ("max", self.max.is_some()),
            ("length", self.length.is_some()),
            ("varLen", self.var_len.is_some()),
            ("nullRate", self.null_rate.is_some()),
            ("maxPast", self.max_past.is_some()),
        ];
        options.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
    }

    fn validate(&self, field: &str) -> Result<(), Invalid> {
        if self.kind == Some(DatagenKind::Sequence) {
            if let Some(option) = self.random_options().next() {
                return Err(Invalid::new(format!("{field}.{option}"), "goes with `kind: Random`; remove it"));
            }
            let is_range = self.start.zip(self.end).is_some_and(|(start, end)| start <= end);
            return require(is_range, field, "a sequence needs a `start`, and an `end` that is not less");
        }
        require(self.start.is_none() && self.end.is_none(), field, "`start` and `end` go with `kind: Sequence`")?;
        let is_share = self.null_rate.is_none_or(|rate| (0.0..=1.0).contains(&rate));
        require(is_share, format!("{field}.nullRate"), "must be from 0 to 1")?;
        require(
            self.length.is_none_or(|length| length <= 1 << 20),
            format!("{field}.length"),
            "must be at most 1048576",
        )
    }
}
