//! A source's lag: from the offsets that the dataflow has taken to the ends that the monitor lists.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use streamjob_api::Extent;
use streamjob_worker::clock::now;

use super::offsets::{PartitionId, Position};
use crate::{Lag, LagMeter, Read};

/// Rates cover this many intervals between listings.
const RATE_INTERVALS: usize = 3;
const MAX_LISTINGS: usize = 60;
/// A listing that is this many milliseconds old says nothing about the present rates.
const STALE_AFTER: u64 = 15_000;
const MAX_ENDS: usize = 256;

#[derive(Default)]
pub struct TopicLag(Mutex<State>);

/// Where the job began to read its partitions.
#[derive(Clone, Copy)]
pub enum Origin {
    Earliest,
    ThisAttempt,
}

/// Times are in milliseconds since 1970.
#[derive(Default)]
struct State {
    partitions: BTreeMap<String, PartitionLag>,
    /// The records that were added since each partition was first listed.
    arrived: u64,
    recent: VecDeque<Totals>,
}

/// All partitions at one listing.
struct Totals {
    at: u64,
    arrived: u64,
    lag: u64,
    /// Records were waiting, and none was taken since the listing before.
    is_held: bool,
}

#[derive(Default)]
struct PartitionLag {
    /// The next offset for the dataflow.
    offset: Option<i64>,
    /// The first that this attempt was told.
    first_offset: Option<i64>,
    stop: Option<i64>,
    has_ended: bool,
    first_end: Option<i64>,
    held: Range<i64>,
    /// Each end that is past `offset`, with when it was first listed. The records before it had come by then.
    ends: VecDeque<(i64, u64)>,
    /// That of a record near `offset`.
    timestamp: Option<u64>,
}

impl PartitionLag {
    fn offset(&self) -> i64 {
        self.offset.unwrap_or(self.held.start)
    }

    fn records(&self) -> u64 {
        let records = self.stop.unwrap_or(self.held.end) - self.offset();
        if self.has_ended { 0 } else { records.try_into().unwrap_or(0) }
    }

    fn extent(&self, origin: Origin) -> Option<Extent> {
        let Some(stop) = self.stop else { return self.has_ended.then(Extent::default) };
        let start = match origin {
            Origin::Earliest => self.first_end.map(|_| self.held.start)?,
            Origin::ThisAttempt => self.first_offset?,
        };
        let total = u64::try_from(stop - start).unwrap_or(0);
        Some(Extent { done: total.saturating_sub(self.records()), total })
    }

    /// A producer may set any timestamp, so one is used only for records that were there before the first listing.
    fn waiting_since(&self) -> Option<u64> {
        let (_, listed) = self.ends.iter().find(|(end, _)| *end > self.offset()).filter(|_| self.records() > 0)?;
        let timestamp = self.timestamp.filter(|_| Some(self.offset()) < self.first_end);
        Some(timestamp.map_or(*listed, |timestamp| timestamp.min(*listed)))
    }

    /// Returns how many records were added.
    fn list(&mut self, held: Range<i64>, now: u64) -> u64 {
        let is_read_on = self.first_end.is_some() && self.stop.is_none();
        let added = if is_read_on { (held.end - self.held.end).try_into().unwrap_or(0) } else { 0 };
        self.first_end.get_or_insert(held.end);
        if self.ends.back().is_none_or(|(end, _)| *end != held.end) {
            self.ends.push_back((held.end, now));
        }
        self.held = held;
        let offset = self.offset();
        self.ends.retain(|(end, _)| *end > offset);
        if self.ends.len() > MAX_ENDS {
            // Those that lie closest together are merged, so a long wait stays about as exact as its length calls for.
            let closest =
                (1..self.ends.len() - 1).min_by_key(|&it| self.ends[it + 1].1.saturating_sub(self.ends[it - 1].1));
            closest.and_then(|index| self.ends.remove(index));
        }
        added
    }
}

impl State {
    fn partition(&mut self, name: &str) -> &mut PartitionLag {
        self.partitions.entry(name.to_owned()).or_default()
    }

    fn take(&mut self, name: &str, position: &Value) {
        let Ok(Position { offset, stop, .. }) = Position::deserialize(position) else { return };
        let partition = self.partition(name);
        (partition.offset, partition.stop, partition.has_ended) = (offset, stop.map(|stop| stop.offset), false);
        partition.first_offset = partition.first_offset.or(offset);
    }

    fn records(&self) -> u64 {
        self.partitions.values().map(PartitionLag::records).sum()
    }

    fn list(&mut self, listed: impl IntoIterator<Item = (String, Range<i64>)>, now: u64) {
        let listed = BTreeMap::from_iter(listed);
        // A topic that came and went while the reader was held back is never said to have ended.
        self.partitions.retain(|name, it| it.offset.is_some() || it.has_ended || listed.contains_key(name));
        for (name, held) in listed {
            self.arrived += self.partition(&name).list(held, now);
        }
        let (arrived, lag) = (self.arrived, self.records());
        let is_held = self.recent.back().is_some_and(|last| last.lag > 0 && lag == last.lag + arrived - last.arrived);
        self.recent.push_back(Totals { at: now, arrived, lag, is_held });
        if self.recent.len() > MAX_LISTINGS {
            self.recent.pop_front();
        }
    }

