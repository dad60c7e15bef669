//! Worker 0's side of the protocol, as a state machine: each event is answered with the next action.
//!
//! ```text
//! FindRestore → [Check] → Claim → Report → Launch
//!   → AwaitTrigger → Snapshot → Commit → Report → Publish → Collect → AwaitTrigger again, or End
//! ```
//!
//! Without checkpointing there is no `Commit` and no `Collect`. An action that fails for good ends
//! the attempt, so there are no events for failures.

use std::mem;

use streamjob_api::{
    CheckpointSummary, Checkpointing, Duration, Failure, Records, Spec, Timestamp,
    protocol::{Ending, REPORTED_CHECKPOINTS, Report, StopOrder},
};
use streamjob_checkpoint::{Checkpoint, Part, Start};

use super::{Capabilities, Command};
use crate::{crashed, workload::Barrier};

/// The time between snapshots without checkpointing.
const UNSAVED_INTERVAL: Duration = Duration::from_millis(200);

/// When an event happened.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub time: Timestamp,
    /// A monotonic clock, with any origin.
    pub elapsed: std::time::Duration,
}

/// What worker 0 must do next. Each action but `End` is answered with one event.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Find out whether a claim would act on `spec.restore`. Answer with [`Event::RestoreFound`].
    FindRestore,
    /// Check that the workload can start from the restored state. Answer with [`Event::Checked`].
    Check,
    /// Claim the log, if there is one. Answer with [`Event::Claimed`].
    Claim,
    /// Update the worker's report. Answer with [`Event::Reported`].
    Report(Progress),
    /// Have every worker do this, and wait for all. Answer with [`Event::Answered`].
    Broadcast(Command),
    /// Wait until [`Now::elapsed`] reaches `due`, a stop is ordered, or a workload asks for an early
    /// checkpoint. Answer with [`Event::Triggered`].
    AwaitTrigger {
        due: std::time::Duration,
    },
    /// Append the checkpoint to the log. Answer with [`Event::Committed`].
    Commit {
        checkpoint: Checkpoint,
        /// The attempt is stopping, so retention must drop no checkpoint: a restore may name it.
        stopping: bool,
        /// The attempt commits nothing after this.
        last: bool,
    },
    /// Delete old checkpoints. Answer with [`Event::Collected`], whether or not that worked.
    Collect,
    End(Ending),
}

#[derive(Debug)]
pub enum Event {
    /// The first event: all other workers have connected.
    Connected,
    RestoreFound(bool),
    Checked,
    /// `kept` is the retained checkpoints, oldest first.
    Claimed {
        start: Start,
        kept: Vec<CheckpointSummary>,
    },
    Reported,
    /// After a snapshot, the workers' parts in the order of the workers. Otherwise empty.
    Answered(Vec<Part>),
    /// Carries the attempt's stop order, once it has one.
    Triggered(Option<StopOrder>),
    Committed {
        kept: Vec<CheckpointSummary>,
    },
    Collected,
}

/// What worker 0 reports for the whole job.
#[derive(Debug, Default, PartialEq)]
pub struct Progress {
    last_checkpoint: Option<CheckpointSummary>,
    kept: Vec<CheckpointSummary>,
    records: Records,
    lag: Option<u64>,
}

impl Progress {
    pub fn apply(self, report: &mut Report) {
        report.last_checkpoint = self.last_checkpoint;
        report.checkpoints = Some(self.kept[self.kept.len().saturating_sub(REPORTED_CHECKPOINTS)..].to_vec());
        report.records = Some(self.records);
        report.lag = self.lag;
    }
}

/// The workers below `workers` must each finish `what` within `limit`, or they count as stalled.
#[derive(Debug, PartialEq)]
pub struct Deadline {
    pub what: String,
    pub limit: Duration,
    pub workers: u32,
}

/// The action whose event is awaited.
enum Phase {
    Connecting,
    FindingRestore,
    Checking,
    Claiming,
    ReportingStart(Start),
    Launching,
    AwaitingTrigger,
    Snapshotting(Option<StopOrder>),
    Committing(Progress),
    ReportingCheckpoint,
    Publishing,
    Collecting,
    Ended,
}

pub struct Coordinator {
    /// None without checkpointing.
    settings: Option<Checkpointing>,
    workers: u32,
    stop_time: Duration,
    phase: Phase,
    /// The newest barrier, and when it was sent.
    barrier: Barrier,
    began: std::time::Duration,
    /// How many more checkpoints a stop takes.
    checkpoints_to_stop: u32,
    /// Set once the checkpoint under way is known to be the attempt's last.
    ending: Option<Ending>,
}

impl Coordinator {
    pub fn new(spec: &Spec, workload: Capabilities) -> Self {
        // A second checkpoint stages nothing. So the next attempt, which may have other sinks or
        // Secrets, has nothing of this one's to publish.
        let checkpoints_to_stop = if workload.stages_output && spec.checkpointing.is_some() { 2 } else { 1 };
        Self {
            settings: spec.checkpointing.clone(),
            workers: spec.parallelism,
            stop_time: workload.stop_time,
            phase: Phase::Connecting,
            barrier: Barrier { id: 0, last: false },
            began: std::time::Duration::ZERO,
            checkpoints_to_stop,
            ending: None,
        }
    }

