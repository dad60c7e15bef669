//! How many workers the load that one look shows would take.
//!
//! A worker that is 50% busy reading 1,000 rows/s is taken to be 100% busy at 2,000. All sizes follow from that.

use std::collections::BTreeMap;

use streamjob_api::{Autoscaling, OperatorKind, OperatorLoad, WorkerLoad};

use super::partitions::Partitions;

/// How busy the busiest worker should be.
const TARGET: f64 = 0.7;
/// Workers are added above this. The gap to `TARGET` keeps a load near a boundary from moving the job up and down.
pub const OVERLOADED: f64 = 0.85;
/// How busy workers are planned to be while they clear a backlog. The rest makes up for the rescale's pause.
const CATCHING_UP: f64 = 0.9;
/// A backlog is more records than this, and more than `BACKLOG_SECONDS` of reading. Less is always on its way.
const BACKLOG_RECORDS: f64 = 100.0;
const BACKLOG_SECONDS: f64 = 10.0;
/// A worker's share of the rows explains its share of the work if it is at least this much of it.
const MATCHING: f64 = 0.8;
/// A source or a sink that waits for this share of the time counts as blocked.
pub const BLOCKED: f64 = 0.5;

/// The rows per second, and the records that wait, in some sources.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub read: f64,
    /// For a source that cannot tell, what is read from it.
    pub arriving: f64,
    pub lag: f64,
}

impl Flow {
    fn of<'a>(sources: impl Iterator<Item = &'a OperatorLoad>) -> Self {
        sources.fold(Self::default(), |sum, source| {
            // An update is one record, and two rows once it has left its source.
            let (read, lag) = (source.rows_in, source.lag.unwrap_or(0) as f64);
            // Arrivals count offsets, of which the markers of transactions take some. Without a lag, all is being read.
            let most = if lag <= BACKLOG_RECORDS.max(read) { read } else { f64::INFINITY };
            let arriving = source.arrivals.unwrap_or(read).min(most);
            Self { read: sum.read + read, arriving: sum.arriving + arriving, lag: sum.lag + lag }
        })
    }

    /// How many times as fast it must be read to keep up and to clear the lag in `seconds`. Unknown while nothing
    /// is read.
    fn speedup(self, seconds: f64) -> Option<f64> {
        (self.read > 0.0).then(|| (self.arriving + self.lag / seconds) / self.read)
    }
}

pub struct Demand<'a> {
    pub loads: &'a [&'a WorkerLoad],
    pub settings: &'a Autoscaling,
    pub flow: Flow,
    pub partitions: Partitions,
    /// The busy share of the busiest worker.
    pub busiest: f64,
    /// The sum of all workers' busy shares.
    pub work: f64,
}