    fn lag(&self, now: u64) -> Lag {
        let since = self.partitions.values().filter_map(PartitionLag::waiting_since).min();
        let rate = |of: fn(&Totals) -> u64, first: Option<&Totals>| {
            let (first, last) = first.or(self.recent.front()).zip(self.recent.back())?;
            let is_known = first.at < last.at && now < last.at + STALE_AFTER;
            is_known.then(|| (of(last) as f64 - of(first) as f64) * 1000.0 / (last.at - first.at) as f64)
        };
        let earlier = || self.recent.iter().rev();
        Lag {
            records: self.records(),
            seconds: now.saturating_sub(since.unwrap_or(now)) as f64 / 1000.0,
            arrivals: rate(|totals| totals.arrived, earlier().nth(RATE_INTERVALS)),
            // A slow job takes a large chunk only now and then, and would seem to fall behind and catch up in turn.
            growth: rate(|totals| totals.lag, earlier().filter(|totals| !totals.is_held).nth(RATE_INTERVALS)),
        }
    }
}

impl TopicLag {
    /// `partitions` are those of a listing.
    pub fn note_listing(&self, partitions: &BTreeMap<PartitionId, Option<Range<i64>>>) {
        let listed =
            partitions.iter().filter_map(|((topic, number), held)| Some((format!("{topic}/{number}"), held.clone()?)));
        self.0.lock().list(listed, now());
    }

    /// The offsets from `origin` to the stops, once all of those are known.
    pub fn extent(&self, origin: Origin) -> Option<Extent> {
        self.0.lock().partitions.values().map(|partition| partition.extent(origin)).sum()
    }

    /// Takes the timestamp of a record that has just been read.
    pub fn note_timestamp(&self, partition: &str, millis: i64) {
        self.0.lock().partition(partition).timestamp = millis.try_into().ok();
    }
}

impl LagMeter for TopicLag {
    fn note_taken(&self, read: &Read) {
        let mut state = self.0.lock();
        match read {
            Read::Assigned(positions) => positions.iter().for_each(|(name, position)| state.take(name, position)),
            Read::Chunk(chunk) => state.take(&chunk.partition, &chunk.position),
            Read::PartitionEnded(name) => state.partition(name).has_ended = true,
            Read::Ended => state.partitions.values_mut().for_each(|partition| partition.has_ended = true),
        }
    }

    fn lag(&self) -> Lag {
        self.0.lock().lag(now())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A partition that is read from `offset`, and has these ends at listings 2 s apart, the first at 100 s.
    fn listed(offset: i64, ends: impl IntoIterator<Item = i64>) -> State {
        let mut state = State::default();
        state.take("t/0", &json!({"offset": offset}));
        (50..).zip(ends).for_each(|(turn, end)| state.list([("t/0".into(), 0..end)], turn * 2000));
        state
    }

    #[test]
    fn lag_grows_while_nothing_is_taken() {
        let lag = listed(10, [10, 210, 410]).lag(105_000);
        assert_eq!(lag, Lag { records: 400, seconds: 3.0, arrivals: Some(100.0), growth: Some(100.0) });
    }

    #[test]
    fn a_job_that_takes_a_chunk_now_and_then_catches_up_between_them_too() {
        let mut state = State::default();
        for turn in 0..40_i64 {
            state.take("t/0", &json!({"offset": turn / 5 * 8000}));
            state.list([("t/0".into(), 0..100_000 + turn * 200)], turn.cast_unsigned() * 2000);
            assert!(turn < 5 || state.lag(turn.cast_unsigned() * 2000).growth < Some(-300.0), "{turn}");
        }
    }

    #[test]
    fn a_reader_past_the_listed_end_has_no_lag() {
        let mut state = listed(10, [10, 210]);
        state.take("t/0", &json!({"offset": 250}));
        assert_eq!((state.lag(103_000).records, state.lag(103_000).seconds), (0, 0.0));
    }

    #[test]
    fn only_records_from_before_the_start_are_as_old_as_their_timestamps() {
        let mut state = listed(0, [100, 200]);
        state.partition("t/0").timestamp = Some(40_000);
        assert_eq!(state.lag(103_000).seconds, 63.0);
        state.take("t/0", &json!({"offset": 100}));
        assert_eq!(state.lag(103_000).seconds, 1.0);
    }

    #[test]
    fn records_past_the_stop_are_neither_lag_nor_arrivals() {
        let mut state = listed(0, [100]);
        state.take("t/0", &json!({"offset": 60, "stop": {"at": "latest", "offset": 100}}));
        state.list([("t/0".into(), 0..500)], 102_000);
        assert_eq!(state.lag(102_000), Lag { records: 40, seconds: 2.0, arrivals: Some(0.0), growth: Some(-30.0) });
    }

    #[test]
    fn rates_are_unknown_before_the_second_listing_and_in_an_outage() {
        assert_eq!(listed(0, [100]).lag(101_000).arrivals, None);
        assert_eq!(listed(0, [100, 200]).lag(130_000).arrivals, None);
    }

    #[test]
    fn a_long_wait_takes_bounded_memory_and_keeps_its_length() {
        let mut state = listed(0, 1..=2000);
        assert_eq!(state.partition("t/0").ends.len(), MAX_ENDS);
        assert_eq!(state.lag(4_100_000).seconds, 4000.0);
        state.take("t/0", &json!({"offset": 1000}));
        assert!((1960.0..=2000.0).contains(&state.lag(4_100_000).seconds));
    }
}
