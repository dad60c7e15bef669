//! Which of an attempt's workers ended it, and how. One worker's failure ends the others too, and their exits are
//! seen in any order, so the possible causes are ranked.

use streamjob_api::{Duration, FailureRecord, Hold, Reason, Timestamp, protocol::Ending};

use super::{Exit, Process, Role, Worker};

/// The most of a log's end, and of a worker's own message, that status holds.
const TAIL_BYTES: usize = 1500;

/// How well something explains the end of an attempt, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// No restart may follow.
    Fatal,
    Disruption,
    OutOfMemory,
    Deletion,
    Report,
    Crash,
    /// Another worker lost this one.
    LostByPeer,
    /// It stopped along with another worker, which has not said so.
    StoppedWithPeer,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cause {
    pub rank: Rank,
    pub worker: u32,
    pub reason: Reason,
    /// One sentence, which starts with the worker.
    pub summary: String,
    pub log_tail: String,
    pub exit_code: Option<i32>,
    pub note: Option<serde_json::Value>,
}

impl Cause {
    pub fn new(rank: Rank, worker: u32, reason: Reason, what: &str) -> Self {
        let summary = format!("worker {worker} {}", &what[..what.floor_char_boundary(TAIL_BYTES)]);
        Self { rank, worker, reason, summary, log_tail: String::new(), exit_code: None, note: None }
    }

    pub fn disrupted(worker: u32, why: &str) -> Self {
        Self::new(Rank::Disruption, worker, Reason::Disrupted, &format!("was disrupted ({why})"))
    }

    pub fn deleted(worker: u32) -> Self {
        Self::new(Rank::Deletion, worker, Reason::PodDeleted, "was deleted")
    }

    /// `summary`, and the end of the log on the lines below it.
    pub fn with_log(&self, summary: &str) -> String {
        format!("{summary}\n{}", self.log_tail).trim_end().into()
    }

    pub fn record(&self, attempt: u32, time: Timestamp) -> FailureRecord {
        let message = self.with_log(&self.summary);
        FailureRecord {
            attempt,
            time,
            worker: Some(self.worker),
            reason: self.reason,
            message,
            exit_code: self.exit_code,
        }
    }

    /// What one worker shows, if it shows that the attempt is over. With `completes_by_exiting`, exit code 0
    /// without a report is no failure.
    pub fn of(
        index: u32,
        worker: &Worker,
        completes_by_exiting: bool,
        unclaimed_limit: Duration,
        now: Timestamp,
    ) -> Option<Self> {
        let cause = |rank, reason, what: &str| Self::new(rank, index, reason, what);
        let leaving = worker.deleting || worker.gone;
        let over = leaving || worker.has_stopped() || worker.ending().is_some();
        let out_of_memory = worker.exit().and_then(|exit| exit.out_of_memory.as_ref());
        let mut found = match (worker.ending(), &worker.disruption, out_of_memory) {
            (Some(Ending::Failed(failure)), ..) if failure.reason.is_fatal() => {
                cause(Rank::Fatal, failure.reason, &format!("failed: {}", failure.message))
            }
            (Some(Ending::GaveUp { message }), ..) => {
                cause(Rank::Fatal, Reason::Crashed, &format!("failed: {message}"))
            }
            (_, Some(why), _) if over => Self::disrupted(index, why),
            (.., Some(limit)) => cause(Rank::OutOfMemory, Reason::OOMKilled, &format!("was OOMKilled ({limit})")),
            _ if leaving => Self::deleted(index),
            (Some(Ending::Failed(failure)), ..) => {
                cause(Rank::Report, failure.reason, &format!("failed: {}", failure.message))
            }
            (Some(Ending::Terminated), ..) => {
                match worker.exit().filter(|exit| exit.code.is_some_and(|code| code != 0)) {
                    // The kubelet ends a sidecar once the container beside it has died.
                    Some(exit) => cause(Rank::Crash, Reason::Crashed, &describe(exit)),
                    None => cause(Rank::Crash, Reason::Crashed, "was ended by SIGTERM"),
                }
            }
            (Some(Ending::Bystander { lost, message }), ..) => {
                let what = format!("became unresponsive (worker {index} reports: {message})");
                return Some(Self::new(Rank::LostByPeer, *lost, Reason::Unresponsive, &what));
            }
            (Some(Ending::Completed), ..) => return None,
            (Some(_), ..) => cause(Rank::StoppedWithPeer, Reason::Crashed, "stopped without being asked to"),
            (None, ..) => match &worker.process {
                Process::Exited(exit) if completes_by_exiting && exit.code == Some(0) => return None,
                Process::Exited(exit) => cause(Rank::Crash, Reason::Crashed, &describe(exit)),
                Process::Unclaimed(since) if unclaimed_limit.after(*since) <= now => {
                    let node = worker.node.as_deref().unwrap_or_default();
                    cause(Rank::Disruption, Reason::Disrupted, &format!("was never started by node {node}"))
                }
                _ => return None,
            },
        };
        if let Some(Ending::Failed(failure)) = worker.ending() {
            found.note.clone_from(&failure.note);
        }
        if let Some(exit) = worker.exit() {
            let tail = exit.log_tail.trim_end();
            found.log_tail = tail[tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES))..].into();
            found.exit_code = exit.code;
        }
        Some(found)
    }

    /// [`Cause::of`] a worker that its node may take any time to start, and that does not complete by exiting.
    pub fn without_deadline(index: u32, worker: &Worker, now: Timestamp) -> Option<Self> {
        Self::of(index, worker, false, Duration::from_millis(u64::MAX), now)
    }
}

/// Why a worker that has no order yet cannot take one: it waits for something, or has failed.
pub(super) fn obstacle(worker: &Worker, now: Timestamp) -> Option<Hold> {
    let Role::Worker(index) = worker.slot.role else { return None };
    let cause = Cause::without_deadline(index, worker, now).filter(|_| !worker.deleting);
    worker.hold().cloned().or(cause.map(|cause| Hold::new(cause.reason.to_string(), cause.summary)))
}

fn describe(exit: &Exit) -> String {
    let what = match exit.code {
        Some(code @ 129..=192) => format!("was killed by signal {} (exit code {code})", code - 128),
        Some(code) => format!("exited with code {code}"),
        None => "failed".into(),
    };
    match &exit.explanation {
        Some(explanation) => format!("{what}: {explanation}"),
        None => what,
    }
}
