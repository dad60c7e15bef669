//! The watermark of windows in processing time.

use std::time::Duration;

use super::{Activity, WatermarkStatus};

/// Times are in microseconds.
pub struct ClockWatermark {
    period: i64,
    time: i64,
}

impl ClockWatermark {
    pub fn new(period: i64) -> Self {
        Self { period: period.max(1), time: i64::MIN }
    }

    /// Moves on to the last multiple of the period, unless the clock was set back. Returns how long it is until the next.
    pub fn advance(&mut self, now: i64) -> Duration {
        let since = now.rem_euclid(self.period);
        self.time = self.time.max(now - since);
        Duration::from_micros((self.period - since).cast_unsigned())
    }

    /// It ends with the worker's `sources`, so that the last windows of a bounded job close.
    pub fn status(&self, sources: &[WatermarkStatus]) -> WatermarkStatus {
        let has_ended = sources.iter().all(|source| source.activity == Activity::Ended);
        WatermarkStatus {
            slowest: (!has_ended).then_some(self.time),
            fastest: self.time,
            latest: self.time,
            activity: if has_ended { Activity::Ended } else { Activity::Active },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_reopens_no_window_and_the_end_of_the_input_closes_all() {
        let (mut clock, active) = (ClockWatermark::new(100), WatermarkStatus::default());
        for (now, wait, watermark) in [(250, 50, 200), (300, 100, 300), (120, 80, 300)] {
            assert_eq!(clock.advance(now), Duration::from_micros(wait));
            assert_eq!(clock.status(&[active]).watermark(), watermark);
        }
        let ended = WatermarkStatus { activity: Activity::Ended, ..active };
        assert_eq!(clock.status(&[ended, active]).watermark(), 300);
        assert_eq!(clock.status(&[ended, ended]).watermark(), i64::MAX);
    }
}
