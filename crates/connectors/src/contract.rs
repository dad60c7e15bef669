//! What a source and a sink promise.

use std::{collections::BTreeMap, sync::Arc};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use streamjob_api::Failure;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::Barrier;

/// Where reading resumes, by partition: a file, a Kafka partition, a table.
pub type Positions = BTreeMap<String, serde_json::Value>;

/// A record that could not be read, processed or written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRecord {
    /// `orders.csv line 812`.
    pub position: String,
    /// The bytes as read or, past the source, the row as JSON.
    pub raw: Vec<u8>,
    /// ``column `amount`: "12,5" is not a DOUBLE``.
    pub error: String,
}

/// Consecutive records of one partition.
#[derive(Debug)]
pub struct Chunk {
    pub partition: String,
    /// Where the partition resumes once this chunk is in a checkpoint.
    pub position: serde_json::Value,
    /// May be empty.
    pub rows: RecordBatch,
    pub bad: Vec<BadRecord>,
    pub tombstones: u64,
    /// The records that wait behind this chunk in its partition, if known.
    pub lag: Option<u64>,
}

#[derive(Debug)]
pub enum Read {
    /// Partitions that this worker will read, with the positions they start from. It is always the
    /// first event, even if empty, and comes again for new partitions, before any of their chunks.
    /// A worker checkpoints the positions of exactly the partitions announced to it.
    Assigned(Positions),
    Chunk(Chunk),
    /// This partition has no more records, ever.
    PartitionEnded(String),
    /// This worker's share of the source has no more records, ever.
    Ended,
}

/// One worker's share of a source.
#[async_trait]
pub trait Reader: Send {
    /// Waits for the next event. It is never cancelled, other than by dropping the reader, and the
    /// reader buffers a bounded amount while it is not called.
    async fn next(&mut self) -> Result<Read, Failure>;

    /// Whether the first positions depend on when they were asked for. If so, they are committed
    /// in a checkpoint before any chunk is taken.
    fn needs_pinning(&self) -> bool {
        false
    }

    /// What to call, without blocking, with this worker's positions after each commit.
    fn on_commit(&self) -> Option<CommitListener> {
        None
    }
}

pub type CommitListener = Box<dyn Fn(&Positions) + Send + Sync>;

/// Output that a checkpoint holds but that may not be visible yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    /// All that publishing needs: lineage, checkpoint id, worker, destination. Small.
    pub meta: serde_json::Value,
    /// State files that hold the rows, which the checkpoint must name.
    pub files: Vec<StateFile>,
}

/// The job's policy for errors, as a sink needs it.
#[async_trait]
pub trait ErrorPolicy: Send + Sync {
    /// Takes one skip from the job's budget for a rejected row, before the rows around it are made
    /// visible. An error means that the row may not be skipped: roll back, and return it. Asking
    /// again with the same `id`, which names the row within its sink, takes nothing more.
    async fn skip(&self, id: Bytes, record: &BadRecord) -> Result<(), Failure>;

    /// Called after a passing error, with the tries made so far. Waits out the retry delay and
    /// answers true if there may be another try.
    async fn retry(&self, tries: u32) -> bool;
}

pub type SharedPolicy = Arc<dyn ErrorPolicy>;

/// One worker's share of a sink. Calls never overlap, and come in the order of the stream:
/// `write`s, `stage`, more `write`s, `publish` of what was staged, more `write`s, `stage`.
#[async_trait]
pub trait Writer: Send {
    /// Takes rows, in bounded memory. Returns the rows that were skipped, if it writes at once.
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure>;

    /// Makes the rows since the last `stage` durable. `None` if there is nothing left to publish:
    /// there were no rows, or this sink writes at once and has flushed.
    async fn stage(&mut self, round: Barrier) -> Result<(Option<Staged>, Vec<BadRecord>), Failure>;

    /// Makes staged rows visible, once, whichever worker, attempt or lineage staged them and
    /// however often it is called. Returns the rows that were skipped, the same ones every time.
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure>;

    /// Called once, after this attempt's first commit: what earlier attempts staged is either
    /// published or garbage by then.
    async fn sweep(&mut self) {}
}
