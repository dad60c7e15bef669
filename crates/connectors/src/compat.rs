//! The released way to open a source or a sink, kept for programs that use it. The engine uses
//! [`Connectors`].

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_trait::async_trait;
use streamjob_api::{Failure, Sink, Source};
use streamjob_batch::Shape;
use streamjob_worker::workload::{Barrier, Context};

use crate::{BadRecord, Connectors, OpenSink, Positions, ReadOptions, Reader, Registry, SharedPolicy, Staged};

/// One worker's writer and committer as one. Calls never overlap, and come in the order of the stream:
/// `write`s, `stage`, more `write`s, `publish` of what was staged, more `write`s, `stage`.
#[async_trait]
pub trait Writer: Send {
    /// Takes rows, in bounded memory. Returns the rows that were skipped, if it writes at once.
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure>;

    /// Makes the rows since the last `stage` durable. `None` if there is nothing left to publish:
    /// there were no rows, or this sink writes at once and has flushed.
    async fn stage(&mut self, barrier: Barrier) -> Result<(Option<Staged>, Vec<BadRecord>), Failure>;

    /// Makes staged rows visible, once, whichever worker, attempt or lineage staged them and
    /// however often it is called. Returns the rows that were skipped, the same ones every time.
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure>;

    /// Called once, after this attempt's first commit: what earlier attempts staged is either
    /// published or garbage by then.
    async fn sweep(&mut self) {}
}

#[async_trait]
impl Writer for OpenSink {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        self.writer.write(rows).await
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<(Option<Staged>, Vec<BadRecord>), Failure> {
        Ok((self.writer.stage(barrier).await?, Vec::new()))
    }

    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        self.committer.publish(staged).await
    }

    async fn sweep(&mut self) {
        self.committer.sweep().await;
    }
}

/// Opens this worker's reader of `source`. `positions` are those of all workers. A column that is
/// not `needed` is not decoded, and comes back as nulls.
pub async fn open_source(
    source: &Source,
    schema: SchemaRef,
    needed: &[bool],
    positions: Positions,
    context: &Context,
) -> Result<Box<dyn Reader>, Failure> {
    let options = ReadOptions { schema, needed: needed.to_vec(), positions, is_keyed: false };
    Registry.open_source(source, options, context).await
}

/// Opens this worker's writer of `sink`.
pub async fn open_sink(
    sink: &Sink,
    shape: Shape,
    context: &Context,
    policy: SharedPolicy,
) -> Result<Box<dyn Writer>, Failure> {
    Ok(Box::new(Registry.open_sink(sink, shape, context, policy).await?))
}
