//! The boundary between a worker and the work that it runs: a pipeline or a program.
//!
//! Worker 0 coordinates checkpoints, one at a time. Every worker takes a [`Workload::snapshot`],
//! worker 0 commits the parts, and every worker then calls [`Workload::publish`]. The next checkpoint
//! starts only once all have published. One in which every part is `finished` completes the job.
//! Without checkpointing, the same calls are made several times a second, and nothing is stored.

use std::{net::TcpStream, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use prometheus_client::collector::Collector;
use streamjob_api::{Failure, Hold, NoticeKind, Reason, WorkerLoad, protocol::StartOrder};
use streamjob_checkpoint::{Part, StateFile};

/// How often a worker that waits for its peers calls [`Host::awaits_peers`].
pub const AWAITING_INTERVAL: Duration = Duration::from_millis(200);

/// Why a workload cannot go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error(transparent)]
    Failed(#[from] Failure),
    /// A connection to another worker broke. That worker is the cause, not this one.
    #[error("lost the connection to a peer")]
    PeerLost,
}

/// What a worker offers its workload.
#[async_trait]
pub trait Host: Send + Sync {
    /// Stores an immutable file, waiting out any outage. Only with checkpointing. Once a part has
    /// named it and a later one has not, it may be deleted, and must not be named again.
    async fn write_state(&self, name: &str, bytes: Bytes) -> Result<StateFile, Failure>;

    /// Reads a file and verifies it, waiting out any outage. Each read counts as progress, so a long
    /// restore or publish that goes file by file is no stall.
    async fn read_state(&self, file: &StateFile) -> Result<Bytes, Failure>;

    /// Reads `range` of a file, waiting out any outage. It counts as progress, and many may run at once.
    /// The caller verifies the bytes: only a file that is missing or has the wrong size is `CheckpointDamaged` here.
    async fn read_state_range(&self, file: &StateFile, range: Range<u64>) -> Result<Bytes, Failure> {
        let bytes = self.read_state(file).await?;
        if range.start > range.end || range.end > bytes.len() as u64 {
            return Err(Failure::new(Reason::CheckpointDamaged, format!("{} has no bytes {range:?}", file.path)));
        }
        Ok(bytes.slice(range.start as usize..range.end as usize))
    }

    /// Tries once to delete a file that this worker wrote and that no part has ever named. If that fails,
    /// the next attempt collects it.
    async fn discard_state(&self, _file: &StateFile) {}

    /// One authenticated, blocking socket to every other worker, by index; `None` for this one.
    /// Every worker must ask for the same channels, each once.
    async fn connect(&self, channel: &str) -> Result<Vec<Option<TcpStream>>, Halt>;

    /// Sets or clears the outage that `who` is waiting out. While any worker has one, no checkpoint
    /// counts as stalled.
    fn hold(&self, who: &str, hold: Option<Hold>);

    /// Whether this worker is waiting out an outage.
    fn is_holding(&self) -> bool {
        false
    }

    /// Says that a long publish has got further, and so is no stall.
    fn progress(&self) {}

    /// Says that a snapshot is waiting only for other workers. One that is stuck holds up all the
    /// others' too, and this tells them apart. Call it a few times a second while it is true.
    fn awaits_peers(&self) {}

    /// Sets or clears the reason why checkpoints are of no use.
    fn warn(&self, warning: Option<Hold>);

    /// Call this just before a write that the destination cannot fence. It returns at once, unless
    /// the worker has been paused: then it first reads the log, and fails if a later attempt holds it.
    async fn confirm_claim(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Like [`Host::confirm_claim`], but always reads the log. Call this before fencing others out.
    async fn verify_claim(&self) -> Result<(), Failure> {
        self.confirm_claim().await
    }

    /// Says what `allowDataLoss` has given up, in words that the job's status repeats.
    fn give_up(&self, what: String) {
        self.notice(NoticeKind::DataGivenUp, &what.clone(), Some(what));
    }

    /// Sets or clears what the job's conditions say about `subject`.
    fn notice(&self, _kind: NoticeKind, _subject: &str, _message: Option<String>) {}

    /// Says how much WAL a replication slot holds back, if that is known.
    fn retained_wal(&self, _slot: &str, _bytes: Option<u64>) {}

    /// Says how hard this worker has worked in the last few seconds.
    fn report_load(&self, _load: WorkerLoad) {}

    /// Ends the worker, from any thread. The first call is the cause.
    fn halt(&self, halt: Halt);

    /// Adds to what `/metrics` shows.
    fn register(&self, metrics: Box<dyn Collector>);
}

/// The checkpoint that an attempt starts from.
#[derive(Clone, Debug)]
pub struct Restored {
    pub id: u64,
    /// The parts of all workers that took it, who may have been more or fewer than now.
    pub parts: Vec<Part>,
    /// A `restore` with `allowDataLoss` chose it, and nothing was committed since.
    pub allow_data_loss: bool,
}

/// All that a workload starts with.
#[derive(Clone)]
pub struct Context {
    pub order: Arc<StartOrder>,
    pub worker: u32,
    /// Names the history that output belongs to, in `[a-z0-9]`. A `restore` renews it, and without
    /// checkpointing so does every attempt. A later lineage sorts after an earlier one.
    pub lineage: String,
    /// The number of this attempt's claim, which no other attempt on this log has. It only grows.
    pub claim: u64,
    pub restored: Option<Restored>,
    pub host: Arc<dyn Host>,
}

/// The request for one checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// The id that the checkpoint will have. Ids grow, maybe with gaps; an id that was never
    /// committed may be used again by a later attempt.
    pub id: u64,
    /// The attempt is stopping, so nothing more need be read. One more such barrier may follow.
    pub last: bool,
}

#[async_trait]
pub trait Workload: Send {
    /// Stores the state as of one point in the stream, and stages the output up to that point.
    async fn snapshot(&mut self, barrier: Barrier) -> Result<Part, Halt>;

    /// Makes visible what the snapshot of `barrier` staged, now that it is committed.
    async fn publish(&mut self, barrier: Barrier) -> Result<(), Halt>;

    /// Notified when this worker runs out of input, so that the next checkpoint starts at once.
    fn drained(&self) -> Arc<tokio::sync::Notify>;
}

/// Starts one kind of workload.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Restores, finishes publishing what the restored checkpoint staged, and starts the work.
    async fn start(&self, context: Context) -> Result<Box<dyn Workload>, Halt>;

    /// Finds what would keep `start` from working, changing nothing. An outage is held, not returned.
    async fn check(&self, context: Context) -> Result<(), Failure>;
}
