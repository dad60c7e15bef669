//! What a driver has seen, in terms that fit pods and processes alike.

use std::net::SocketAddr;

use streamjob_api::{
    Duration, Hold, Invalid, Spec, Status, Storage, Strategy, Timestamp,
    protocol::{Ending, JobId, Report, Stage, SupervisorReport},
};

/// The driver's own configuration.
#[derive(Clone, Debug)]
pub struct Settings {
    pub default_strategy: Option<Strategy>,
    pub default_storage: Option<Storage>,
    /// The worker image for new revisions.
    pub image: String,
    /// A worker that says nothing for this long is suspected.
    pub silence: Duration,
    /// The least time between two status writes that only tell progress.
    pub progress_interval: Duration,
}

/// The resource, and what the driver knows around it.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    pub generation: i64,
    pub spec: Result<Spec, Invalid>,
    /// Separate from `spec`, so that a job with an invalid edit can still be suspended.
    pub suspend: bool,
    pub restarted_at: Option<String>,
    pub status: Status,
    pub savepoint: SavepointState,
    /// Why the last try to create a worker was refused.
    pub refusal: Option<Hold>,
}

/// The Savepoint that `spec.restore` names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SavepointState {
    #[default]
    Absent,
    Pending,
    Ready(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Worker(u32),
    /// Serves a Flink JobManager, which is worker 0.
    TaskManager(u32),
    /// Checks an edit. Its slot's attempt is 0.
    Check,
}

/// A place for one worker. Two have the same only while a spare that was not needed is being deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// The [`super::Revision::id`] that it was built from. Empty if an earlier job of this name owns it.
    pub revision: String,
    pub attempt: u32,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Process {
    /// Not started, for this reason if one is known.
    Waiting(Option<Hold>),
    /// Scheduled to a node that has not acknowledged it, and has reported nothing since this time.
    Unclaimed(Timestamp),
    Running,
    Exited(Exit),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    pub code: Option<i32>,
    /// The limit that it was killed for exceeding, in words: `limit 256Mi`.
    pub out_of_memory: Option<String>,
    /// What the platform says, if more than the code: why it could not start, or was evicted.
    pub explanation: Option<String>,
    pub log_tail: String,
}

/// How the driver's polls of a worker go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contact {
    /// No poll has ended yet, or the worker takes none.
    #[default]
    Unknown,
    Answers,
    Fails {
        /// Counts only time that the driver spent waiting, so that its own pauses add nothing.
        silent_for: Duration,
        /// The last connection was refused, as by the host of a process that has ended, or the port has been found
        /// closed since the worker last answered.
        refused: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Worker {
    pub slot: Slot,
    pub uid: String,
    pub node: Option<String>,
    pub process: Process,
    /// Other containers keep its pod alive.
    pub lingers: bool,
    pub deleting: bool,
    /// It no longer exists, and this is how it was last seen.
    pub gone: bool,
    /// Why the platform is taking it away, if not for its own fault.
    pub disruption: Option<String>,
    pub address: Option<SocketAddr>,
    pub contact: Contact,
    pub report: Option<Report>,
}

impl Worker {
    /// A running worker of which nothing more is known.
    pub fn new(slot: Slot, uid: String) -> Self {
        Self {
            slot,
            uid,
            node: None,
            process: Process::Running,
            lingers: false,
            deleting: false,
            gone: false,
            disruption: None,
            address: None,
            contact: Contact::Unknown,
            report: None,
        }
    }

    pub fn exit(&self) -> Option<&Exit> {
        match &self.process {
            Process::Exited(exit) => Some(exit),
            _ => None,
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.report.as_ref()?.ending.as_ref()
    }

    pub(super) fn supervisor(&self) -> Option<&SupervisorReport> {
        self.report.as_ref()?.supervisor.as_ref()
    }

    /// Whether its pod has a supervisor that could serve another attempt.
    pub(super) fn is_reusable(&self) -> bool {
        let is_leaving = self.deleting || self.gone || self.disruption.is_some();
        let is_there = self.address.is_some() && !matches!(self.contact, Contact::Fails { .. });
        !is_leaving && is_there && self.supervisor().is_some_and(|supervisor| !supervisor.exiting)
    }

    /// Whether it says that a function has failed. That function's log comes with its exit.
    pub fn blames_function(&self) -> bool {
        matches!(self.ending(), Some(Ending::Failed(failure)) if failure.function().is_some())
    }

    /// Whether its process is known to be over.
    pub fn has_stopped(&self) -> bool {
        self.gone || self.exit().is_some()
    }

    /// Whether it exited 0 by itself, and not in answer to SIGTERM.
    pub(super) fn has_exited_normally(&self) -> bool {
        let told_to_stop = self.deleting || self.gone || self.disruption.is_some();
        !told_to_stop && self.exit().is_some_and(|exit| exit.code == Some(0) && exit.out_of_memory.is_none())
    }

    /// Its report, if it answers polls and is still at work.
    pub fn live_report(&self) -> Option<&Report> {
        self.report.as_ref().filter(|report| self.contact == Contact::Answers && !self.gone && report.ending.is_none())
    }

    pub fn is_at(&self, stage: Stage) -> bool {
        self.live_report().is_some_and(|report| report.stage == stage)
    }

    pub fn is_silent(&self, limit: Duration) -> bool {
        matches!(self.contact, Contact::Fails { silent_for, .. } if silent_for >= limit)
    }

    /// It answered once, and now its port is closed.
    pub fn hung_up(&self) -> bool {
        self.report.is_some() && matches!(self.contact, Contact::Fails { refused: true, .. })
    }

    /// Its port has closed, and neither it nor its kubelet has reported why.
    pub fn has_vanished(&self) -> bool {
        self.hung_up() && self.ending().is_none() && !self.has_stopped()
    }

    pub fn hold(&self) -> Option<&Hold> {
        match &self.process {
            Process::Waiting(Some(hold)) => Some(hold),
            _ => self.live_report()?.hold.as_ref(),
        }
    }
}

/// All that a plan is made from. Passes only read it.
pub(super) struct Input<'a> {
    pub job: &'a Job,
    pub workers: &'a [Worker],
    pub settings: &'a Settings,
    pub now: Timestamp,
}

impl<'a> Input<'a> {
    pub fn has_standby(&self) -> bool {
        self.job.spec.as_ref().is_ok_and(|spec| spec.standby == Some(true))
    }

    pub fn worker_in(&self, slot: &Slot) -> Option<&'a Worker> {
        self.workers.iter().find(|worker| !worker.gone && worker.slot == *slot)
    }
}
