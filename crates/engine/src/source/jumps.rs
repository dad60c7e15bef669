//! Tells a record whose time is wrong from a stream whose time has jumped, for `eventTime.maxAhead`.

/// How many records in a row make a jump. A device with a fast clock may send a burst of fewer.
const ROWS_OF_A_JUMP: usize = 100;
/// The same for records that span more than the limit, as those of a slow stream do.
const ROWS_OF_A_SLOW_JUMP: usize = 10;
/// How many must agree at a stream's start.
const FEWEST_ROWS: usize = 3;

/// The times of a stream's last records, in order, all of which were too far ahead.
#[derive(Default)]
pub struct Jump(Vec<i64>);

impl Jump {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The stream's latest time after a record at `time`. `latest` is `i64::MIN` before the first.
    #[inline]
    pub fn advance(&mut self, latest: i64, time: i64, limit: i64) -> i64 {
        if time <= latest.saturating_add(limit) {
            // A record from the distant past is no sign that the stream is still where it was.
            if time >= latest.saturating_sub(limit) {
                self.0.clear();
            }
            return latest.max(time);
        }
        let times = &mut self.0;
        times.insert(times.partition_point(|other| *other <= time), time);
        let spans_limit = |times: &[i64]| times[times.len() - 1].saturating_sub(times[0]) > limit;
        let first = match latest {
            // At the start a wrong time may lie on either side, so without agreement the median counts.
            i64::MIN => (times.windows(FEWEST_ROWS).position(|times| !spans_limit(times)))
                .or((times.len() == 2 * FEWEST_ROWS - 1).then_some(FEWEST_ROWS - 1)),
            _ => (times.len() >= if spans_limit(times) { ROWS_OF_A_SLOW_JUMP } else { ROWS_OF_A_JUMP }).then_some(0),
        };
        first.and_then(|first| self.accept(first, limit)).unwrap_or(latest)
    }

    /// Accepts the time at index `first`, and each later one that is within `limit` of the one before.
    /// Returns the last of them.
    pub fn accept(&mut self, first: usize, limit: i64) -> Option<i64> {
        let near = self.0.windows(2).skip(first).take_while(|pair| pair[1].saturating_sub(pair[0]) <= limit).count();
        let latest = *self.0.get(first + near)?;
        self.0.drain(..=first + near);
        Some(latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn latest_after(times: impl IntoIterator<Item = i64>) -> i64 {
        let mut jump = Jump::default();
        times.into_iter().fold(i64::MIN, |latest, time| jump.advance(latest, time, 10))
    }

    #[test]
    fn a_wrong_time_moves_nothing_wherever_it_comes() {
        for at in 0..=5 {
            for wrong in [[1000, 1000], [1000, 2000], [-1000, -1000], [-1000, 1000]] {
                let mut times = vec![1, 2, 3, 4, 5];
                times.splice(at..at, wrong);
                assert_eq!(latest_after(times), 5, "{wrong:?} at {at}");
            }
        }
    }

    #[test]
    fn a_few_wrong_times_in_a_row_move_nothing() {
        assert_eq!(latest_after([1, 2, 3, 100, 200, 9000, 4]), 4);
    }

    #[test]
    fn a_fast_clock_among_others_never_moves_the_time() {
        let burst = |time: i64| [time].into_iter().chain([time + 500; 99]);
        assert_eq!(latest_after([0, 0].into_iter().chain((0..50).flat_map(burst))), 49);
    }

    #[test]
    fn time_follows_a_real_gap_although_a_clock_is_stuck_in_the_past() {
        let start = [100, 100, 100].into_iter();
        assert_eq!(latest_after(start.clone().chain([500; 99])), 100);
        assert_eq!(latest_after(start.clone().chain([[500, 0]; 100].concat())), 500);
        assert_eq!(latest_after(start.chain((500..=527).step_by(3))), 527);
    }

    #[test]
    fn time_follows_records_that_are_all_far_apart() {
        assert_eq!(latest_after((1..=20).map(|step| step * 100)), 1100);
    }
}
