//! Finds the source, step or sink that has the least time to spare.

use streamjob_api::{Bottleneck, BottleneckCause, OperatorKind, OperatorLoad, WorkerLoad};

/// What takes less than this share of the time is no limit.
const TIGHT: f64 = 0.5;
/// A worker with this many times the mean has more than its share.
const SKEWED: f64 = 1.5;

pub struct Found {
    pub bottleneck: Bottleneck,
    /// ``sink `orders` is blocked 92% of the time``.
    pub reason: String,
}

impl Found {
    fn new(operator: &OperatorLoad, cause: BottleneckCause, reason: String) -> Self {
        Self { bottleneck: Bottleneck { kind: operator.kind, name: operator.name.clone(), cause }, reason }
    }
}

/// One worker holds up all the others, so the worst worker counts and not the mean.
pub fn find(loads: &[&WorkerLoad]) -> Option<Found> {
    let (worker, busiest) = loads.iter().enumerate().max_by(|a, b| a.1.busy.total_cmp(&b.1.busy))?;
    let sinks = loads.iter().flat_map(|load| &load.operators).filter(|it| it.kind == OperatorKind::Sink);
    let slowest = sinks.max_by(|a, b| a.blocked.total_cmp(&b.blocked));
    if let Some(sink) = slowest.filter(|sink| sink.blocked >= TIGHT && sink.blocked > busiest.busy) {
        let reason = format!("{} is blocked {}% of the time", named(sink), percent(sink.blocked));
        return Some(Found::new(sink, BottleneckCause::Blocked, reason));
    }
    let operator =
        busiest.operators.iter().max_by(|a, b| a.busy.total_cmp(&b.busy)).filter(|_| busiest.busy >= TIGHT)?;
    let (name, busy) = (named(operator), percent(operator.busy));
    if let Some(skew) = skew(loads, operator) {
        let reason = format!("{name} is busy {busy}% of the time on worker {worker}, which {skew}");
        return Some(Found::new(operator, BottleneckCause::Skewed, reason));
    }
    let reason = if operator.busy >= TIGHT {
        format!("{name} is busy {busy}% of the time")
    } else {
        // Steps share a thread, which may be full although none of them takes much of it.
        format!("worker {worker} is busy {}% of the time, most of all with {name} ({busy}%)", percent(busiest.busy))
    };
    Some(Found::new(operator, BottleneckCause::Busy, reason))
}

/// Why one worker's `operator` is much busier than those of the others, if it is and its rows explain that.
fn skew(loads: &[&WorkerLoad], operator: &OperatorLoad) -> Option<String> {
    let large_share = |of: fn(&OperatorLoad) -> f64| {
        let all = loads.iter().flat_map(|load| &load.operators);
        let total: f64 = all.filter(|it| it.kind == operator.kind && it.name == operator.name).map(of).sum();
        (total > 0.0 && of(operator) * loads.len() as f64 >= SKEWED * total).then(|| percent(of(operator) / total))
    };
    large_share(|it| it.busy)?;
    let of_input = large_share(|it| it.rows_in).map(|share| format!("has {share}% of its input"));
    of_input.or_else(|| Some(format!("owns the keys of {}% of its rows", large_share(|it| it.keyed_rows)?)))
}

fn named(operator: &OperatorLoad) -> String {
    format!("{} `{}`", operator.kind.word(), operator.name)
}

pub fn percent(share: f64) -> u32 {
    (share * 100.0).round() as u32
}
