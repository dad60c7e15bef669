//! Restart strategies: as people write them, and with their defaults filled in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Duration, Invalid, compact, require};

/// Whether and when a job runs again after a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RestartStrategy {
    /// None, FixedDelay, FailureRate or ExponentialDelay, in any letter case, with or without
    /// hyphens. "off" (in quotes) and disable mean None; Fallback means as if absent.
    #[serde(rename = "type", deserialize_with = "text_or_off")]
    #[schemars(with = "String", length(max = 32))]
    pub kind: String,
    /// FixedDelay: the restarts allowed in all, default 1. ExponentialDelay: the restarts allowed
    /// before the delay is reset, default unlimited.
    pub attempts: Option<u32>,
    /// FixedDelay, FailureRate: the wait before a restart. Default: 1s.
    pub delay: Option<Duration>,
    /// FailureRate: the failures allowed within `interval`. Default: 1.
    #[schemars(range(min = 1, max = 1000))]
    pub max_failures: Option<u32>,
    /// FailureRate: the time over which failures are counted. Default: 1m.
    pub interval: Option<Duration>,
    /// ExponentialDelay: the first wait. Default: 1s.
    pub initial_delay: Option<Duration>,
    /// ExponentialDelay: the longest wait. Default: 1m.
    pub max_delay: Option<Duration>,
    /// ExponentialDelay: each wait is this many times the one before. Default: 1.5.
    #[schemars(range(min = 1))]
    pub multiplier: Option<f64>,
    /// ExponentialDelay: the share of a wait that is added or taken away at random. Default: 0.1.
    #[schemars(range(min = 0, max = 1))]
    pub jitter: Option<f64>,
    /// ExponentialDelay: after this long without a failure, the wait is `initialDelay` again.
    /// Default: 1h.
    pub reset_after: Option<Duration>,
}

/// YAML 1.1 reads an unquoted `off` as `false`.
fn text_or_off<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        serde_json::Value::Bool(false) => "off".into(),
        other => other.to_string(),
    })
}

/// Each type's name, its spellings without hyphens or case, and its fields.
pub(super) const STRATEGY_TYPES: [(&str, &[&str], &[&str]); 5] = [
    ("None", &["none", "off", "disable"], &[]),
    ("FixedDelay", &["fixeddelay"], &["attempts", "delay"]),
    ("FailureRate", &["failurerate"], &["maxFailures", "interval", "delay"]),
    (
        "ExponentialDelay",
        &["exponentialdelay"],
        &["initialDelay", "maxDelay", "multiplier", "jitter", "resetAfter", "attempts"],
    ),
    ("Fallback", &["fallback"], &[]),
];

pub(super) const UNKNOWN_STRATEGY: &str = "must be None, FixedDelay, FailureRate, ExponentialDelay or Fallback";

/// The message for a field that belongs to another type.
pub(super) fn only_fields(name: &str, fields: &[&str]) -> String {
    match fields {
        [] => format!("{name} takes no other field"),
        _ => format!("{name} takes only {}", fields.join(", ")),
    }
}

/// A valid strategy, with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Strategy {
    None,
    FixedDelay {
        attempts: u32,
        delay: Duration,
    },
    FailureRate {
        max_failures: u32,
        interval: Duration,
        delay: Duration,
    },
    ExponentialDelay {
        initial_delay: Duration,
        max_delay: Duration,
        multiplier: f64,
        jitter: f64,
        reset_after: Duration,
        attempts: Option<u32>,
    },
}

