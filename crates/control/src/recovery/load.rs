//! The pass that says whether the job keeps up, and what limits it.

mod bottleneck;
mod pace;
mod rates;
#[cfg(test)]
mod tests;

use streamjob_api::{BottleneckCause, Load, Phase, WorkerLoad};

use self::pace::Pace;
use super::{draft::Draft, observed::Input};

pub fn run(input: &Input, draft: &mut Draft) {
    draft.status.load = None;
    let Some(revision) = draft.active().filter(|_| draft.status.phase == Phase::Running) else { return };
    let workers = draft.workers(input);
    let load_of = |index| workers.iter().find(|(it, _)| *it == index)?.1.live_report()?.load.as_ref();
    // Some of the workers would give too small a lag. Without all, the lag of the last checkpoint stands.
    let Some(loads) = (0..revision.spec.workers()).map(load_of).collect::<Option<Vec<_>>>() else { return };
    let has_outage = workers.iter().any(|(_, worker)| worker.hold().is_some());
    draft.status.lag = Pace::of(&loads).lag.or(draft.status.lag);
    draft.status.load = Some(describe(&loads, has_outage));
}

/// `loads` are those of all workers, by index.
fn describe(loads: &[&WorkerLoad], has_outage: bool) -> Load {
    let (pace, busy) = (Pace::of(loads), loads.iter().map(|load| load.busy).fold(0.0, f64::max));
    let found = bottleneck::find(loads).filter(|_| pace.is_behind() || pace.is_limited);
    // Waiting for a bucket or a database that is down looks like work.
    let found = found.filter(|found| !has_outage || found.bottleneck.cause == BottleneckCause::Blocked);
    let summary = match (pace.backlog(), &found) {
        (Some(backlog), Some(found)) => format!("{backlog}: {}", found.reason),
        (None, Some(found)) => format!("limited to {}: {}", pace.rate(), found.reason),
        (Some(backlog), None) if has_outage => format!("{backlog}: it waits for an outage to end"),
        (None, None) if has_outage => format!("reading {}: it waits for an outage to end", pace.rate()),
        (Some(backlog), None) => format!("{backlog}, although no source, step or sink is at its limit"),
        (None, None) if pace.rows == 0.0 => "no rows are coming in".into(),
        (None, None) => {
            let verb = if pace.knows_all_lag { "keeping up with" } else { "reading" };
            let who = if loads.len() > 1 { "the busiest worker" } else { "the worker" };
            format!("{verb} {}: {who} is busy {}% of the time", pace.rate(), bottleneck::percent(busy))
        }
    };
    Load {
        summary,
        // In an outage the ends of the partitions may be old, and a 0 would mislead.
        lag_seconds: pace.lag_seconds.map(|seconds| seconds as u64).filter(|seconds| *seconds > 0 || !has_outage),
        busy_percent: bottleneck::percent(busy),
        bottleneck: found.map(|found| found.bottleneck),
        operators: rates::of(loads),
    }
}
