//! The meters at one moment, and the load between two such moments.

use std::time::{Duration, Instant};

use streamjob_api::{Extent, OperatorKind, OperatorLoad, WorkerLoad};
use streamjob_connectors::{Lag, Times};

use super::meter::{Meter, Meters};

const WINDOW: usize = 5;

pub struct Sample {
    at: Instant,
    thread: Duration,
    /// In the order of [`Meters::all`].
    readings: Vec<Reading>,
}

#[derive(Default)]
struct Reading {
    kind: OperatorKind,
    name: String,
    rows_in: u64,
    rows_out: u64,
    keyed_rows: u64,
    /// The busy time of its operators.
    operators: Duration,
    /// A source's reader, or a sink's writer. A step is only ever blocked here.
    task: Times,
    lag: Option<Lag>,
    partitions: Option<u32>,
    extent: Option<Extent>,
}

impl Reading {
    fn take(meter: &Meter, backpressure: Times) -> Self {
        let reader = meter.reader.get();
        Self {
            kind: meter.kind,
            name: meter.name.clone(),
            rows_in: meter.rows_in.get(),
            rows_out: meter.rows_out.get(),
            keyed_rows: meter.keyed_rows.get(),
            operators: meter.operators.read().busy,
            task: match meter.kind {
                OperatorKind::Source => reader.map(|reader| reader.stopwatch.read()).unwrap_or_default(),
                OperatorKind::Step => backpressure,
                OperatorKind::Sink => meter.writer.read(),
            },
            lag: reader.and_then(|reader| Some(reader.lag.as_ref()?.lag())),
            partitions: *meter.partitions.lock(),
            extent: *meter.extent.lock(),
        }
    }

    fn since(&self, before: &Self, seconds: f64) -> OperatorLoad {
        let rate = |now: u64, before: u64| (now - before) as f64 / seconds;
        // The operators and the task run side by side, so the busier one is the limit.
        let busy =
            share(self.operators, before.operators, seconds).max(share(self.task.busy, before.task.busy, seconds));
        OperatorLoad {
            kind: self.kind,
            name: self.name.clone(),
            rows_in: rate(self.rows_in, before.rows_in),
            rows_out: rate(self.rows_out, before.rows_out),
            keyed_rows: rate(self.keyed_rows, before.keyed_rows),
            busy,
            blocked: share(self.task.blocked, before.task.blocked, seconds).min(1.0 - busy),
            lag: self.lag.map(|lag| lag.records),
            lag_seconds: self.lag.map(|lag| lag.seconds),
            arrivals: self.lag.and_then(|lag| lag.arrivals),
            lag_growth: self.lag.and_then(|lag| lag.growth),
            partitions: self.partitions,
            extent: self.extent,
        }
    }
}

fn share(now: Duration, before: Duration, seconds: f64) -> f64 {
    (now.saturating_sub(before).as_secs_f64() / seconds).min(1.0)
}

impl Sample {
    pub fn take(meters: &Meters) -> Self {
        let backpressure = meters.backpressure.read();
        let readings = meters.all().map(|meter| Reading::take(meter, backpressure)).collect();
        Self { at: Instant::now(), thread: meters.thread.read().busy, readings }
    }

    pub fn has_read_since(&self, before: &Self) -> bool {
        let mut pairs = self.readings.iter().zip(&before.readings);
        pairs.any(|(now, before)| now.kind == OperatorKind::Source && now.rows_in > before.rows_in)
    }

    pub fn since(&self, before: &Self) -> WorkerLoad {
        let seconds = (self.at - before.at).as_secs_f64().max(f64::EPSILON);
        let pairs = self.readings.iter().zip(&before.readings);
        let operators: Vec<_> = pairs.map(|(now, before)| now.since(before, seconds)).collect();
        // All operators share the thread, so it may be the limit although none of them is.
        let busy = operators.iter().map(|it| it.busy).fold(share(self.thread, before.thread, seconds), f64::max);
        WorkerLoad { seconds, busy, operators }
    }
}

/// The load over the last [`WINDOW`] intervals of `samples`, which are in order.
pub fn recent_load(samples: &[Sample]) -> Option<WorkerLoad> {
    let (last, start) = (samples.last()?, samples.len().saturating_sub(WINDOW + 1));
    let mut load = last.since(&samples[start]);
    // A slow job takes a chunk of thousands of rows only now and then. Its rates must cover several, or they would
    // jump between nothing and too much.
    if load.operators.iter().any(|it| it.kind == OperatorKind::Source && it.blocked > 0.5) {
        let mut reads = (1..samples.len()).rev().filter(|&index| samples[index].has_read_since(&samples[index - 1]));
        let longer = last.since(&samples[reads.nth(WINDOW - 1).unwrap_or(0).min(start)]);
        for (it, longer) in load.operators.iter_mut().zip(longer.operators) {
            (it.rows_in, it.rows_out, it.keyed_rows) = (longer.rows_in, longer.rows_out, longer.keyed_rows);
        }
    }
    Some(load)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The load after 10 s, in which the thread, one sink's operators and its writer had these seconds.
    fn load(thread: u64, operators: u64, [busy, blocked]: [u64; 2]) -> (f64, f64, f64) {
        let before = Sample { at: Instant::now(), thread: Duration::ZERO, readings: vec![Reading::default()] };
        let [thread, operators, busy, blocked] = [thread, operators, busy, blocked].map(Duration::from_secs);
        let readings = vec![Reading { operators, task: Times { busy, blocked }, ..Reading::default() }];
        let load = Sample { at: before.at + Duration::from_secs(10), thread, readings }.since(&before);
        (load.busy, load.operators[0].busy, load.operators[0].blocked)
    }

    #[test]
    fn a_worker_is_as_busy_as_its_tightest_part_and_waiting_for_a_destination_is_not_busy() {
        assert_eq!(load(8, 3, [2, 0]), (0.8, 0.3, 0.0));
        assert_eq!(load(3, 1, [7, 1]), (0.7, 0.7, 0.1));
        assert_eq!(load(1, 0, [1, 9]), (0.1, 0.1, 0.9));
        assert_eq!(load(1, 5, [0, 10]), (0.5, 0.5, 0.5));
    }

    #[test]
    fn a_source_that_is_held_back_has_a_rate_between_two_chunks_and_an_idle_one_has_none() {
        let start = Instant::now();
        // A chunk every 8 s, and the last one 6 s ago.
        let rate = |is_blocked: bool| {
            let sample = |second: u64| {
                let task = Times { blocked: Duration::from_secs(second * u64::from(is_blocked)), ..Times::default() };
                let readings = vec![Reading { rows_in: second / 8 * 8000, task, ..Reading::default() }];
                Sample { at: start + Duration::from_secs(second), thread: Duration::ZERO, readings }
            };
            recent_load(&Vec::from_iter((0..=54).map(sample))).unwrap().operators[0].rows_in.round()
        };
        assert_eq!((rate(true), rate(false)), (842.0, 0.0));
    }
}
