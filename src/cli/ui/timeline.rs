//! What happened to a job: the failures in its status, and its events for as long as they are kept.

use serde::Serialize;
use streamjob_api::{FailureRecord, Reason, Timestamp};

use super::{backend::Event, error::ApiError};
use crate::cli::kubectl::Job;

/// The event that answers a failure follows it within this time. A later one belongs to another failure.
const ANSWER_SECONDS: i64 = 300;
const MAX_ENTRIES: usize = 200;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Attempt,
    Failure,
    Rescale,
    Edit,
    #[default]
    Other,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    time: Timestamp,
    kind: Kind,
    reason: String,
    message: String,
    attempt: Option<u32>,
    worker: Option<u32>,
    log: Option<String>,
    is_first_cause: bool,
}

#[derive(Serialize)]
pub struct Timeline {
    /// Newest first.
    entries: Vec<Entry>,
    note: Option<String>,
}

impl Timeline {
    pub fn of(job: &Job, events: Result<Vec<Event>, ApiError>) -> Self {
        let note = events.as_ref().err().map(|error| format!("Only failures are shown: {}", error.message));
        let mut events = events.unwrap_or_default();
        events.sort_by_key(|event| event.time);
        let first_cause = job.status.failures.iter().position(|it| Some(it) == job.first_cause());
        // Newest first, so that a failure whose event has expired does not take that of the next.
        let failures = job.status.failures.iter().enumerate().rev().map(|(index, failure)| {
            let answer = events.iter().position(|event| answers(event, failure)).map(|found| events.remove(found));
            Entry { is_first_cause: Some(index) == first_cause, ..Entry::of_failure(failure, answer) }
        });
        let mut entries: Vec<_> = failures.collect();
        entries.extend(job.created.map(Entry::of_creation));
        entries.reverse();
        entries.extend(events.into_iter().rev().take(MAX_ENTRIES).rev().map(Entry::of_event));
        entries.sort_by_key(|entry| entry.time);
        entries.reverse();
        Self { entries, note }
    }
}

/// Such an event repeats the failure's summary, and goes on to say what is done about it.
fn answers(event: &Event, failure: &FailureRecord) -> bool {
    let (summary, _) = split_log(&failure.message);
    let is_soon_after = (0..ANSWER_SECONDS).contains(&(event.time.as_second() - failure.time.as_second()));
    let has_its_reason = event.reason == failure.reason.to_string() || event.reason == "TasksRestarted";
    is_soon_after && has_its_reason && event.message.starts_with(summary.trim_end_matches('.'))
}

/// A message has the end of a log below its first line.
fn split_log(message: &str) -> (String, Option<String>) {
    message.split_once('\n').map_or((message.into(), None), |(summary, log)| (summary.into(), Some(log.into())))
}

impl Entry {
    fn of_creation(time: Timestamp) -> Self {
        Self { time, reason: "Created".into(), message: "the job was created".into(), ..Self::default() }
    }

    fn of_failure(failure: &FailureRecord, answer: Option<Event>) -> Self {
        let (summary, log) = split_log(&failure.message);
        Self {
            time: failure.time,
            kind: Kind::Failure,
            reason: failure.reason.to_string(),
            message: answer.map_or(summary, |event| split_log(&event.message).0),
            attempt: Some(failure.attempt),
            worker: failure.worker,
            log,
            is_first_cause: false,
        }
    }

    fn of_event(Event { time, reason, message }: Event) -> Self {
        let kind = match reason.as_str() {
            "Starting" | "Running" | "Resumed" | "RestartRequested" | "Suspended" | "Completed" => Kind::Attempt,
            "RestartsExhausted" | "NoRestartStrategy" => Kind::Attempt,
            "Rescaled" | "ScalingUp" | "ScalingDown" | "RescaleRolledBack" => Kind::Rescale,
            "Edited" | "EditRefused" | "RolledBack" => Kind::Edit,
            "TasksRestarted" => Kind::Failure,
            other if serde_json::from_value::<Reason>(other.into()).is_ok() => Kind::Failure,
            _ => Kind::Other,
        };
        let (message, log) = split_log(&message);
        let begins_attempt = ["Starting", "Running", "Resumed", "RestartRequested", "Rescaled", "Edited"];
        let after = message.split_once("attempt ").filter(|_| begins_attempt.contains(&reason.as_str()));
        let attempt = after.and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        Self { time, kind, reason, message, attempt, log, ..Self::default() }
    }
}
