//! Timely's timestamps.

/// The number of barriers so far in the upper half, and the epoch since the last in the lower.
pub type Time = u128;

/// The first epoch after the barrier that follows `time`.
pub fn next_barrier(time: Time) -> Time {
    (time | Time::from(u64::MAX)) + 1
}

pub fn is_barrier(time: Time) -> bool {
    time as u64 == 0
}
