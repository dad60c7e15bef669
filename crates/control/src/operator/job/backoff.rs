//! Trying something again, less and less often.

use std::time::Duration;

use tokio::time::Instant;

pub struct Backoff {
    first: Duration,
    longest: Duration,
    /// The last pause, and when it ends.
    pause: Option<(Duration, Instant)>,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, pause: None }
    }

    /// Takes note of a try, and of whether another is needed.
    pub fn note(&mut self, again: bool) {
        let pause = self.pause.map_or(self.first, |(last, _)| self.longest.min(last * 2));
        self.pause = again.then(|| (pause, Instant::now() + pause));
    }

    /// The time until the next try, if one is needed.
    pub fn remaining(&self) -> Option<Duration> {
        self.pause.map(|(_, end)| end.saturating_duration_since(Instant::now()))
    }

    pub fn is_due(&self) -> bool {
        self.remaining().is_none_or(|remaining| remaining.is_zero())
    }
}