impl RestartStrategy {
    /// The strategy that this stands for; `None` for `Fallback`.
    pub fn resolve(&self) -> Result<Option<Strategy>, Invalid> {
        let field = |name: &str| format!("spec.restartStrategy.{name}");
        let spelling = self.kind.to_ascii_lowercase().replace('-', "");
        let (name, _, fields) = STRATEGY_TYPES
            .into_iter()
            .find(|(_, spellings, _)| spellings.contains(&spelling.as_str()))
            .ok_or_else(|| Invalid::new(field("type"), format!("{:?} {UNKNOWN_STRATEGY}", self.kind)))?;
        for set in compact(self).as_object().into_iter().flat_map(|object| object.keys()) {
            require(set == "type" || fields.contains(&set.as_str()), field(set), only_fields(name, fields))?;
        }
        let (second, minute) = (Duration::from_secs(1), Duration::from_secs(60));
        let delay = self.delay.unwrap_or(second);
        Ok(Some(match name {
            "None" => Strategy::None,
            "FixedDelay" => Strategy::FixedDelay { attempts: self.attempts.unwrap_or(1), delay },
            "FailureRate" => {
                let (max_failures, interval) = (self.max_failures.unwrap_or(1), self.interval.unwrap_or(minute));
                require((1..=1000).contains(&max_failures), field("maxFailures"), "must be from 1 to 1000")?;
                require(interval > Duration::ZERO, field("interval"), "must be more than 0s")?;
                Strategy::FailureRate { max_failures, interval, delay }
            }
            "ExponentialDelay" => {
                let (initial_delay, max_delay) =
                    (self.initial_delay.unwrap_or(second), self.max_delay.unwrap_or(minute));
                let (multiplier, jitter) = (self.multiplier.unwrap_or(1.5), self.jitter.unwrap_or(0.1));
                require(initial_delay > Duration::ZERO, field("initialDelay"), "must be more than 0s")?;
                require(
                    initial_delay <= max_delay,
                    field("maxDelay"),
                    format!("{max_delay} is less than initialDelay; set it to {initial_delay} or more"),
                )?;
                require(multiplier >= 1.0, field("multiplier"), "must be 1 or more")?;
                require((0.0..=1.0).contains(&jitter), field("jitter"), "must be from 0 to 1")?;
                let reset_after = self.reset_after.unwrap_or(Duration::from_secs(3600));
                Strategy::ExponentialDelay {
                    initial_delay,
                    max_delay,
                    multiplier,
                    jitter,
                    reset_after,
                    attempts: self.attempts,
                }
            }
            _ => return Ok(None),
        }))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::FixedDelay { attempts, delay } => write!(f, "FixedDelay (attempts {attempts}, delay {delay})"),
            Self::FailureRate { max_failures, interval, delay } => {
                write!(f, "FailureRate (maxFailures {max_failures}, interval {interval}, delay {delay})")
            }
            Self::ExponentialDelay { initial_delay, max_delay, multiplier, jitter, reset_after, attempts } => write!(
                f,
                "ExponentialDelay (initialDelay {initial_delay}, maxDelay {max_delay}, multiplier {multiplier}, \
                 jitter {jitter}, resetAfter {reset_after}, attempts {})",
                attempts.map_or("unlimited".into(), |attempts| attempts.to_string())
            ),
        }
    }
}

/// Which level the strategy in force comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StrategySource {
    Spec,
    OperatorDefault,
    CheckpointingDefault,
}

/// The strategy that answers a job's next failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StrategyInForce {
    #[serde(flatten)]
    pub strategy: Strategy,
    pub source: StrategySource,
}

impl StrategyInForce {
    /// The spec's strategy, else the operator's, else the one that `checkpointing` implies.
    pub fn choose(
        spec: Option<&RestartStrategy>,
        operator: Option<Strategy>,
        checkpointing: bool,
    ) -> Result<Self, Invalid> {
        let kind = if checkpointing { "ExponentialDelay" } else { "None" };
        let implied = RestartStrategy { kind: kind.into(), ..Default::default() }.resolve()?;
        let (strategy, source) = match (spec.map(RestartStrategy::resolve).transpose()?.flatten(), operator) {
            (Some(strategy), _) => (strategy, StrategySource::Spec),
            (None, Some(strategy)) => (strategy, StrategySource::OperatorDefault),
            (None, None) => (implied.unwrap_or(Strategy::None), StrategySource::CheckpointingDefault),
        };
        Ok(Self { strategy, source })
    }
}

impl fmt::Display for StrategyInForce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, source {:?}", self.strategy, self.source)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::parse;

    fn written(value: serde_json::Value) -> RestartStrategy {
        parse("", &value).unwrap()
    }

    #[test]
    fn the_spec_beats_the_operator_which_beats_checkpointing() {
        let operator = Strategy::FixedDelay { attempts: 9, delay: Duration::from_secs(9) };
        let choose = |kind: Option<&str>, operator, checkpointing| {
            let spec = kind.map(|kind| written(json!({"type": kind})));
            StrategyInForce::choose(spec.as_ref(), operator, checkpointing).unwrap().to_string()
        };
        assert_eq!(choose(Some("fixed-delay"), Some(operator), true), "FixedDelay (attempts 1, delay 1s), source Spec");
        assert_eq!(
            choose(Some("Fallback"), Some(operator), true),
            "FixedDelay (attempts 9, delay 9s), source OperatorDefault"
        );
        assert_eq!(choose(Some("DISABLE"), Some(operator), true), "None, source Spec");
        assert_eq!(choose(None, None, false), "None, source CheckpointingDefault");
        assert_eq!(
            choose(None, None, true),
            "ExponentialDelay (initialDelay 1s, maxDelay 1m, multiplier 1.5, jitter 0.1, resetAfter 1h, \
             attempts unlimited), source CheckpointingDefault"
        );
    }

    #[test]
    fn an_unquoted_off_means_none() {
        assert_eq!(written(json!({"type": false})).resolve(), Ok(Some(Strategy::None)));
    }

    #[test]
    fn a_field_of_another_type_is_refused() {
        let error = written(json!({"type": "FixedDelay", "maxDelay": "1m"})).resolve().unwrap_err();
        assert_eq!(error.to_string(), "spec.restartStrategy.maxDelay: FixedDelay takes only attempts, delay");
    }
}
