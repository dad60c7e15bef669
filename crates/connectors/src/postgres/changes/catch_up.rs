//! Tells whether a stream that brings no changes is at the end of the WAL, or only busy with those of other tables.

use std::time::{Duration, Instant};

/// How often the server is asked for the end of its WAL.
const INTERVAL: Duration = Duration::from_secs(1);
/// A stream is caught up if it has all the WAL that was there this long ago.
const MOST_DELAY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct CatchUp {
    /// An end of the WAL that the stream has yet to reach, and when it was the end.
    goal: Option<(u64, Instant)>,
    /// The time of the last goal that it has reached.
    reached: Option<Instant>,
}

impl CatchUp {
    pub fn needs_goal(&self, now: Instant) -> bool {
        self.goal.is_none() && self.reached.is_none_or(|at| now - at >= INTERVAL)
    }

    pub fn set_goal(&mut self, end_of_wal: u64, now: Instant) {
        self.goal = Some((end_of_wal, now));
    }

    /// Notes that the stream is at `lsn`.
    pub fn is_caught_up(&mut self, lsn: u64, now: Instant) -> bool {
        self.reached = self.goal.take_if(|(end, _)| lsn >= *end).map(|(_, at)| at).or(self.reached);
        self.reached.is_some_and(|at| now - at < MOST_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_caught_up_only_while_it_keeps_up_with_the_wal() {
        let (start, mut catch_up) = (Instant::now(), CatchUp::default());
        // The second, the end of the WAL, the stream's position, and whether it is caught up.
        for (second, end, lsn, expected) in [
            (0, 10, 5, false),
            (1, 11, 10, true),
            (2, 12, 11, true),
            (3, 13, 12, true),
            // Another table is loaded.
            (4, 900, 13, true),
            (5, 900, 100, false),
            (9, 950, 900, false),
            (10, 950, 950, true),
            // An outage has ended.
            (60, 2000, 950, false),
            (61, 2000, 2000, true),
        ] {
            let now = start + Duration::from_secs(second);
            if catch_up.needs_goal(now) {
                catch_up.set_goal(end, now);
            }
            assert_eq!(catch_up.is_caught_up(lsn, now), expected, "at {second} s");
        }
    }
}