impl<'a> Demand<'a> {
    pub fn new(loads: &'a [&'a WorkerLoad], settings: &'a Autoscaling) -> Self {
        Self {
            loads,
            settings,
            flow: Flow::of(loads.iter().flat_map(|load| sources(load))),
            partitions: partitions(loads),
            busiest: loads.iter().map(|load| load.busy).fold(0.0, f64::max),
            work: loads.iter().map(|load| load.busy).sum(),
        }
    }

    pub fn workers(&self) -> u32 {
        self.loads.len() as u32
    }

    /// The rows per second at which the busiest worker would have no time left.
    pub fn capacity(&self) -> f64 {
        if self.busiest > 0.0 { self.flow.read / self.busiest } else { 0.0 }
    }

    /// Whether the input would overload a worker, or the backlog would not be cleared in time.
    pub fn needs_more(&self) -> bool {
        self.busiest_to_clear(f64::INFINITY) > OVERLOADED || self.busiest_to_clear(self.catch_up_seconds()) > 1.0
    }

    /// Whether input waits. A source that cannot tell its lag shows that by being held back.
    pub fn is_behind(&self) -> bool {
        self.flow.lag > BACKLOG_RECORDS.max(self.flow.read * BACKLOG_SECONDS) || self.is_held_back()
    }

    /// Whether input waits, and is not known to get less.
    pub fn is_falling_behind(&self) -> bool {
        self.is_behind() && self.flow.arriving > self.flow.read || self.is_held_back()
    }

    fn is_held_back(&self) -> bool {
        let mut all = self.loads.iter().flat_map(|load| sources(load));
        all.any(|source| source.lag.is_none() && source.blocked >= BLOCKED)
    }

    /// Whether this worker's share of the work comes from several partitions that it reads, which more workers split.
    pub fn has_busy_partitions(&self, load: &WorkerLoad) -> bool {
        let has_several = sources(load).any(|source| source.partitions.is_some_and(|count| count > 1));
        has_several && Flow::of(sources(load)).read * self.work >= MATCHING * load.busy * self.flow.read
    }

    /// The number to go up to. It is the present number if no higher one is both allowed and of use.
    pub fn more(&self) -> u32 {
        let needed =
            (self.work_to_clear(f64::INFINITY) / TARGET).max(self.work_to_clear(self.catch_up_seconds()) / CATCHING_UP);
        let higher = || self.partitions.even(self.workers() + 1..=self.settings.max);
        let enough = higher().find(|&workers| self.partitions.worth(workers) >= needed);
        enough.or_else(|| higher().next_back()).unwrap_or(self.workers())
    }

    /// The fewest workers that would be enough, if that is fewer than there are.
    pub fn fewer(&self) -> Option<u32> {
        // At a trickle, a few records make the ratio of two rates anything at all.
        let speedup = self.flow.speedup(self.catch_up_seconds()).unwrap_or(1.0).clamp(1.0, 2.0);
        // What the busiest worker does beyond its share, as for a hot key, stays with one worker.
        let excess = (self.busiest - self.work / self.partitions.worth(self.workers())).max(0.0);
        let min = self.settings.min;
        let lower = [min].into_iter().chain(self.partitions.even(min..=self.workers()));
        lower
            .filter(|&workers| workers < self.workers())
            .find(|&workers| (excess + self.work / self.partitions.worth(workers)) * speedup <= TARGET)
    }

    /// The figures, as part of a sentence.
    pub fn describe(&self) -> String {
        let Flow { read, arriving, lag } = self.flow;
        let busy = format!("the busiest worker is {} busy", percent(self.busiest));
        if self.loads.iter().flat_map(|load| sources(load)).any(|source| source.lag.is_some()) {
            format!("{arriving:.0} rows/s arrive, {read:.0} are read, {lag:.0} wait, and {busy}")
        } else {
            format!("{read:.0} rows/s are read, and {busy}")
        }
    }

    fn catch_up_seconds(&self) -> f64 {
        self.settings.catch_up_time().std().as_secs_f64()
    }

    /// How busy the busiest worker would have to be, to keep up and to clear the lag in `seconds`.
    fn busiest_to_clear(&self, seconds: f64) -> f64 {
        let overall = self.flow.speedup(seconds).unwrap_or(1.0);
        // The last worker to clear its backlog is fully busy, and only its own rates show that this will pass. They
        // count only in its favour, since after an exchange its work does not come from its own partitions.
        let needed = |load: &&WorkerLoad| {
            load.busy * Flow::of(sources(load)).speedup(seconds).map_or(overall, |own| own.min(overall))
        };
        self.loads.iter().map(needed).fold(0.0, f64::max)
    }

    /// How many fully busy workers that would take.
    fn work_to_clear(&self, seconds: f64) -> f64 {
        let if_even = self.work * self.flow.speedup(seconds).unwrap_or(1.0);
        if_even.max(self.busiest_to_clear(seconds) * self.partitions.worth(self.workers()))
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn sources(load: &WorkerLoad) -> impl Iterator<Item = &OperatorLoad> {
    load.operators.iter().filter(|operator| operator.kind == OperatorKind::Source)
}

/// Those of the source that has the most, unless a source that any number of workers can share is being read.
fn partitions(loads: &[&WorkerLoad]) -> Partitions {
    let mut by_source = BTreeMap::<&str, (u32, f64)>::new();
    for source in loads.iter().flat_map(|load| sources(load)) {
        let (count, read) = by_source.entry(&source.name).or_default();
        *count = count.saturating_add(source.partitions.unwrap_or(0));
        *read += source.rows_out;
    }
    let unlimited = by_source.values().any(|&(count, read)| count == 0 && read > 0.0);
    let count = by_source.values().map(|(count, _)| *count).max().filter(|_| !unlimited).unwrap_or(0);
    Partitions { count, is_limit: count > 0 && !is_mostly_keyed(loads) }
}

/// Whether most time goes to steps that get their rows by key, which all workers share whoever reads them, or to the
/// steps after those.
fn is_mostly_keyed(loads: &[&WorkerLoad]) -> bool {
    let (mut keyed, mut all) = (0.0, 0.0);
    for load in loads {
        let mut is_after_exchange = false;
        for it in &load.operators {
            // A step that aggregates before its exchange does its work where the rows are read.
            if it.keyed_rows > it.rows_in / 2.0 || is_after_exchange && it.kind == OperatorKind::Step {
                keyed += it.busy;
            }
            is_after_exchange |= it.keyed_rows > 0.0;
            all += it.busy;
        }
    }
    keyed > all / 2.0
}
