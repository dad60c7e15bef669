//! What a pipeline does about a record that cannot be read, processed or written.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{Duration, Invalid, Sink, require};

/// The policy for bad records. Retry comes before skip, and an outage is neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.skipWindow) || has(self.skipLimit)", "message": "skipWindow needs a skipLimit"},
]))]
pub struct OnError {
    /// How often a transient error is tried again: n means n + 1 tries. Default: 0.
    pub retry_limit: Option<u32>,
    /// The wait before each retry. Default: 100ms.
    pub retry_delay: Option<Duration>,
    /// How many records the whole job may skip, across workers and restarts, or `Unlimited`. Default: 0.
    pub skip_limit: Option<SkipLimit>,
    /// Makes `skipLimit` a rate: only the skips of this last stretch of time count.
    pub skip_window: Option<Duration>,
    /// Where skipped records and late rows go, with their position, stage and error.
    pub dead_letter: Option<Sink>,
}

impl OnError {
    pub const DEAD_LETTER_FIELD: &str = "spec.pipeline.onError.deadLetter";
    /// The name under which the dead-letter sink keeps its progress, unless it is given one.
    pub const DEAD_LETTER_NAME: &str = "dead-letter";

    pub fn retry_limit(&self) -> u32 {
        self.retry_limit.unwrap_or(0)
    }

    pub fn retry_delay(&self) -> Duration {
        self.retry_delay.unwrap_or(Duration::from_millis(100))
    }

    pub fn skip_limit(&self) -> SkipLimit {
        self.skip_limit.unwrap_or(SkipLimit::AtMost(0))
    }

    /// The dead-letter sink, with its name filled in.
    pub fn named_dead_letter(&self) -> Option<Sink> {
        let mut sink = self.dead_letter.clone()?;
        if sink.name.is_empty() {
            sink.name = Self::DEAD_LETTER_NAME.into();
        }
        Some(sink)
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let field = "spec.pipeline.onError";
        require(self.skip_window.is_none() || self.skip_limit.is_some(), field, "skipWindow needs a skipLimit")?;
        require(self.skip_window != Some(Duration::ZERO), format!("{field}.skipWindow"), "must be more than 0s")?;
        require(
            self.dead_letter.as_ref().is_none_or(|sink| sink.from.is_none()),
            format!("{}.from", Self::DEAD_LETTER_FIELD),
            "dead letters come from the whole pipeline; remove it",
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipLimit {
    AtMost(u64),
    Unlimited,
}

const SKIP_LIMIT_HINT: &str = "must be a number from 0, or Unlimited";

impl Serialize for SkipLimit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::AtMost(limit) => serializer.serialize_u64(*limit),
            Self::Unlimited => serializer.serialize_str("Unlimited"),
        }
    }
}

impl<'de> Deserialize<'de> for SkipLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let limit = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) if text.eq_ignore_ascii_case("unlimited") => return Ok(Self::Unlimited),
            serde_json::Value::String(text) => text.parse().ok(),
            other => other.as_u64(),
        };
        limit.map(Self::AtMost).ok_or_else(|| D::Error::custom(SKIP_LIMIT_HINT))
    }
}

impl JsonSchema for SkipLimit {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "SkipLimit".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "maxLength": 19,
            "x-kubernetes-validations": [{
                "rule": "type(self) == int ? self >= 0 : self.matches('^(?i)(unlimited|[0-9]+)$')",
                "message": SKIP_LIMIT_HINT,
            }],
        })
    }
}