    /// Fails, now and ever after, if `event` is not the answer to the last action.
    pub fn handle(&mut self, event: Event, now: Now) -> Result<Action, Failure> {
        let Barrier { id, last } = self.barrier;
        let (phase, action) = match (mem::replace(&mut self.phase, Phase::Ended), event) {
            (Phase::Connecting, Event::Connected) => (Phase::FindingRestore, Action::FindRestore),
            // Check first: state that the workload cannot use must not replace state that it can.
            (Phase::FindingRestore, Event::RestoreFound(true)) => (Phase::Checking, Action::Check),
            (Phase::FindingRestore, Event::RestoreFound(false)) | (Phase::Checking, Event::Checked) => {
                (Phase::Claiming, Action::Claim)
            }
            (Phase::Claiming, Event::Claimed { start, kept }) => self.report_start(start, kept),
            (Phase::ReportingStart(start), Event::Reported) => {
                (Phase::Launching, Action::Broadcast(Command::Launch(start)))
            }
            (Phase::Launching, Event::Answered(_)) => {
                self.began = now.elapsed;
                self.await_trigger_or_end()
            }
            (Phase::AwaitingTrigger, Event::Triggered(stop)) => self.snapshot(stop, now),
            (Phase::Snapshotting(stop), Event::Answered(parts)) => self.commit(stop, parts, now),
            (Phase::Committing(progress), Event::Committed { kept }) => {
                (Phase::ReportingCheckpoint, Action::Report(Progress { kept, ..progress }))
            }
            (Phase::ReportingCheckpoint, Event::Reported) => {
                (Phase::Publishing, Action::Broadcast(Command::Publish { id, last }))
            }
            (Phase::Publishing, Event::Answered(_)) if self.settings.is_some() => (Phase::Collecting, Action::Collect),
            (Phase::Publishing, Event::Answered(_)) | (Phase::Collecting, Event::Collected) => {
                self.await_trigger_or_end()
            }
            _ => return Err(crashed("the checkpoint coordinator got an event out of turn")),
        };
        self.phase = phase;
        Ok(action)
    }

    /// The deadline that begins with the last action, if one does. That of `FindRestore` also covers
    /// the check and the claim.
    pub fn deadline(&self) -> Option<Deadline> {
        let default = Checkpointing::default();
        let limit = self.settings.as_ref().unwrap_or(&default).timeout();
        // A timeout that suits a checkpoint may be far too short for a restore or a first collection.
        let long_limit = limit.max(default.timeout());
        let name = format!("{} {}", if self.settings.is_some() { "checkpoint" } else { "snapshot" }, self.barrier.id);
        let (what, limit, workers) = match self.phase {
            Phase::FindingRestore => ("the claim".into(), long_limit, 1),
            Phase::Launching => ("the start".into(), long_limit, self.workers),
            Phase::Snapshotting(None) => (name, limit, self.workers),
            Phase::Snapshotting(Some(_)) => {
                (name, Duration::from_millis(limit.millis().saturating_add(self.stop_time.millis())), self.workers)
            }
            Phase::Committing(_) => (format!("the commit of {name}"), limit, 1),
            Phase::Publishing => (format!("the output of {name}"), limit, self.workers),
            Phase::Collecting => (format!("the collection after {name}"), long_limit, 1),
            _ => return None,
        };
        Some(Deadline { what, limit, workers })
    }

    fn report_start(&mut self, start: Start, kept: Vec<CheckpointSummary>) -> (Phase, Action) {
        // A checkpoint's id is the number of its entry in the log, and the first follows the claim.
        if self.settings.is_some() {
            self.barrier.id = start.claim;
        }
        let last_checkpoint = start.checkpoint.as_ref().map(Checkpoint::summary);
        let records = start.checkpoint.as_ref().map(Checkpoint::records).unwrap_or_default();
        (Phase::ReportingStart(start), Action::Report(Progress { last_checkpoint, kept, records, lag: None }))
    }

    fn await_trigger_or_end(&mut self) -> (Phase, Action) {
        let interval = self.settings.as_ref().map_or(UNSAVED_INTERVAL, Checkpointing::interval);
        match self.ending.take() {
            Some(ending) => (Phase::Ended, Action::End(ending)),
            None => (Phase::AwaitingTrigger, Action::AwaitTrigger { due: self.began + interval.std() }),
        }
    }

    fn snapshot(&mut self, stop: Option<StopOrder>, now: Now) -> (Phase, Action) {
        let (id, last) = (self.barrier.id + 1, stop.is_some());
        (self.barrier, self.began) = (Barrier { id, last }, now.elapsed);
        (Phase::Snapshotting(stop), Action::Broadcast(Command::Snapshot { id, last }))
    }

    fn commit(&mut self, stop: Option<StopOrder>, parts: Vec<Part>, now: Now) -> (Phase, Action) {
        self.checkpoints_to_stop -= u32::from(stop.is_some());
        if stop.is_some_and(|stop| stop.finished) || parts.iter().all(|part| part.finished) {
            self.ending = Some(Ending::Completed);
        } else if self.checkpoints_to_stop == 0 {
            self.ending = Some(Ending::Stopped);
        }
        let lag = parts.iter().filter_map(|part| part.lag).reduce(u64::saturating_add);
        let duration = now.elapsed.saturating_sub(self.began).into();
        let checkpoint = Checkpoint { id: self.barrier.id, time: now.time, duration, parts };
        let progress = Progress { records: checkpoint.records(), lag, ..Progress::default() };
        if self.settings.is_none() {
            return (Phase::ReportingCheckpoint, Action::Report(progress));
        }
        let progress = Progress { last_checkpoint: Some(checkpoint.summary()), ..progress };
        (
            Phase::Committing(progress),
            Action::Commit { checkpoint, stopping: stop.is_some(), last: self.ending.is_some() },
        )
    }
}
