//! How far event time has come in a source.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Activity {
    Ended,
    Idle,
    Active,
}

/// How far a source has come on one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatermarkStatus {
    /// The watermark of the slowest active partition, if one is active.
    pub slowest: Option<i64>,
    /// The highest watermark that any partition has had.
    pub fastest: i64,
    /// The event time behind that watermark.
    pub latest: i64,
    pub activity: Activity,
}

impl Default for WatermarkStatus {
    /// A worker that has not reported yet holds every window open.
    fn default() -> Self {
        Self { slowest: Some(i64::MIN), fastest: i64::MIN, latest: i64::MIN, activity: Activity::Active }
    }
}

impl WatermarkStatus {
    pub fn and(self, other: Self) -> Self {
        Self {
            slowest: self.slowest.into_iter().chain(other.slowest).min(),
            fastest: self.fastest.max(other.fastest),
            latest: self.latest.max(other.latest),
            activity: self.activity.max(other.activity),
        }
    }

    pub fn watermark(self) -> i64 {
        if self.activity == Activity::Ended { i64::MAX } else { self.slowest.unwrap_or(self.fastest) }
    }
}

/// Whether a multiple of `window_period`, where a window may end, lies after `watermark` and no later than `leader`.
pub fn is_a_window_behind(watermark: i64, leader: i64, window_period: i64) -> bool {
    window_period > 0 && watermark.div_euclid(window_period) < leader.div_euclid(window_period)
}

/// Whether `watermark` is a point in time, which it is neither before the first row nor after the last.
pub fn is_time(watermark: &i64) -> bool {
    ![i64::MIN, i64::MAX].contains(watermark)
}
