//! Writes a file in memory, from records that come in order.

use super::{
    block, filter,
    index::{Pointer, put_entry},
};
use crate::{codec::put_bytes, key::Position, records::Record};

const MAGIC: [u8; 8] = *b"SJKEYS\0\x02";
/// A lookup reads one data block.
const BLOCK_BYTES: usize = 4 << 10;
const BLOCKS_PER_PARTITION: usize = 32;

/// What is known of a file without reading it.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub index: Pointer,
    pub first: Position,
    pub last: Position,
    pub entries: u64,
    /// When its oldest value was written. `None` if it holds only removals.
    pub oldest_write: Option<u64>,
}

pub struct Builder {
    file: Vec<u8>,
    summary: Summary,
    last_key: Vec<u8>,
    block_start: usize,
    /// The open partition: its index, how many blocks that has, and its keys' hashes.
    partition: Vec<u8>,
    blocks: usize,
    hashes: Vec<u64>,
    index: Vec<u8>,
}

impl Builder {
    pub fn with_capacity(bytes: usize) -> Self {
        let mut file = Vec::with_capacity(bytes);
        file.extend_from_slice(&MAGIC);
        let (summary, last_key, partition, hashes, index) = Default::default();
        Self { file, summary, last_key, block_start: MAGIC.len(), partition, blocks: 0, hashes, index }
    }

    pub fn bytes(&self) -> usize {
        self.file.len()
    }

    #[inline]
    pub fn add(&mut self, position: Position, record: Record) {
        if self.file.len() - self.block_start >= BLOCK_BYTES {
            let goes_on = position == self.summary.last;
            self.end_block(goes_on);
            if self.blocks == BLOCKS_PER_PARTITION {
                self.end_partition(goes_on);
            }
        }
        let summary = &mut self.summary;
        let previous_time = if self.file.len() == self.block_start { 0 } else { summary.last.0 };
        block::put_record(&mut self.file, previous_time, record);
        self.hashes.push(filter::hash(record.key));
        if self.file.len() - self.block_start >= BLOCK_BYTES {
            record.key.bytes.clone_into(&mut self.last_key);
        }
        if summary.entries == 0 {
            summary.first = position;
        }
        (summary.last, summary.entries) = (position, summary.entries + 1);
        if !record.value.is_empty() {
            summary.oldest_write = Some(summary.oldest_write.unwrap_or(u64::MAX).min(record.written_at));
        }
    }

    /// `goes_on` says that the next record has the same position as the last.
    fn end_block(&mut self, goes_on: bool) {
        let block = Pointer::to_rest(&self.file, self.block_start);
        put_entry(&mut self.partition, self.summary.last, goes_on.then_some(&self.last_key), block);
        (self.blocks, self.block_start) = (self.blocks + 1, self.file.len());
    }

    fn end_partition(&mut self, goes_on: bool) {
        put_bytes(&mut self.file, &filter::build(&self.hashes));
        self.file.append(&mut self.partition);
        let partition = Pointer::to_rest(&self.file, self.block_start);
        put_entry(&mut self.index, self.summary.last, goes_on.then_some(&self.last_key), partition);
        (self.blocks, self.block_start) = (0, self.file.len());
        self.hashes.clear();
    }

    /// It must have a record.
    pub fn finish(mut self) -> (Vec<u8>, Summary) {
        self.end_block(false);
        self.end_partition(false);
        self.file.append(&mut self.index);
        let index = Pointer::to_rest(&self.file, self.block_start);
        (self.file, Summary { index, ..self.summary })
    }
}
