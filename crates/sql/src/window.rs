//! Window arithmetic. Times are microseconds, and windows are aligned to 1970-01-01T00:00:00Z.

/// Windows of `size` that start at every multiple of `slide`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub slide: i64,
    pub size: i64,
}

impl Window {
    /// The start of the last window that holds `time`.
    #[inline]
    pub fn last_start(self, time: i64) -> i64 {
        time.saturating_sub(time.rem_euclid(self.slide))
    }

    /// The start of the first window that ends after `time`.
    #[inline]
    pub fn first_start(self, time: i64) -> i64 {
        match time {
            i64::MIN | i64::MAX => time,
            _ => self.last_start(time.saturating_sub(self.size)).saturating_add(self.slide),
        }
    }

    /// The longest period that divides both `period` and the end of every window. A `period` of 0 sets no limit.
    pub(crate) fn common_period(self, period: i64) -> i64 {
        fn gcd(a: i64, b: i64) -> i64 {
            if b == 0 { a } else { gcd(b, a % b) }
        }
        gcd(gcd(self.size, self.slide), period)
    }
}
