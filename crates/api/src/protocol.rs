//! What a driver (the operator, or `streamjob run`) and a worker say to each other.
//!
//! A worker starts idle and serves HTTP. Every request needs `Authorization: Bearer <token>`:
//!
//! | Request | Does |
//! |---|---|
//! | `POST /start` with a [`StartOrder`] | Starts the work. A repeat changes nothing; an order for another attempt gets 409. |
//! | `POST /stop` with a [`StopOrder`] | The whole attempt commits a last checkpoint, publishes it and ends. Any worker takes it; a repeat changes nothing. |
//! | `GET /report?after=<version>` | Answers with the [`Report`] once its version is past `after`, or after [`POLL_WAIT`]. Without `after`, at once. |
//!
//! A pod with a supervisor serves one attempt after another. Its report says so, and it takes these too:
//!
//! | Request | Does |
//! |---|---|
//! | `POST /assign` with an [`Assignment`] | Kills the worker of any earlier attempt, and starts an idle one. A repeat or a late one changes nothing. |
//! | `POST /stop?attempt=<number>` | As above, but changes nothing unless the pod serves that attempt. |
//! | `POST /exit?attempt=<number>` | The supervisor exits as its worker did, unless it serves a later attempt. |
//!
//! Before it exits, a worker answers open polls with its last report and writes that report, as
//! JSON of at most 4 KiB, to the file named by [`env::REPORT_FILE`].
//!
//! A job keeps its worker image across operator upgrades, so these messages only ever gain
//! optional fields.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    CheckpointSummary, Duration, Failure, Hold, Notice, Records, RestoredFrom, Spec, Storage, Strategy, Timestamp,
    WorkerLoad,
};

/// The environment that a driver gives `streamjob worker`.
pub mod env {
    pub const WORKER: &str = "STREAMJOB_WORKER";
    pub const PARALLELISM: &str = "STREAMJOB_PARALLELISM";
    pub const ATTEMPT: &str = "STREAMJOB_ATTEMPT";
    pub const TOKEN: &str = "STREAMJOB_TOKEN";
    /// The control address to bind. The port for peers is any free one on the same IP.
    pub const LISTEN: &str = "STREAMJOB_LISTEN";
    /// If set, where `/metrics` and the probes are served, without a token.
    pub const ADMIN_LISTEN: &str = "STREAMJOB_ADMIN_LISTEN";
    /// If set, the bound control address is written to this file, by rename.
    pub const ADDRESS_FILE: &str = "STREAMJOB_ADDRESS_FILE";
    /// If set, the bytes that the worker may use.
    pub const MEMORY_LIMIT: &str = "STREAMJOB_MEMORY_LIMIT";
    /// If set, the folder in which a pipeline's worker caches state.
    pub const CACHE_DIR: &str = "STREAMJOB_CACHE_DIR";
    /// If set, standard output is a terminal whose last line shows progress, and is erased before rows are printed.
    pub const ERASE_LINE: &str = "STREAMJOB_ERASE_LINE";
    /// `text` or `json`.
    pub const LOG_FORMAT: &str = "STREAMJOB_LOG_FORMAT";
    pub const REPORT_FILE: &str = "STREAMJOB_REPORT_FILE";
    /// If set, the bytes of that file that reach the driver.
    pub const REPORT_LIMIT: &str = "STREAMJOB_REPORT_LIMIT";
    /// For a function, and not for the worker: the port on which it must listen.
    pub const FUNCTION_PORT: &str = "STREAMJOB_FUNCTION_PORT";
    /// If set, the process is a supervisor, and starts a worker for each attempt. Older releases ignore it.
    pub const SUPERVISE: &str = "STREAMJOB_SUPERVISE";
    /// If set, the worker does this [`super::SavepointTask`], given as JSON, and serves nothing.
    pub const SAVEPOINT_TASK: &str = "STREAMJOB_SAVEPOINT_TASK";
}

pub const CONTROL_PORT: u16 = 7070;
pub const ADMIN_PORT: u16 = 9090;
pub const POLL_WAIT: Duration = Duration::from_secs(1);
/// How many of the retained checkpoints a report lists, and so a status.
pub const REPORTED_CHECKPOINTS: usize = 10;

/// The exit code of a worker that ended only because it lost a peer.
pub const BYSTANDER_EXIT: i32 = 75;

