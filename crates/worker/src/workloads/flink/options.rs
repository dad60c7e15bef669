//! The JobManager's options that are known only when its attempt starts.

use streamjob_api::{Duration, Flink, Strategy};

use super::{search::Start, snapshot::Place};

/// Flink's command line sets this option whether or not it is given, over the configuration's.
const IGNORE_UNCLAIMED: [&str; 2] =
    ["execution.state-recovery.ignore-unclaimed-state", "execution.savepoint.ignore-unclaimed-state"];

pub fn checkpointing(flink: &Flink, prefix: &Place, start: &Start) -> Vec<String> {
    // Flink 1.19 knows only the second name.
    let names = ["execution.checkpointing.dir", "state.checkpoints.dir"];
    let mut options = Vec::from(names.map(|name| format!("-D{name}={}", prefix.for_flink())));
    options.extend(start.from.iter().flat_map(|from| ["--fromSavepoint".into(), from.place.for_flink()]));
    let configured = flink.options().iter().any(|(key, value)| {
        IGNORE_UNCLAIMED.contains(&&**key) && value.to_string().trim_matches('"').eq_ignore_ascii_case("true")
    });
    if start.from.is_some() && (configured || start.record.allow_data_loss) {
        options.push("--allowNonRestoredState".into());
    }
    options
}

pub fn strategy(strategy: Strategy) -> Vec<String> {
    let time = |duration: Duration| format!("{}ms", duration.millis());
    let count = |count: u32| count.min(i32::MAX as u32).to_string();
    let (kind, options) = match strategy {
        Strategy::None => ("none", vec![]),
        Strategy::FixedDelay { attempts, delay } => {
            ("fixed-delay", vec![("attempts", count(attempts)), ("delay", time(delay))])
        }
        Strategy::FailureRate { max_failures, interval, delay } => (
            "failure-rate",
            vec![
                ("max-failures-per-interval", count(max_failures)),
                ("failure-rate-interval", time(interval)),
                ("delay", time(delay)),
            ],
        ),
        // Flink refuses to be given no attempts.
        Strategy::ExponentialDelay { attempts: Some(0), .. } => ("none", vec![]),
        Strategy::ExponentialDelay { initial_delay, max_delay, multiplier, jitter, reset_after, attempts } => (
            "exponential-delay",
            vec![
                ("initial-backoff", time(initial_delay)),
                ("max-backoff", time(max_delay)),
                ("backoff-multiplier", multiplier.to_string()),
                ("jitter-factor", jitter.to_string()),
                ("reset-backoff-threshold", time(reset_after.max(Duration::from_millis(1)))),
                ("attempts-before-reset-backoff", count(attempts.unwrap_or(u32::MAX))),
            ],
        ),
    };
    let options = options.into_iter().map(|(name, value)| format!("-Drestart-strategy.{kind}.{name}={value}"));
    std::iter::once(format!("-Drestart-strategy.type={kind}")).chain(options).collect()
}
