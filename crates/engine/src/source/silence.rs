//! Tells when a worker's share of a source is caught up and silent, for `eventTime.advanceAfter`.

use std::time::{Duration, Instant};

/// How often a silent reader is looked at, and the steps in which its time then moves.
pub const TICK: Duration = Duration::from_millis(250);
/// After a longer pause of the worker, records may have come that the reader has not seen yet.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Silence {
    advance_after: Duration,
    /// In microseconds, by the clock.
    pub last_record: Option<i64>,
    /// The first and the last of an unbroken run of looks that found nothing to read.
    quiet: Option<(Instant, Instant)>,
}

impl Silence {
    pub fn new(advance_after: Duration, last_record: Option<i64>) -> Self {
        Self { advance_after, last_record, quiet: None }
    }

    pub fn note_record(&mut self, time: i64) {
        (self.last_record, self.quiet) = (Some(time), None);
    }

    /// `is_caught_up` is false during an outage too, since nothing is known then.
    pub fn note(&mut self, is_caught_up: bool, at: Instant) {
        let since = self.quiet.filter(|(_, last)| at - *last <= LONGEST_PAUSE).map_or(at, |(since, _)| since);
        self.quiet = is_caught_up.then_some((since, at));
    }

    pub fn has_lasted(&self, now: Instant) -> bool {
        self.quiet.is_some_and(|(since, last)| last - since >= self.advance_after && now - last <= LONGEST_PAUSE)
    }
}

/// The event time at `now`, if the last record came at `silent_since` and `latest` was the latest time then.
pub fn advanced(latest: i64, silent_since: i64, now: i64) -> i64 {
    let time = latest.saturating_add(now.saturating_sub(silent_since));
    time.saturating_sub(time.rem_euclid(TICK.as_micros() as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_a_record_or_a_pause_starts_the_silence_anew() {
        let start = Instant::now();
        let at = |second: u64| start + Duration::from_secs(second);
        let mut silence = Silence::new(Duration::from_secs(2), None);
        let mut look = |second: u64, is_caught_up: bool| {
            silence.note(is_caught_up, at(second));
            silence.has_lasted(at(second))
        };
        assert_eq!([0, 1, 2].map(|second| look(second, true)), [false, false, true]);
        assert_eq!([3, 4, 5, 6].map(|second| look(second, second > 3)), [false, false, false, true]);
        assert_eq!([20, 21, 22].map(|second| look(second, true)), [false, false, true]);
        assert!(!silence.has_lasted(at(30)));
        silence.note_record(0);
        assert!(!silence.has_lasted(at(22)));
    }
}
