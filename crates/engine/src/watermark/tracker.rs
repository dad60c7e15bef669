//! Combines the progress of all workers into a watermark for each epoch.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Activity, Reading, Report, WatermarkStatus};
use crate::dataflow::Time;

/// A worker has ended an epoch. It says so to each worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub from: usize,
    pub to: u64,
    pub time: Time,
    pub report: Report,
}

pub struct WatermarkTracker {
    /// The last of each worker.
    reports: Vec<Report>,
    /// By source: the epoch by whose end all workers had read its first snapshot.
    snapshot_epochs: BTreeMap<usize, Time>,
    /// For each set of sources that a window reads: its watermark after each recent epoch that raised it.
    history: BTreeMap<BTreeSet<usize>, BTreeMap<Time, i64>>,
    /// The epoch that the peer furthest ahead has gone on to.
    pub ahead: Time,
}

impl WatermarkTracker {
    /// The clock counts among `sources` if it has a watermark.
    pub fn new(workers: usize, sources: usize) -> Self {
        let report = Report { statuses: vec![WatermarkStatus::default(); sources], ..Report::default() };
        Self { reports: vec![report; workers], snapshot_epochs: BTreeMap::new(), history: BTreeMap::new(), ahead: 0 }
    }

    /// Keeps the history that [`Self::before`] needs for these sources.
    pub fn follow(&mut self, sources: &BTreeSet<usize>) {
        self.history.entry(sources.clone()).or_default();
    }

    /// Takes all progress reports of one epoch. Epochs come in order.
    pub fn record(&mut self, time: Time, reports: Vec<Progress>) {
        reports.into_iter().for_each(|progress| self.reports[progress.from] = progress.report);
        let statuses: Vec<_> = (0..self.reports[0].statuses.len()).map(|source| self.source(source)).collect();
        for source in 0..statuses.len() {
            if self.readings(source).all(|reading| reading.has_snapshot) {
                self.snapshot_epochs.entry(source).or_insert(time);
            }
        }
        for (sources, history) in &mut self.history {
            let watermark = combined(sources.iter().map(|&source| statuses[source]));
            if history.values().next_back().is_none_or(|last| watermark > *last) {
                history.insert(time, watermark);
            }
        }
    }

    /// A source's status across all workers.
    pub fn source(&self, source: usize) -> WatermarkStatus {
        self.reports.iter().map(|report| report.statuses[source]).reduce(WatermarkStatus::and).unwrap_or_default()
    }

    /// The watermark of `sources` together, as of the latest reports.
    pub fn current(&self, sources: &BTreeSet<usize>) -> i64 {
        combined(sources.iter().map(|&source| self.source(source)))
    }

    /// Those of all workers.
    pub fn readings(&self, source: usize) -> impl Iterator<Item = Reading> {
        self.reports.iter().map(move |report| report.readings.get(source).copied().unwrap_or_default())
    }

    pub fn snapshot_epoch(&self, source: usize) -> Option<Time> {
        self.snapshot_epochs.get(&source).copied()
    }

    /// When `source` had its last record, by the clock, if its time has started and it is silent on all workers.
    pub fn silent_since(&self, source: usize) -> Option<i64> {
        let since =
            self.readings(source).try_fold(i64::MIN, |since, reading| Some(since.max(reading.silent_since?)))?;
        (since > i64::MIN && self.source(source).latest > i64::MIN).then_some(since)
    }

    pub fn has_large_state(&self) -> bool {
        self.reports.iter().any(|report| report.has_large_state)
    }

    /// The sources that share a window with `source`, which is among them if it has any.
    pub fn sharing(&self, source: usize) -> impl Iterator<Item = usize> {
        self.history.keys().filter(move |sources| sources.contains(&source)).flatten().copied()
    }

    /// The latest event time that has moved the watermark of a partition of `sources`.
    pub fn latest(&self, sources: &BTreeSet<usize>) -> i64 {
        sources.iter().map(|&source| self.source(source).latest).max().unwrap_or(i64::MIN)
    }

