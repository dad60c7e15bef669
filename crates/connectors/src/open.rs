//! How a pipeline opens its sources and sinks.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_trait::async_trait;
use streamjob_api::{Failure, Sink, Source};
use streamjob_batch::Shape;
use streamjob_worker::workload::{Barrier, Context};
use tokio::sync::Mutex;

use crate::{BadRecord, Positions, Reader, SharedPolicy, Staged, Writer};

/// Opens sources and sinks. The product has [`Registry`], and tests have ones in memory.
#[async_trait]
pub trait Connectors: Send + Sync {
    /// Opens this worker's reader. `positions` are those of all workers. A column that is not
    /// `needed` is not decoded, and comes back as nulls.
    async fn open_source(
        &self,
        source: &Source,
        schema: SchemaRef,
        needed: &[bool],
        positions: Positions,
        context: &Context,
    ) -> Result<Box<dyn Reader>, Failure>;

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
/// while the committer publishes the last one's. A `publish` ends before the next `stage` begins.
pub struct OpenSink {
    pub writer: Box<dyn SinkWriter>,
    pub committer: Box<dyn SinkCommitter>,
}

#[async_trait]
pub trait SinkWriter: Send {
    /// Takes rows, in bounded memory. Returns the rows that were skipped, if it writes at once.
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure>;

    /// Makes the rows since the last `stage` durable. `None` if there is nothing left to publish:
    /// there were no rows, or this sink writes at once and has flushed.
    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure>;
}

#[async_trait]
pub trait SinkCommitter: Send {
    /// Makes staged rows visible, once, whichever worker, attempt or lineage staged them and
    /// however often it is called. Returns the rows that were skipped, the same ones every time.
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure>;

    /// Called once, after this attempt's first commit: what earlier attempts staged is either
    /// published or garbage by then.
    async fn sweep(&mut self) {}
}

/// The built-in connectors.
pub struct Registry;

#[async_trait]
impl Connectors for Registry {
    async fn open_source(
        &self,
        source: &Source,
        schema: SchemaRef,
        needed: &[bool],
        positions: Positions,
        context: &Context,
    ) -> Result<Box<dyn Reader>, Failure> {
        crate::open_source(source, schema, needed, positions, context).await
    }

    async fn open_sink(
        &self,
        sink: &Sink,
        shape: Shape,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<OpenSink, Failure> {
        let whole = Arc::new(Mutex::new(crate::open_sink(sink, shape, context, policy).await?));
        Ok(OpenSink { writer: Box::new(Half(whole.clone())), committer: Box::new(Half(whole)) })
    }
}

struct Half(Arc<Mutex<Box<dyn Writer>>>);

#[async_trait]
impl SinkWriter for Half {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        self.0.lock().await.write(rows).await
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        Ok(self.0.lock().await.stage(barrier).await?.0)
    }
}

#[async_trait]
impl SinkCommitter for Half {
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        self.0.lock().await.publish(staged).await
    }

    async fn sweep(&mut self) {
        self.0.lock().await.sweep().await;
    }
}