/// Which resource a worker serves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// Where a worker finds its folders and Secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Site {
    /// Where relative paths start.
    pub base_dir: PathBuf,
    /// An empty folder of this worker's own, which goes away with it.
    pub scratch_dir: PathBuf,
    /// The folder that holds each Secret's keys as files.
    pub secrets: BTreeMap<String, PathBuf>,
    /// Whether the worker itself starts the user's processes, which in a pod the kubelet does.
    pub local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub control: SocketAddr,
    pub data: SocketAddr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartOrder {
    pub job: JobId,
    pub attempt: u32,
    /// Valid, and with its storage filled in if it checkpoints.
    pub spec: Spec,
    /// Every worker of the attempt, by index, this one included.
    pub peers: Vec<Peer>,
    /// The end of the restart delay. Nothing is claimed, read or written before it.
    pub not_before: Timestamp,
    /// The newest checkpoint that status has seen. A log that is behind it is `DataLost`.
    pub last_checkpoint: Option<u64>,
    /// The URL of the savepoint that `spec.restore` names. Absent if that Savepoint is gone or not
    /// ready, which matters only if the token is new to the log.
    pub savepoint_url: Option<String>,
    /// An earlier attempt has run under the token of `spec.restore`. A log that does not know that
    /// token has been wiped, which must not turn into a second restore.
    #[serde(default)]
    pub restore_spent: bool,
    /// What the last failure left for this attempt.
    pub note: Option<serde_json::Value>,
    /// The strategy in force, in words, for the worker's log.
    pub strategy: String,
    /// The strategy in force, for a workload that restarts its own tasks.
    #[serde(default)]
    pub restart_strategy: Option<Strategy>,
    /// A peer that says nothing for this long is lost.
    pub silence: Duration,
    pub site: Site,
    /// Only checks that the spec could run from the newest checkpoint, changing nothing, and ends
    /// with [`Ending::Checked`]. There are no peers.
    pub check_only: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopOrder {
    /// Every program has exited 0, so the attempt ends as [`Ending::Completed`].
    pub finished: bool,
    /// One of the job's checkpoints is about to be restored, so Flink must stop without a savepoint, which would
    /// delete them all.
    #[serde(default)]
    pub keep_checkpoints: bool,
}

/// Gives a pod with a supervisor to a later attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub attempt: u32,
    pub parallelism: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// Waits for its start order.
    #[default]
    Idle,
    /// Has its order: waits out the delay, connects to its peers, claims the log and restores.
    Starting,
    Running,
}

/// How a worker's work ended. All but `Bystander` and `Failed` exit 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// All input is read, and all output of all workers is published.
    Completed,
    /// The attempt stopped on an order, or because another worker got SIGTERM.
    Stopped,
    /// This worker got SIGTERM.
    Terminated,
    /// The check passed.
    Checked,
    /// The savepoint task wrote `last_checkpoint` to this URL.
    Saved {
        url: String,
    },
    /// A peer went away, fell silent, or held a checkpoint up past its timeout.
    Bystander {
        lost: u32,
        message: String,
    },
    Failed(Failure),
    /// Flink has applied the restart strategy to its tasks, and it allows no more restarts.
    GaveUp {
        message: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    /// Grows with every change.
    pub version: u64,
    /// Where peers connect, on the IP of the control address.
    pub data_port: u16,
    pub stage: Stage,
    /// The outage that the worker is waiting out.
    pub hold: Option<Hold>,
    /// Why checkpoints, though committed, are of no use: a program that writes no state, say.
    pub warning: Option<Hold>,
    /// What this worker has to tell the job's owner, a few of each kind at most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// Set before the stage is `Running`, unless the attempt started empty.
    pub restored_from: Option<RestoredFrom>,
    /// The newest commit that this attempt made or restored. Worker 0 reports it.
    pub last_checkpoint: Option<CheckpointSummary>,
    /// The whole job's counts at the last checkpoint barrier. Worker 0 reports them.
    pub records: Option<Records>,
    /// The whole job's lag at the last checkpoint barrier. Worker 0 reports it.
    pub lag: Option<u64>,
    /// The most WAL that a replication slot of this worker holds back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_wal_bytes: Option<u64>,
    /// The newest ten checkpoints that are retained, oldest first. Worker 0 reports them, unless its last report
    /// had to be truncated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoints: Option<Vec<CheckpointSummary>>,
    /// How often Flink has restarted the job's tasks in this attempt.
    pub inner_restarts: u32,
    /// The root exception behind the last of those restarts.
    pub inner_failure: Option<String>,
    /// Set once the worker has come near its memory limit.
    pub memory: Option<MemoryUse>,
    /// How hard this worker's part of a pipeline works.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<WorkerLoad>,
    pub ending: Option<Ending>,
    /// Set if the pod has a supervisor, which passes its worker's report on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supervisor: Option<SupervisorReport>,
}

/// What a supervisor adds to its worker's report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SupervisorReport {
    /// The attempt that the whole report is about. No process of an earlier one is left in the pod.
    pub attempt: u32,
    /// Set once the worker's process is gone, and together with its ending if it has one.
    pub exit_code: Option<i32>,
    /// The end of that process's standard error.
    pub log_tail: String,
    /// The supervisor is about to exit, and so takes no other attempt.
    pub exiting: bool,
}

impl Report {
    /// No other report follows from this address.
    pub fn is_last(&self) -> bool {
        match &self.supervisor {
            Some(supervisor) => supervisor.exiting && supervisor.exit_code.is_some(),
            None => self.ending.is_some(),
        }
    }

    /// The attempt has committed a checkpoint, beyond the one that it restored.
    pub fn has_own_checkpoint(&self) -> bool {
        self.last_checkpoint.is_some_and(|last| self.restored_from.is_none_or(|from| from.id != last.id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryUse {
    pub peak_mib: u64,
    pub limit_mib: u64,
}

/// Copies a job's newest checkpoint to a place of its own. Doing it again changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavepointTask {
    pub job: JobId,
    pub storage: Storage,
    /// Tells this savepoint from all others of the job.
    pub name: String,
    pub site: Site,
    /// The prefix holds Flink's checkpoints, and not a log of ours.
    #[serde(default)]
    pub flink: bool,
}
