//! Limits a replay to a number of rows a second.

use std::time::{Duration, Instant};

const CHUNKS_PER_SECOND: f64 = 20.0;

/// Enforces this worker's part of `rowsPerSecond`, which is proportional to its part of the unread bytes.
pub struct RateLimiter {
    rate: f64,
    due: Instant,
}

impl RateLimiter {
    pub fn new(rate: f64, now: Instant) -> Self {
        Self { rate, due: now }
    }

    pub fn chunk_rows(&self) -> usize {
        ((self.rate / CHUNKS_PER_SECOND) as usize).max(1)
    }

    /// How long to hold back `rows`. Time lost to a slow job is not made up for with a burst.
    pub fn delay(&mut self, rows: usize, now: Instant) -> Duration {
        self.due = now.max(self.due + Duration::from_secs_f64(rows as f64 / self.rate));
        self.due - now
    }
}
