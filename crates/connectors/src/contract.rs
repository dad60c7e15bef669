//! Sources and sinks, as the engine sees them.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::RecordBatch,
    datatypes::{Schema, SchemaRef},
};
use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use streamjob_api::{Extent, Failure, Sink, Source};
use streamjob_batch::Shape;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};

use crate::stopwatch::Stopwatch;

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

/// What a registry, a file or a table says about its records.
#[derive(Clone, Debug, PartialEq)]
pub struct Discovered {
    /// The names are as they are spelled there, and the types are among those that `schema` can declare.
    /// Under an envelope, these are the columns of the rows and not of the envelope.
    pub schema: Schema,
    /// Empty if it names none.
    pub primary_key: Vec<String>,
}

/// What a reader is to read.
pub struct ReadOptions {
    /// For a source of changes, it ends in the columns that [`streamjob_batch::source_change_fields`] names.
    pub schema: SchemaRef,
    /// By column. One that is not needed is not decoded, and comes back as nulls.
    pub needed: Vec<bool>,
    /// Those of all workers.
    pub positions: Positions,
    /// Whether the order of its records matters: to its changes, to the SQL, or to a keyed function or sink.
    pub is_keyed: bool,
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
    /// None of this worker's partitions has more records, and it will get no new ones.
    Ended,
}

/// What a reader has yet to return, of the records that its partitions had when it last looked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    /// Some of its first snapshot: the records that were there when it started.
    #[default]
    Snapshot,
    /// Only records that have come since.
    Newer,
    Empty,
}

/// Reads the partitions of a source that belong to one worker.
#[async_trait]
pub trait Reader: Send {
    /// Waits for the next event. It is never cancelled, other than by dropping the reader, and the
    /// reader buffers a bounded amount while it is not called.
    async fn next(&mut self) -> Result<Read, Failure>;

    /// What is left after the events so far. To tell of a change, `next` may return an empty [`Read::Assigned`].
    #[doc(hidden)]
    fn backlog(&self) -> Backlog {
        Backlog::Empty
    }

    /// How much of this worker's input the events so far cover, if it ends and its size is known.
    #[doc(hidden)]
    fn extent(&self) -> Option<Extent> {
        None
    }

    /// Whether the first positions depend on when they were asked for. If so, they are committed
    /// in a checkpoint before any chunk is taken.
    fn needs_pinning(&self) -> bool {
        false
    }

    /// What to call, without blocking, with this worker's positions after each commit.
    fn on_commit(&self) -> Option<CommitListener> {
        None
    }

    /// For a reader that works outside `next`, on a thread of its own: what times that work.
    fn stopwatch(&self) -> Option<Stopwatch> {
        None
    }

    /// For a source that can tell its lag.
    fn lag_meter(&self) -> Option<Arc<dyn LagMeter>> {
        None
    }
}

pub type CommitListener = Box<dyn Fn(&Positions) + Send + Sync>;

/// Follows what waits in one worker's partitions, also while nobody calls their reader.
pub trait LagMeter: Send + Sync {
    /// Is told of each event that the dataflow takes. Records that were only read ahead still wait.
    fn note_taken(&self, read: &Read);

    fn lag(&self) -> Lag;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lag {
    pub records: u64,
    /// How long the oldest of them has waited.
    pub seconds: f64,
    /// The records that are added in a second. Like `growth`, it is unknown at first and during an outage.
    pub arrivals: Option<f64>,
    /// How much `records` grows in a second.
    pub growth: Option<f64>,
}

/// What a lookup table is to give.
pub struct LookupOptions {
    /// The columns as they are declared.
    pub schema: SchemaRef,
    /// By column. One that is not needed may come back as nulls.
    pub needed: Vec<bool>,
    /// The columns by which rows are asked for.
    pub key: Vec<usize>,
}

/// One worker's access to a lookup table, with its cache.
#[async_trait]
pub trait LookupTable: Send {
    /// The rows whose key is among `keys`, each once and in any order. `keys` has the key's columns, with their types,
    /// no null and no key twice. An outage is waited out.
    async fn get(&mut self, keys: RecordBatch) -> Result<Found, Failure>;
}

pub struct Found {
    /// With the table's columns as `streamjob_batch::plain` gives them, and no positions.
    pub rows: RecordBatch,
    /// The table's records that could not be read.
    pub bad: Vec<BadRecord>,
}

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

    /// Called after a transient error, with the tries made so far. Waits out the retry delay and
    /// answers true if there may be another try.
    async fn retry(&self, tries: u32) -> bool;
}

pub type SharedPolicy = Arc<dyn ErrorPolicy>;

/// Opens sources and sinks. The product has [`Registry`](crate::Registry), and tests have ones in memory.
#[async_trait]
pub trait Connectors: Send + Sync {
    /// Opens this worker's reader.
    async fn open_source(
        &self,
        source: &Source,
        options: ReadOptions,
        context: &Context,
    ) -> Result<Box<dyn Reader>, Failure>;

    /// Opens a source that has `lookup`. It connects when it is first asked.
    async fn open_lookup(
        &self,
        source: &Source,
        _options: LookupOptions,
        _context: &Context,
    ) -> Result<Box<dyn LookupTable>, Failure> {
        Err(streamjob_api::Invalid::new(&source.name, "cannot be looked up").into())
    }

    /// Opens this worker's writer and committer.
    async fn open_sink(
        &self,
        sink: &Sink,
        shape: Shape,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<OpenSink, Failure>;
}

/// The two halves of a sink, which run side by side: the writer takes the next checkpoint's rows
/// while the committer publishes the last one's. A `publish` ends before the next `stage` begins,
/// and what the restored checkpoint staged is published before the first `write` or `stage`.
pub struct OpenSink {
    pub writer: Box<dyn SinkWriter>,
    pub committer: Box<dyn SinkCommitter>,
}

/// How far a sink's input has come at a barrier. It is the same on all workers.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// In microseconds. It is `i64::MIN` unless the sink has a `successFile`.
    pub watermark: i64,
    /// No more rows will come, other than dead letters.
    pub has_ended: bool,
}

impl Default for Progress {
    fn default() -> Self {
        Self { watermark: i64::MIN, has_ended: false }
    }
}

/// Writes one worker's rows to a sink, or stages them for its committer.
#[async_trait]
pub trait SinkWriter: Send {
    /// Takes rows, in bounded memory. Returns the rows that were skipped, if it writes at once.
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure>;

    /// Called before each `stage`.
    fn advance(&mut self, _progress: Progress) {}

    /// Makes the rows since the last `stage` durable. `None` if there is nothing left to publish:
    /// there were no rows, or this sink writes at once and has flushed. Rows may wait for a later
    /// checkpoint, and are then staged again, but not past a last barrier or the end of the input.
    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure>;
}

/// Publishes staged output, once its checkpoint is committed.
#[async_trait]
pub trait SinkCommitter: Send {
    /// Makes staged rows visible, once, whichever worker, attempt or lineage staged them and
    /// however often it is called. Returns the rows that were skipped, the same ones every time.
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure>;

    /// Called once, after this attempt's first commit: what earlier attempts staged is either
    /// published or garbage by then. The writer may be writing meanwhile.
    async fn sweep(&mut self) {}
}