    /// The highest watermark of any partition that shares a window with `source`.
    pub fn leader(&self, source: usize) -> i64 {
        self.sharing(source).map(|other| self.source(other).fastest).max().unwrap_or(i64::MIN)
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
        self.reports.iter().flat_map(|report| &report.statuses).all(|status| status.activity == Activity::Ended)
    }
}

/// The watermark of several sources. One that is active holds the others back, even between two of its files.
fn combined(statuses: impl Iterator<Item = WatermarkStatus>) -> i64 {
    let statuses = statuses.map(|status| WatermarkStatus {
        slowest: (status.activity == Activity::Active).then(|| status.watermark()),
        ..status
    });
    statuses.reduce(WatermarkStatus::and).unwrap_or_default().watermark()
}

#[cfg(test)]
mod tests {
    use super::{Activity::*, *};

    fn status(slowest: Option<i64>, fastest: i64, activity: Activity) -> WatermarkStatus {
        WatermarkStatus { slowest, fastest, latest: fastest, activity }
    }

    fn report(statuses: &[WatermarkStatus]) -> Report {
        Report { statuses: statuses.to_vec(), ..Report::default() }
    }

    fn watermark(by_worker: &[&[WatermarkStatus]]) -> i64 {
        let sources = (0..by_worker[0].len()).collect();
        let mut tracker = WatermarkTracker::new(by_worker.len(), by_worker[0].len());
        tracker.follow(&sources);
        let reports = by_worker.iter().enumerate().map(|(from, statuses)| Progress {
            from,
            to: 0,
            time: 0,
            report: report(statuses),
        });
        tracker.record(0, reports.collect());
        tracker.before(&sources, 1)
    }

    #[test]
    fn the_slowest_active_partition_sets_the_watermark() {
        let (slow, fast) = (status(Some(10), 20, Active), status(Some(50), 60, Active));
        let (idle, ended, between_files) = (status(None, 5, Idle), status(None, 7, Ended), status(None, 8, Active));
        assert_eq!(watermark(&[&[slow], &[fast]]), 10);
        assert_eq!(watermark(&[&[WatermarkStatus::default()], &[fast]]), i64::MIN);
        assert_eq!(watermark(&[&[idle], &[ended], &[between_files], &[fast]]), 50);
        assert_eq!(watermark(&[&[idle], &[ended]]), 7);
        assert_eq!(watermark(&[&[ended], &[ended]]), i64::MAX);
        assert_eq!(watermark(&[&[fast, between_files]]), 8);
        assert_eq!(watermark(&[&[fast, idle, ended]]), 50);
    }

    #[test]
    fn a_source_is_silent_since_the_last_record_of_any_worker_and_only_while_all_are() {
        let mut tracker = WatermarkTracker::new(2, 1);
        for (by_worker, latest, since) in
            [([Some(5), None], 1, None), ([Some(5), Some(9)], 1, Some(9)), ([Some(5), Some(9)], i64::MIN, None)]
        {
            let reports = by_worker.into_iter().enumerate().map(|(from, silent_since)| {
                let readings = vec![Reading { silent_since, ..Reading::default() }];
                Progress {
                    from,
                    to: 0,
                    time: 0,
                    report: Report { readings, ..report(&[status(None, latest, Active)]) },
                }
            });
            tracker.record(0, reports.collect());
            assert_eq!(tracker.silent_since(0), since);
        }
    }

    #[test]
    fn a_partition_that_wakes_up_behind_reopens_no_window() {
        let sources = BTreeSet::from([0]);
        let mut tracker = WatermarkTracker::new(1, 1);
        tracker.follow(&sources);
        for (time, slowest) in [(0, 30), (1, 10), (2, 40)] {
            tracker.record(
                time,
                vec![Progress { from: 0, to: 0, time, report: report(&[status(Some(slowest), 40, Active)]) }],
            );
        }
        assert_eq!([0, 1, 2, 3].map(|time| tracker.before(&sources, time)), [i64::MIN, 30, 30, 40]);
        tracker.forget(2);
        assert_eq!([2, 3].map(|time| tracker.before(&sources, time)), [30, 40]);
    }
}
