//! Holds back a worker's share of a source that runs far ahead in event time, since its rows would only wait in state.
//!
//! A share waits only for one whose watermark is lower and is moving. So the slowest never waits, and none waits for ever.

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use streamjob_sql::{Op, Plan, SourcePlan};

use crate::watermark::WatermarkTracker;

/// A job with less state on each worker is not worth slowing down.
pub const LARGE_STATE_BYTES: u64 = 4 << 20;
/// How many rows a share may read beyond the slowest. News of the others takes an epoch, and shares that keep pace must
/// not wait for it.
const LEAD_ROWS: usize = 64 << 10;
const ROWS_OF_A_MARK: usize = 1024;
/// A share whose watermark has stood still for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Alignment {
    /// By source: whether this one may wait for it.
    may_wait: Vec<bool>,
    window_period: i64,
    /// Its watermark at recent points, oldest first, each with the number of rows that came after it and before the next.
    marks: VecDeque<(i64, usize)>,
    rows: usize,
    /// Its highest watermark, and since when it has had that.
    highest: (i64, Instant),
}

fn is_paced(source: &SourcePlan) -> bool {
    source.spec.datagen.is_some() || source.spec.file.as_ref().is_some_and(|file| file.rows_per_second.is_some())
}

/// For each sink, the sources that its rows come from.
fn sources_of_sinks(plan: &Plan) -> Vec<BTreeSet<usize>> {
    let mut upstream: Vec<BTreeSet<usize>> = Vec::new();
    for node in &plan.nodes {
        upstream.push(match &node.op {
            Op::Source(source) => BTreeSet::from([*source]),
            op => op.inputs().iter().flat_map(|&input| &upstream[input]).copied().collect(),
        });
    }
    plan.sinks.iter().map(|(node, _)| upstream[*node].clone()).collect()
}

impl Alignment {
    /// `tracker` must know the plan's operators.
    pub fn new(plan: &Plan, source: usize, tracker: &WatermarkTracker) -> Self {
        let (sinks, sharing) = (sources_of_sinks(plan), BTreeSet::from_iter(tracker.sharing(source)));
        // A source with `rowsPerSecond` may take any time, which must not delay a sink that has nothing to do with it.
        let has_same_sinks = |other| sinks.iter().all(|sources| !sources.contains(&source) || sources.contains(&other));
        let may_wait = |(other, spec)| sharing.contains(&other) && (!is_paced(spec) || has_same_sinks(other));
        Self {
            may_wait: plan.sources.iter().enumerate().map(may_wait).collect(),
            window_period: plan.sources[source].window_period,
            marks: VecDeque::new(),
            rows: 0,
            highest: (i64::MIN, Instant::now()),
        }
    }

    /// Notes that `rows` were read, which left the share at `watermark`.
    pub fn note(&mut self, rows: usize, watermark: i64) {
        if watermark > self.highest.0 {
            self.highest = (watermark, Instant::now());
        }
        if let Some((_, after)) = self.marks.back_mut() {
            *after += rows;
            self.rows += rows;
        }
        if self.marks.back().is_none_or(|(_, after)| *after >= ROWS_OF_A_MARK) {
            self.marks.push_back((watermark, 0));
        }
        while let Some((_, after)) = self.marks.pop_front_if(|(_, after)| self.rows - *after >= LEAD_ROWS) {
            self.rows -= after;
        }
    }

    pub fn is_moving(&self) -> bool {
        self.highest.1.elapsed() < PATIENCE
    }

    /// Whether the share must wait. It is at `watermark`, and has had rows that were `disorder` behind that. Such rows
    /// are in time only while a slower source holds the windows open, so it stays that far ahead.
    pub fn is_ahead(&self, watermark: i64, disorder: i64, tracker: &WatermarkTracker) -> bool {
        let Some((earlier, _)) = self.marks.front().filter(|_| self.rows >= LEAD_ROWS) else { return false };
        let time = watermark.min(*earlier).saturating_sub(disorder).saturating_sub(self.window_period);
        let others = (0..self.may_wait.len()).filter(|&other| self.may_wait[other]);
        others.flat_map(|other| tracker.readings(other)).any(|other| other.busy_at.is_some_and(|slower| slower < time))
    }
}
