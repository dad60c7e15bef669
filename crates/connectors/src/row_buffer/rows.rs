//! The rows of one partition, wherever they are kept.

use std::{ops::Range, sync::Arc};

use arrow::{array::RecordBatch, compute::concat_batches};
use futures::{StreamExt, stream, stream::BoxStream};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use super::file::{BlockFile, Extent};

/// Slices of batches are joined into chunks of about this size.
const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_READ_AHEAD: usize = 4;

/// A partition's share of a batch in memory.
#[derive(Clone)]
pub struct Slice {
    /// The batch's number in the order of arrival.
    pub serial: u64,
    pub batch: Arc<RecordBatch>,
    pub rows: Range<usize>,
    pub bytes: usize,
}

enum Chunk {
    Spilled(Arc<BlockFile>, Extent),
    InMemory(Vec<Slice>),
}

#[derive(Clone, Default)]
pub struct Rows {
    /// These are older than those in memory.
    pub(super) spilled: Vec<(Arc<BlockFile>, Extent)>,
    pub(super) in_memory: Vec<Slice>,
    pub count: usize,
    /// Their size as Arrow columns.
    pub bytes: usize,
    /// When the first came, in milliseconds since 1970.
    pub(super) since: u64,
}

impl Rows {
    pub fn oldest_first(&self) -> BoxStream<'static, Result<RecordBatch, Failure>> {
        read(self.chunks())
    }

    /// Within a batch, the oldest row is still the first.
    pub fn newest_first(&self) -> BoxStream<'static, Result<RecordBatch, Failure>> {
        read(self.chunks().into_iter().rev().collect())
    }

    fn chunks(&self) -> Vec<Chunk> {
        let spilled = self.spilled.iter().map(|(file, block)| Chunk::Spilled(file.clone(), *block));
        spilled.chain(chunked(&self.in_memory).map(|slices| Chunk::InMemory(slices.to_vec()))).collect()
    }
}

fn read(chunks: Vec<Chunk>) -> BoxStream<'static, Result<RecordBatch, Failure>> {
    let batches = stream::iter(chunks).map(|chunk| async move {
        match chunk {
            Chunk::Spilled(file, block) => file.rows(block).await,
            Chunk::InMemory(slices) => join(&slices),
        }
    });
    batches.buffered(CHUNKS_READ_AHEAD).boxed()
}

pub fn chunked(slices: &[Slice]) -> impl Iterator<Item = &[Slice]> {
    let mut bytes = 0;
    slices.split_inclusive(move |slice| {
        bytes += slice.bytes;
        let is_full = bytes >= CHUNK_BYTES;
        bytes = if is_full { 0 } else { bytes };
        is_full
    })
}

/// `slices` is not empty.
pub fn join(slices: &[Slice]) -> Result<RecordBatch, Failure> {
    let batches: Vec<_> = slices.iter().map(|slice| slice.batch.slice(slice.rows.start, slice.rows.len())).collect();
    concat_batches(batches[0].schema_ref(), &batches).map_err(crashed)
}
