//! Watermarks. Every worker gets every tick, and so works out the same watermark for each epoch.
//! That lets the worker that reads a row know whether the worker that owns its window has closed it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Activity {
    Ended,
    Idle,
    Active,
}

/// How far a source has come on one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The watermark of the slowest active partition, if one is active.
    pub slowest: Option<i64>,
    /// The highest watermark that any partition has had.
    pub fastest: i64,
    /// The event time behind that watermark.
    pub latest: i64,
    pub activity: Activity,
}

impl Default for Mark {
    /// A worker that has not spoken yet holds every window open.
    fn default() -> Self {
        Self { slowest: Some(i64::MIN), fastest: i64::MIN, latest: i64::MIN, activity: Activity::Active }
    }
}

impl Mark {
    fn and(self, other: Self) -> Self {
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

/// Whether a window on `grid` ends after `watermark`, and no later than `leader`.
pub fn is_a_window_behind(watermark: i64, leader: i64, grid: i64) -> bool {
    grid > 0 && watermark.div_euclid(grid) < leader.div_euclid(grid)
}

/// A worker has ended an epoch, and its sources stand at these marks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tick {
    pub from: usize,
    pub to: u64,
    pub time: Time,
    pub marks: Vec<Mark>,
}

pub struct Timeline {
    /// By worker, then by source.
    marks: Vec<Vec<Mark>>,
    /// For each set of sources that a window reads: its watermark after each recent epoch that raised it.
    history: BTreeMap<BTreeSet<usize>, BTreeMap<Time, i64>>,
    /// The epoch that the peer furthest ahead has gone on to.
    pub ahead: Time,
}

impl Timeline {
    pub fn new(workers: usize, sources: usize) -> Self {
        Self { marks: vec![vec![Mark::default(); sources]; workers], history: BTreeMap::new(), ahead: 0 }
    }

    pub fn follow(&mut self, sources: &BTreeSet<usize>) {
        self.history.entry(sources.clone()).or_default();
    }

    /// Takes all ticks of one epoch. Epochs come in order.
    pub fn record(&mut self, time: Time, ticks: Vec<Tick>) {
        ticks.into_iter().for_each(|tick| self.marks[tick.from] = tick.marks);
        let marks: Vec<_> = (0..self.marks[0].len()).map(|source| self.source(source)).collect();
        for (sources, history) in &mut self.history {
            // A source that is active holds the others back, even between two of its files.
            let marks = sources.iter().map(|&source| marks[source]);
            let marks = marks
                .map(|mark| Mark { slowest: (mark.activity == Activity::Active).then(|| mark.watermark()), ..mark });
            let watermark = marks.reduce(Mark::and).unwrap_or_default().watermark();
            if history.values().next_back().is_none_or(|last| watermark > *last) {
                history.insert(time, watermark);
            }
        }
    }

    /// A source's mark across all workers.
    pub fn source(&self, source: usize) -> Mark {
        self.marks.iter().map(|marks| marks[source]).reduce(Mark::and).unwrap_or_default()
    }

    /// The latest event time that has moved the watermark of a partition of `sources`.
    pub fn latest(&self, sources: &BTreeSet<usize>) -> i64 {
        sources.iter().map(|&source| self.source(source).latest).max().unwrap_or(i64::MIN)
    }

    /// The highest watermark of any partition that shares a window with `source`.
    pub fn leader(&self, source: usize) -> i64 {
        let sharing = self.history.keys().filter(|sources| sources.contains(&source)).flatten();
        sharing.map(|&other| self.source(other).fastest).max().unwrap_or(i64::MIN)
    }

    /// The watermark of `sources` once the epochs before `time` are in. It never goes back.
    pub fn before(&self, sources: &BTreeSet<usize>, time: Time) -> i64 {
        let last = self.history.get(sources).and_then(|history| history.range(..time).next_back());
        last.map_or(i64::MIN, |(_, watermark)| *watermark)
    }

    /// Drops what only a time before `done` would ask for.
    pub fn forget(&mut self, done: Time) {
        for history in self.history.values_mut() {
            while history.keys().nth(1).is_some_and(|second| *second < done) {
                history.pop_first();
            }
        }
    }

    pub fn has_ended(&self) -> bool {
        self.marks.iter().flatten().all(|mark| mark.activity == Activity::Ended)
    }
}

#[cfg(test)]
mod tests {
    use super::{Activity::*, *};

    fn mark(slowest: Option<i64>, fastest: i64, activity: Activity) -> Mark {
        Mark { slowest, fastest, latest: fastest, activity }
    }

    fn watermark(by_worker: &[&[Mark]]) -> i64 {
        let sources = (0..by_worker[0].len()).collect();
        let mut timeline = Timeline::new(by_worker.len(), by_worker[0].len());
        timeline.follow(&sources);
        let ticks =
            by_worker.iter().enumerate().map(|(from, marks)| Tick { from, to: 0, time: 0, marks: marks.to_vec() });
        timeline.record(0, ticks.collect());
        timeline.before(&sources, 1)
    }

    #[test]
    fn the_slowest_active_partition_sets_the_watermark() {
        let (slow, fast) = (mark(Some(10), 20, Active), mark(Some(50), 60, Active));
        let (idle, ended, between_files) = (mark(None, 5, Idle), mark(None, 7, Ended), mark(None, 8, Active));
        assert_eq!(watermark(&[&[slow], &[fast]]), 10);
        assert_eq!(watermark(&[&[Mark::default()], &[fast]]), i64::MIN);
        assert_eq!(watermark(&[&[idle], &[ended], &[between_files], &[fast]]), 50);
        assert_eq!(watermark(&[&[idle], &[ended]]), 7);
        assert_eq!(watermark(&[&[ended], &[ended]]), i64::MAX);
        assert_eq!(watermark(&[&[fast, between_files]]), 8);
        assert_eq!(watermark(&[&[fast, idle, ended]]), 50);
    }

    #[test]
    fn a_partition_that_wakes_up_behind_reopens_no_window() {
        let sources = BTreeSet::from([0]);
        let mut timeline = Timeline::new(1, 1);
        timeline.follow(&sources);
        for (time, slowest) in [(0, 30), (1, 10), (2, 40)] {
            timeline.record(time, vec![Tick { from: 0, to: 0, time, marks: vec![mark(Some(slowest), 40, Active)] }]);
        }
        assert_eq!([0, 1, 2, 3].map(|time| timeline.before(&sources, time)), [i64::MIN, 30, 30, 40]);
        timeline.forget(2);
        assert_eq!([2, 3].map(|time| timeline.before(&sources, time)), [30, 40]);
    }
}
