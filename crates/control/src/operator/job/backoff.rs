//! Exponential back-off for a task that must not sleep through it, since other events may need it meanwhile.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

pub struct Backoff {
    policy: ExponentialBuilder,
    delays: ExponentialBackoff,
    next_try: Option<Instant>,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let policy = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times();
        Self { policy, delays: policy.build(), next_try: None }
    }

    /// Records a try. If no other is needed, the delays start again from the first.
    pub fn record(&mut self, needs_retry: bool) {
        if needs_retry {
            self.next_try = self.delays.next().map(|delay| Instant::now() + delay);
        } else if self.next_try.take().is_some() {
            self.delays = self.policy.build();
        }
    }

    /// The time until the next try, if one is needed.
    pub fn remaining(&self) -> Option<Duration> {
        self.next_try.map(|time| time.saturating_duration_since(Instant::now()))
    }

    pub fn is_due(&self) -> bool {
        self.remaining().is_none_or(|remaining| remaining.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn delays_double_up_to_the_longest_and_start_again_after_a_success() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(10));
        for _ in 0..2 {
            for seconds in [1, 2, 4, 8, 10, 10] {
                backoff.record(true);
                assert_eq!((backoff.remaining(), backoff.is_due()), (Some(Duration::from_secs(seconds)), false));
            }
            backoff.record(false);
            assert_eq!((backoff.remaining(), backoff.is_due()), (None, true));
        }
    }
}
