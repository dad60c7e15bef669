//! Counts that are checkpointed with the state.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use streamjob_api::Records;
use streamjob_batch::Batch;
use streamjob_connectors::BadRecord;
use streamjob_worker::clock::now;

use super::{Policy, RecentSkips, Stage, describe};

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub records: Records,
    pub recent: RecentSkips,
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, next| {
            sum.records = [sum.records, next.records].into_iter().sum();
            sum.recent.merge(next.recent);
            sum
        })
    }
}

/// The rows that have reached a step's windows in this attempt, and how many of them were late.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrivals {
    pub rows: u64,
    pub late: u64,
}

/// The counts of a worker's dataflow, or of one of its sinks. They are apart, since each passes a barrier by itself.
pub struct Counters {
    pub policy: Arc<Policy>,
    counts: Mutex<Counts>,
    /// By step.
    arrivals: Mutex<BTreeMap<String, Arrivals>>,
}

impl Counters {
    pub fn new(policy: Arc<Policy>, counts: Counts) -> Self {
        Self { policy, counts: Mutex::new(counts), arrivals: Mutex::default() }
    }

    fn with<T>(&self, change: impl FnOnce(&mut Counts) -> T) -> T {
        change(&mut self.counts.lock())
    }

    pub fn counts(&self) -> Counts {
        self.with(|counts| counts.clone())
    }

    pub fn count(&self, change: impl FnOnce(&mut Records)) {
        self.with(|counts| change(&mut counts.records));
    }

    pub fn retried(&self, records: u64) {
        self.policy.metrics.retries.inc_by(records);
        self.count(|counts| counts.retries += records);
    }

    pub fn arrived(&self, step: &str, rows: usize, late: usize) {
        let mut arrivals = self.arrivals.lock();
        let total = arrivals.entry(step.into()).or_default();
        total.rows += rows as u64;
        total.late += late as u64;
    }

    pub fn arrivals(&self) -> BTreeMap<String, Arrivals> {
        self.arrivals.lock().clone()
    }

    /// Counts the rows of `batch` at the indices `rows`.
    pub fn late(&self, step: &str, batch: &Batch, rows: &[usize]) {
        self.policy.metrics.late.inc_by(rows.len() as u64);
        self.policy.late_log.add(rows, |&row| {
            let position = batch.position(row);
            format!(
                "{position} is late for step `{step}`: its window had closed. To wait longer, raise eventTime.lateness."
            )
        });
        self.count(|counts| counts.late += rows.len() as u64);
    }

    pub fn skipped(&self, stage: Stage, bad: &[BadRecord]) {
        if bad.is_empty() {
            return;
        }
        let count = bad.len() as u64;
        self.policy.metrics.skips(stage.name()).inc_by(count);
        self.policy.skipped_log.add(bad, |record| format!("skipped {}", describe(record)));
        self.with(|Counts { records, recent }| {
            records.skipped += count;
            *match stage {
                Stage::Reading => &mut records.skipped_reading,
                Stage::Writing => &mut records.skipped_writing,
                _ => &mut records.skipped_processing,
            } += count;
            self.policy.spec.skip_window.inspect(|window| recent.add(count, now(), *window));
        });
    }
}
