//! Durations as people write them: `500ms`, `10 s`, `1 min`, `1h30m`, `PT1M`.

use std::{borrow::Cow, fmt, str::FromStr};

use k8s_openapi::jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::Timestamp;

const HINT: &str = "write a number and a unit, such as 500ms, 10s, 1 min, 1h30m or PT1M";

/// What the API server lets through: the spellings that [`Duration::from_str`] reads.
const PATTERN: &str = "^(?i) *(([0-9]+([.][0-9]+)? *(ms|msecs?|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?),? *)+|P([0-9]+[WD])+|P([0-9]+[WD])*T([0-9]+([.][0-9]+)?[HMS])+) *$";

/// A length of time, in whole milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

impl Duration {
    pub const ZERO: Self = Self(0);

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    pub const fn from_secs(secs: u64) -> Self {
        Self(secs * 1000)
    }

    pub const fn millis(self) -> u64 {
        self.0
    }

    pub const fn std(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0)
    }

    /// The time from `earlier` to `later`, or zero if the clock went backwards.
    pub fn between(earlier: Timestamp, later: Timestamp) -> Self {
        Self(u64::try_from(later.as_millisecond() - earlier.as_millisecond()).unwrap_or(0))
    }

    /// The moment this long after `start`.
    pub fn after(self, start: Timestamp) -> Timestamp {
        start.checked_add(self.std()).unwrap_or(Timestamp::MAX)
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a duration; {HINT}")]
pub struct NotADuration(String);

impl FromStr for Duration {
    type Err = NotADuration;

    fn from_str(text: &str) -> Result<Self, NotADuration> {
        let span = text.trim().to_lowercase().parse::<Span>().ok();
        span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
            .filter(|exact: &SignedDuration| exact.subsec_nanos() % 1_000_000 == 0)
            .and_then(|exact| u64::try_from(exact.as_millis()).ok())
            .map(Self)
            .ok_or_else(|| NotADuration(format!("{text:?}")))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => return f.write_str("0s"),
            millis @ 1..1000 => return write!(f, "{millis}ms"),
            _ => {}
        }
        for (count, unit) in [(self.0 / 3_600_000, "h"), (self.0 / 60_000 % 60, "m")] {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        match self.0 % 60_000 {
            0 => Ok(()),
            millis => write!(f, "{}s", millis as f64 / 1000.0),
        }
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => Err(NotADuration(other.to_string())),
        }
        .map_err(D::Error::custom)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn inline_schema() -> bool {
        true
    }

    // Not int-or-string: before Kubernetes 1.34, the cost of a rule on that type ignores `maxLength`.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 40,
            "x-kubernetes-validations": [{
                "rule": format!("self.matches('{PATTERN}')"),
                "message": format!("not a duration; {HINT}"),
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_read_and_print_back() {
        for (text, millis, printed) in [
            ("500ms", 500, "500ms"),
            ("10s", 10_000, "10s"),
            (" 10 S ", 10_000, "10s"),
            ("1 min", 60_000, "1m"),
            ("1h30m", 5_400_000, "1h30m"),
            ("PT1M", 60_000, "1m"),
            ("1.5s", 1500, "1.5s"),
            ("2 days", 172_800_000, "48h"),
            ("0ms", 0, "0s"),
            ("61001ms", 61_001, "1m1.001s"),
        ] {
            let duration: Duration = text.parse().unwrap();
            assert_eq!((duration.millis(), duration.to_string().as_str()), (millis, printed), "{text}");
            assert_eq!(printed.parse::<Duration>().unwrap(), duration);
        }
    }

    #[test]
    fn bare_negative_and_calendar_durations_are_refused() {
        for text in ["10", "", "-1s", "1 month", "soon", "10us"] {
            assert!(text.parse::<Duration>().unwrap_err().to_string().contains("such as 500ms"), "{text}");
        }
    }
}
