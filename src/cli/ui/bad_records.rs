//! The records that a job skipped or found late, from its workers' logs, and those that failed it.

use serde::{Deserialize, Serialize};
use streamjob_api::{Reason, Timestamp};

use super::backend::LogLine;
use crate::cli::kubectl::Job;

pub const MAX_RECORDS: usize = 100;

#[derive(Serialize)]
pub struct BadRecord {
    time: Option<Timestamp>,
    worker: Option<u32>,
    text: String,
}

/// Newest first.
pub fn latest(job: &Job, lines: Vec<LogLine>) -> Vec<BadRecord> {
    let logged = lines.into_iter().filter_map(|LogLine { time, worker, text, .. }| {
        let text = if time.is_some() { parse(&text)? } else { format!("this list may be incomplete: {text}") };
        Some(BadRecord { time, worker, text })
    });
    let fatal =
        job.status.failures.iter().filter(|it| matches!(it.reason, Reason::BadRecord | Reason::SkipLimitExceeded));
    let fatal = fatal.map(|failure| {
        let summary = failure.message.lines().next().unwrap_or_default();
        let text = format!("failed attempt {}: {summary}", failure.attempt);
        BadRecord { time: Some(failure.time), worker: failure.worker, text }
    });
    let mut records: Vec<_> = logged.chain(fatal).collect();
    records.sort_by_key(|record| record.time.unwrap_or(Timestamp::MAX));
    records.into_iter().rev().take(MAX_RECORDS).collect()
}

/// The message of a worker's log line, in either format, if it tells of a bad record. The rows of a `stdout` sink
/// are in the same log, and may hold any words.
pub fn parse(line: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Json {
        level: String,
        message: String,
        target: String,
    }

    if !line.contains("WARN") {
        return None;
    }
    let message = if line.starts_with('{') {
        let json = serde_json::from_str::<Json>(line).ok();
        json.filter(|it| it.level == "WARN" && it.target.starts_with("streamjob"))?.message
    } else {
        line.split_once("  WARN ").filter(|(time, _)| time.parse::<Timestamp>().is_ok())?.1.into()
    };
    (message.starts_with("skipped ") || message.contains(" is late for step `")).then_some(message)
}
