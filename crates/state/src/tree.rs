//! A table's runs, and the flushes and compactions that are making new ones.
//!
//! Work runs in the background, and takes effect only when it is installed here. Until then a compaction's inputs
//! stay among the runs, so every checkpoint meanwhile names them.

use std::{
    collections::VecDeque,
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use futures::{
    FutureExt,
    future::{Shared, select_all},
};
use streamjob_api::Failure;

use crate::{
    compaction,
    key::Position,
    merge::Chunks,
    records::Records,
    run::{Run, RunWriter},
    saved::SavedTable,
    storage::Storage,
    task::Task,
};

/// A second compaction takes the runs that pile up during a long one.
const COMPACTIONS: usize = 2;
/// Beyond this many runs, writes wait for compaction.
const MOST_RUNS: usize = 40;

#[derive(Clone)]
struct Flush {
    run: Shared<Task<Run>>,
    /// It holds the whole table.
    replaces_all: bool,
}

pub struct Compaction {
    /// The ids of its runs.
    inputs: RangeInclusive<u64>,
    output: Task<Run>,
    _counted: Arc<()>,
}

pub struct Tree {
    storage: Arc<Storage>,
    shards: Range<usize>,
    /// Oldest first, each with an id. Ids grow, and a compaction's output takes that of its newest input.
    runs: Vec<(u64, Run)>,
    /// The size of `runs` in files, and their entries.
    pub size: (u64, u64),
    next_id: u64,
    flushes: VecDeque<Flush>,
    pub compactions: Vec<Compaction>,
    /// Entries before this time are gone.
    pub dropped_before: i64,
}

impl Tree {
    pub fn new(storage: Arc<Storage>, shards: Range<usize>, runs: Vec<Run>) -> Self {
        let (next_id, runs, (flushes, compactions)) =
            (runs.len() as u64, (0..).zip(runs).collect(), Default::default());
        let mut tree =
            Self { storage, shards, runs, size: (0, 0), next_id, flushes, compactions, dropped_before: i64::MIN };
        tree.drop_before(i64::MIN);
        tree
    }

    /// Oldest first. Flushes that are under way are not among them.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().map(|(_, run)| run)
    }

    pub fn scan(&self, range: RangeInclusive<Position>) -> Vec<Chunks> {
        self.runs().map(|run| run.scan(range.clone())).collect()
    }

    pub fn is_flushing(&self) -> bool {
        !self.flushes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && !self.is_flushing()
    }

    /// Starts to write `records` as the newest run.
    pub fn flush(&mut self, records: Records, replaces_all: bool) {
        let (storage, shards) = (self.storage.clone(), self.shards.clone());
        let run = Task::spawn(&self.storage.runtime, move |_| RunWriter::write_all(storage, shards, records));
        self.flushes.push_back(Flush { run: run.shared(), replaces_all });
    }

    pub async fn finish_flushes(&mut self) -> Result<(), Failure> {
        while let Some(flush) = self.flushes.front() {
            let run = flush.run.clone().await?;
            self.install_flush(run);
        }
        Ok(())
    }

    /// Installs what the background has finished.
    pub fn install(&mut self) -> Result<(), Failure> {
        while let Some(run) = self.flushes.front().and_then(|flush| flush.run.clone().now_or_never()) {
            self.install_flush(run?);
        }
        while let Some((number, run)) =
            self.compactions.iter_mut().enumerate().find_map(|(number, it)| Some((number, it.output.take_result()?)))
        {
            self.install_compaction(number, run)?;
        }
        Ok(())
    }

    fn install_flush(&mut self, run: Run) {
        if self.flushes.pop_front().is_some_and(|flush| flush.replaces_all) {
            self.runs.clear();
        }
        self.runs.push((self.next_id, run));
        self.next_id += 1;
        self.drop_before(self.dropped_before);
    }

    fn install_compaction(&mut self, number: usize, run: Result<Run, Failure>) -> Result<(), Failure> {
        let Compaction { inputs, .. } = self.compactions.remove(number);
        let [start, end] =
            [*inputs.start(), inputs.end() + 1].map(|id| self.runs.partition_point(|(other, _)| *other < id));
        self.runs.splice(start..end, [(*inputs.end(), run?)]);
        self.drop_before(self.dropped_before);
        Ok(())
    }

    /// Leaves out the entries before `time`, now and in all that is still being written.
    pub fn drop_before(&mut self, time: i64) {
        self.dropped_before = time;
        self.runs.iter_mut().for_each(|(_, run)| run.drop_before(time));
        self.runs.retain(|(_, run)| !run.0.is_empty());
        self.size = (self.runs().map(Run::bytes).sum(), self.runs().map(Run::entries).sum());
        self.compactions.retain(|compaction| self.runs.iter().any(|(id, _)| compaction.inputs.contains(id)));
    }

    /// Starts a compaction, if one is due. For the arguments, see [`compaction::merge`] and [`compaction::choose`].
    pub fn compact(&mut self, deadline: u64, overdue: u64, has_garbage: bool) {
        // Inputs that are on their way to the disk would be downloaded twice, and each compaction takes memory.
        let is_busy = self.storage.is_prefetching() || Arc::strong_count(&self.storage.compactions) > COMPACTIONS;
        let should_wait = is_busy && self.runs.len() < MOST_RUNS / 2;
        if should_wait || self.compactions.len() >= COMPACTIONS {
            return;
        }
        let busy_until = self.compactions.iter().map(|compaction| *compaction.inputs.end()).max();
        let free = &self.runs[self.runs.partition_point(|(id, _)| Some(*id) <= busy_until)..];
        let candidates: Vec<_> = free.iter().map(|(_, run)| run).collect();
        let Some(first) = compaction::choose(&candidates, busy_until.is_none(), overdue, has_garbage) else { return };
        let (inputs, from_oldest) = (free[first].0..=free[free.len() - 1].0, busy_until.is_none() && first == 0);
        let runs: Vec<_> = candidates[first..].iter().copied().cloned().collect();
        let expected = runs.iter().map(Run::bytes).sum::<u64>() as usize;
        let writer = RunWriter::new(self.storage.clone(), self.shards.clone(), !from_oldest, expected);
        let merge = move |cancelled| compaction::merge(runs, writer, from_oldest, deadline, &cancelled);
        self.compactions.push(Compaction {
            inputs,
            output: Task::spawn(&self.storage.runtime, merge),
            _counted: self.storage.compactions.clone(),
        });
    }

    /// Waits for a compaction if there are too many runs.
    pub async fn keep_up(&mut self) -> Result<(), Failure> {
        if self.runs.len() > MOST_RUNS && !self.compactions.is_empty() {
            let (run, number, _) =
                select_all(self.compactions.iter_mut().map(|compaction| &mut compaction.output)).await;
            self.install_compaction(number, run)?;
        }
        Ok(())
    }

    /// `saved` has all but the runs.
    pub fn snapshot(&self, saved: SavedTable) -> Snapshot {
        let (runs, flushes) = (self.runs().cloned().collect(), self.flushes.clone());
        Snapshot { saved, runs, flushes, dropped_before: self.dropped_before }
    }
}

/// A table at one moment. None of its files is released before this is dropped.
pub struct Snapshot {
    saved: SavedTable,
    runs: Vec<Run>,
    flushes: VecDeque<Flush>,
    dropped_before: i64,
}

impl Snapshot {
    /// Waits until the store has all of its files. The table is in use meanwhile.
    pub async fn upload(&mut self) -> Result<SavedTable, Failure> {
        while let Some(Flush { run, replaces_all }) = self.flushes.pop_front() {
            if replaces_all {
                self.runs.clear();
            }
            self.runs.push(run.await?);
        }
        self.runs.iter_mut().for_each(|run| run.drop_before(self.dropped_before));
        let runs = self.runs.iter().filter(|run| !run.0.is_empty()).map(|run| run.saved().cloned().collect());
        Ok(SavedTable { runs: runs.collect(), ..self.saved.clone() })
    }
}
