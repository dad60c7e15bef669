//! The arithmetic of the restart strategies.

use serde::{Deserialize, Serialize};
use streamjob_api::{Duration, Strategy};

/// What a strategy remembers of earlier failures. Times are in milliseconds since the epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RestartBudget {
    /// The failures that count against `attempts`.
    count: u32,
    /// `FailureRate`: when the latest failures came.
    recent: Vec<i64>,
    /// When the last restart was due.
    last_restart: Option<i64>,
}

impl RestartBudget {
    /// Counts a failure, and answers with the delay before the restart, or `None` to give up. `jitter_sample`, from
    /// 0 to 1, picks the jitter.
    pub fn spend(&mut self, strategy: &Strategy, at: i64, jitter_sample: f64) -> Option<Duration> {
        self.forget(strategy, at);
        let earlier = self.count;
        self.count = earlier.saturating_add(1);
        let delay = match *strategy {
            Strategy::None => None,
            Strategy::FixedDelay { attempts, delay } => (earlier < attempts).then_some(delay),
            Strategy::FailureRate { max_failures, delay, .. } => {
                self.recent.push(at);
                (self.recent.len() <= max_failures as usize).then_some(delay)
            }
            Strategy::ExponentialDelay { initial_delay, max_delay, multiplier, jitter, attempts, .. } => {
                let (least, most) = (initial_delay.millis(), max_delay.millis());
                // Casts from floats saturate, so a long streak stays at the longest delay.
                let plain = (least as f64 * multiplier.powf(f64::from(earlier))) as u64;
                let jittered =
                    plain.saturating_add_signed((plain as f64 * jitter * (2.0 * jitter_sample - 1.0)) as i64);
                let delay = if plain == u64::MAX { most } else { jittered.max(least).min(most) };
                attempts.is_none_or(|attempts| earlier < attempts).then_some(Duration::from_millis(delay))
            }
        }?;
        self.last_restart = Some(at.saturating_add_unsigned(delay.millis()));
        Some(delay)
    }

    /// The restarts used and allowed at `now`, if the strategy has a limit.
    pub fn used(&self, strategy: &Strategy, now: i64) -> Option<(u32, u32)> {
        let mut budget = self.clone();
        budget.forget(strategy, now);
        match *strategy {
            Strategy::None => Some((0, 0)),
            Strategy::FixedDelay { attempts, .. } => Some((budget.count, attempts)),
            Strategy::FailureRate { max_failures, .. } => Some((budget.recent.len() as u32, max_failures)),
            Strategy::ExponentialDelay { attempts, .. } => Some((budget.count, attempts?)),
        }
    }

    fn forget(&mut self, strategy: &Strategy, now: i64) {
        let since = |time: i64| Duration::from_millis(u64::try_from(now.saturating_sub(time)).unwrap_or(0));
        match *strategy {
            Strategy::FailureRate { interval, .. } => self.recent.retain(|&time| since(time) <= interval),
            Strategy::ExponentialDelay { reset_after, .. }
                if self.last_restart.is_some_and(|time| since(time) >= reset_after) =>
            {
                self.count = 0;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use streamjob_api::{RestartStrategy, parse};

    use super::*;

    fn strategy(value: &Value) -> Strategy {
        parse::<RestartStrategy>("", value).unwrap().resolve().unwrap().unwrap()
    }

    #[test]
    fn every_recorded_history_gets_flinks_answers() {
        let mut answers = 0;
        for line in include_str!("../../../../tests/data/flink-restart-decisions.jsonl").lines() {
            let history: Value = serde_json::from_str(line).unwrap();
            let (strategy, mut budget) = (strategy(&history["strategy"]), RestartBudget::default());
            let delays: Vec<_> = (history["failuresAtMs"].as_array().unwrap().iter())
                .map(|at| budget.spend(&strategy, at.as_i64().unwrap(), 0.0).map(Duration::millis))
                .collect();
            assert_eq!(json!(delays), history["delaysMs"], "{line}");
            answers += delays.len();
        }
        assert_eq!(answers, 539);
    }

    #[test]
    fn jitter_varies_the_delay_within_its_share_and_the_limits() {
        let strategy =
            strategy(&json!({"type": "ExponentialDelay", "multiplier": 2, "jitter": 0.25, "maxDelay": "9s"}));
        let delays = |jitter_sample| {
            let mut budget = RestartBudget::default();
            [0; 5].map(|at| budget.spend(&strategy, at, jitter_sample).unwrap().millis())
        };
        assert_eq!(delays(0.0), [1000, 1500, 3000, 6000, 9000]);
        assert_eq!(delays(0.5), [1000, 2000, 4000, 8000, 9000]);
        assert_eq!(delays(1.0), [1250, 2500, 5000, 9000, 9000]);
    }

    #[test]
    fn the_ten_thousandth_failure_in_a_row_still_waits_the_longest_delay() {
        let (strategy, mut budget) = (strategy(&json!({"type": "ExponentialDelay"})), RestartBudget::default());
        let mut random = fastrand::Rng::with_seed(1);
        for failure in 0..10_000 {
            let delay = budget.spend(&strategy, failure * 61_000, random.f64()).unwrap();
            assert!(failure < 11 || delay == Duration::from_secs(60), "failure {failure} waits {delay}");
        }
    }
}
