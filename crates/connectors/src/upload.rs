//! Encodes rows into an object while it is uploaded, so that a large file is never in memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::{TryStreamExt, stream::BoxStream};
use object_store::{ObjectStore, buffered::BufWriter, path::Path};
use streamjob_api::Failure;
use streamjob_worker::{StateLimits, workload::Context};
use tokio::io::AsyncWriteExt;

use crate::{format::FileEncoder, row_buffer::Rows, stopwatch::compute};

/// A larger file is uploaded in parts of this size. S3 takes none below 5 MiB.
const PART_BYTES: usize = 6 << 20;
const MAX_ROW_GROUP_BYTES: usize = 64 << 20;
const MAX_FILES_AT_ONCE: usize = 16;

/// How a sink that buffers rows divides its share of the worker's memory: half for waiting rows, and half for the
/// files that are being written.
#[derive(Clone, Copy)]
pub struct Memory(usize);

impl Memory {
    pub fn of(context: &Context) -> Self {
        Self(StateLimits::of(&context.order).sink_memory as usize)
    }

    pub fn waiting_rows(self) -> usize {
        self.0 / 2
    }

    pub fn row_group(self) -> usize {
        (self.0 / 4).clamp(1 << 20, MAX_ROW_GROUP_BYTES)
    }

    /// How many files of these partitions may be written side by side.
    pub fn files_at_once<'a>(self, partitions: impl Iterator<Item = &'a Rows>) -> usize {
        let largest = partitions.map(|rows| rows.bytes).max().unwrap_or_default();
        // A file's rows, the same again once encoded, and the encoder's own tables.
        let each = (2 * largest).min(self.row_group() + 3 * PART_BYTES) + (512 << 10);
        (self.0 / 2 / each).clamp(1, MAX_FILES_AT_ONCE)
    }
}

pub enum UploadError {
    /// The upload can be tried again from its first row.
    Outage(object_store::Error),
    Failed(Failure),
}

impl From<Failure> for UploadError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub struct Uploaded {
    pub bytes: u64,
    /// The end of the file, with any footer.
    pub tail: Bytes,
}

/// Takes `rows` until they end or the file has about `max_bytes`. The object appears whole, or not at all.
pub async fn upload(
    store: Arc<dyn ObjectStore>,
    path: Path,
    mut encoder: Box<dyn FileEncoder>,
    rows: &mut BoxStream<'_, Result<RecordBatch, Failure>>,
    max_bytes: u64,
    context: &Context,
) -> Result<Uploaded, UploadError> {
    let mut object = BufWriter::with_capacity(store, path, PART_BYTES).with_max_concurrency(2);
    let written = async {
        let mut bytes = 0;
        while let Some(batch) = rows.try_next().await? {
            let encode = move || encoder.write(&batch).map(|()| (encoder.take_output(), encoder));
            let output;
            (output, encoder) = compute(encode).await??;
            bytes += output.len() as u64;
            object.put(output.into()).await.map_err(UploadError::Outage)?;
            context.host.progress();
            if bytes >= max_bytes {
                break;
            }
        }
        let tail = Bytes::from(compute(|| encoder.finish()).await??);
        object.put(tail.clone()).await.map_err(UploadError::Outage)?;
        Ok(Uploaded { bytes: bytes + tail.len() as u64, tail })
    };
    let written = written.await;
    if written.is_err() {
        object.abort().await.ok();
        return written;
    }
    let outage = |error: std::io::Error| object_store::Error::Generic { store: "upload", source: error.into() };
    object.shutdown().await.map_err(|error| UploadError::Outage(error.downcast().unwrap_or_else(outage)))?;
    written
}
