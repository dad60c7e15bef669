//! The text of `status`. Each part is cut to size, so that the whole fits a screen. Pure.

use serde::Serialize;
use streamjob_api::{Duration, Phase, Status, Timestamp};
use streamjob_control::recovery::{RestartBudget, Revision};

use super::{checkpoints::retained, job::Job, worker::Worker};
use crate::cli::output::{moment, size, span, table};

const MAX_WORKERS: usize = 6;
const MAX_CHECKPOINTS: usize = 3;
const MAX_FAILURES: usize = 5;
const MAX_LOG_LINES: usize = 10;
/// Of a failure's summary in the timeline.
const MAX_SUMMARY_CHARS: usize = 80;

/// The restarts of a strategy that has a limit.
#[derive(Debug, PartialEq, Serialize)]
pub struct RestartsLeft {
    allowed: u32,
    left: u32,
}

pub fn budget(status: &Status, now: Timestamp) -> Option<RestartsLeft> {
    // A `status.internal` that this release cannot read would look like an unspent budget.
    Revision::applied(status)?;
    let (used, allowed) = RestartBudget::of(status).used(&status.restart_strategy?.strategy, now.as_millisecond())?;
    Some(RestartsLeft { allowed, left: allowed.saturating_sub(used) })
}

pub fn screen(job: &Job, workers: &Result<Vec<Worker>, String>, now: Timestamp) -> String {
    let workers = workers.as_ref().map_or_else(|error| format!("{error}\n"), |workers| pods(workers));
    let parts = [facts(job, now), workers, timeline(&job.status, now), first_cause(job).unwrap_or_default()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn facts(job: &Job, now: Timestamp) -> String {
    let status = &job.status;
    let health = match status.condition("Ready").filter(|_| job.is_observed()) {
        None => "Unknown".into(),
        Some(ready) if ready.status == "True" => "Ready".into(),
        Some(ready) if job.holds("Stalled") => format!("Stalled ({}), needs a person", ready.reason),
        Some(ready) => format!("Reconciling ({})", ready.reason),
    };
    let bounds = &job.spec["autoscaling"];
    let autoscaling = status.autoscaling.as_ref().filter(|_| bounds.is_object());
    let autoscaling =
        autoscaling.map(|it| format!("{} to {} workers; {}: {}", bounds["min"], bounds["max"], it.reason, it.message));
    let records = status.records.map(|it| format!("{} read, {} written, {} skipped", it.read, it.written, it.skipped));
    let unhealthy = status.condition("CheckpointHealthy").filter(|condition| condition.status == "False");
    let newest = status.last_checkpoint.map(|it| format!("{}, {} ago", it.id, span(it.time, now)));
    let checkpoint: Vec<_> =
        newest.into_iter().chain(unhealthy.map(|it| format!("{}: {}", it.reason, it.message))).collect();
    let left = match budget(status, now) {
        Some(RestartsLeft { allowed, left }) => format!("; the budget has {left} of {allowed} left"),
        None if Revision::applied(status).is_some() => "; the budget has no limit".into(),
        None => String::new(),
    };
    let next = status.next_restart_time.map(|time| format!("in {}, at {}", span(now, time), moment(time)));
    let notices: Vec<_> = status.notices().map(|it| format!("{}: {}", it.type_, it.message)).collect();
    let waited = status.load.as_ref().and_then(|load| load.lag_seconds).filter(|seconds| *seconds > 0);
    let oldest = waited.map(|seconds| format!(", the oldest for {}", Duration::from_secs(seconds))).unwrap_or_default();
    let facts = [
        ("Job", Some(format!("{}/{}", job.namespace, job.name))),
        ("Phase", Some(format!("{}, attempt {}", status.phase, status.attempt))),
        ("Health", Some(format!("{health}: {}", job.message()))),
        ("Workers", Some(format!("{} of {} running", status.workers, job.parallelism()))),
        ("Autoscaling", autoscaling),
        ("Records", records),
        ("Load", status.load.as_ref().map(|load| load.summary.clone())),
        ("Lag", status.lag.filter(|_| status.phase != Phase::Completed).map(|lag| format!("{lag} records{oldest}"))),
        ("WAL held", status.retained_wal_bytes.map(size)),
        ("Checkpoint", Some(if checkpoint.is_empty() { "none yet".into() } else { checkpoint.join("\n") })),
        ("Memory", status.condition("MemoryPressure").filter(|it| it.status == "True").map(|it| it.message.clone())),
        ("Warnings", (!notices.is_empty()).then(|| notices.join("\n"))),
        ("Strategy", status.restart_strategy.map(|strategy| strategy.to_string())),
        ("Restarts", Some(format!("{} so far{left}", status.restarts))),
        ("Next restart", next),
    ];
    table(facts.into_iter().filter_map(|(name, fact)| Some([name.into(), fact?])))
}

fn pods(workers: &[Worker]) -> String {
    if workers.is_empty() {
        return String::new();
    }
    let mut shown: Vec<_> = workers.iter().collect();
    shown.sort_by_key(|worker| (worker.state == "Terminating", worker.state == "Running"));
    shown.truncate(MAX_WORKERS);
    shown.sort_by_key(|worker| (worker.attempt, worker.index));
    let header = ["WORKER", "ATTEMPT", "POD", "NODE", "STATE"].map(String::from);
    let rows = shown.into_iter().cloned().map(|Worker { attempt, index, pod, node, state, .. }| {
        [index.to_string(), attempt.to_string(), pod, node.unwrap_or_else(|| "-".into()), state]
    });
    let more = workers.len().saturating_sub(MAX_WORKERS);
    let more = if more > 0 { format!("and {more} more, which -o json lists\n") } else { String::new() };
    table([header].into_iter().chain(rows)) + &more
}

fn timeline(status: &Status, now: Timestamp) -> String {
    let checkpoints = retained(status);
    let checkpoints = checkpoints.iter().rev().take(MAX_CHECKPOINTS);
    let mut events: Vec<_> = checkpoints
        .map(|it| (it.time, format!("checkpoint {}: {} in {}", it.id, size(it.bytes), it.duration)))
        .collect();
    let latest = status.failures.iter().skip(1).rev().take(MAX_FAILURES - 1).rev();
    events.extend(status.failures.first().into_iter().chain(latest).map(|failure| {
        let summary = failure.message.lines().next().unwrap_or_default();
        let mut short: String = summary.chars().take(MAX_SUMMARY_CHARS).collect();
        if short.len() < summary.len() {
            short += "...";
        }
        (failure.time, format!("attempt {} {}: {short}", failure.attempt, failure.reason))
    }));
    if events.is_empty() {
        return String::new();
    }
    events.sort_by_key(|(time, _)| *time);
    let rows = events.into_iter().map(|(time, event)| [moment(time), span(time, now), event]);
    table([["TIME", "AGO", "EVENT"].map(String::from)].into_iter().chain(rows))
}

fn first_cause(job: &Job) -> Option<String> {
    let failure = job.first_cause()?;
    let over = if job.has_checkpoint_after(failure) { ", before the last checkpoint" } else { "" };
    let mut lines = failure.message.lines();
    let heading = format!("First cause (attempt {}{over}): {}\n", failure.attempt, lines.next().unwrap_or_default());
    let tail: Vec<_> = lines.rev().take(MAX_LOG_LINES).map(|line| format!("  | {line}\n")).collect();
    Some(heading + &tail.into_iter().rev().collect::<String>())
}
