//! Says which block holds a key.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    codec::{Cursor, DecodeError, put_bytes, put_varint},
    key::Position,
};

/// Where a block lies in its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub start: u32,
    pub end: u32,
    pub checksum: u64,
}

impl Pointer {
    /// Points at the end of `file`, from `start` on.
    pub fn to_rest(file: &[u8], start: usize) -> Self {
        Self { start: start as u32, end: file.len() as u32, checksum: xxh3_64(&file[start..]) }
    }

    /// Its part of `bytes`, which begin at `offset` in the file, if that is as it was written.
    pub fn verified(self, bytes: &[u8], offset: u32) -> Option<&[u8]> {
        let range: Range<usize> = (self.start - offset) as usize..(self.end - offset) as usize;
        bytes.get(range).filter(|block| xxh3_64(block) == self.checksum)
    }
}

/// Adds a block to an index. `last_key` is needed only if the next block goes on at the same position.
pub fn put_entry(index: &mut Vec<u8>, last: Position, last_key: Option<&[u8]>, block: Pointer) {
    index.extend_from_slice(&last.0.to_le_bytes());
    index.extend_from_slice(&last.1.to_le_bytes());
    put_varint(index, block.start.into());
    put_varint(index, (block.end - block.start).into());
    index.extend_from_slice(&block.checksum.to_le_bytes());
    index.push(last_key.is_some().into());
    last_key.inspect(|key| put_bytes(index, key));
}

pub struct Index {
    /// Each with the position of its last key.
    pub blocks: Vec<(Position, Pointer)>,
    /// The last keys of those blocks whose successors go on at the same position.
    last_keys: BTreeMap<usize, Vec<u8>>,
}

impl Index {
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let (mut rest, mut blocks, mut last_keys) = (Cursor(bytes), Vec::new(), BTreeMap::new());
        while !rest.is_empty() {
            let last = Position(rest.i64()?, u64::from_le_bytes(rest.array()?));
            let (start, length) = (rest.varint()? as u32, rest.varint()? as u32);
            let end = start.checked_add(length).ok_or(DecodeError)?;
            let checksum = u64::from_le_bytes(rest.array()?);
            if rest.byte()? != 0 {
                last_keys.insert(blocks.len(), rest.bytes()?.to_vec());
            }
            blocks.push((last, Pointer { start, end, checksum }));
        }
        blocks.shrink_to_fit();
        Ok(Self { blocks, last_keys })
    }

    /// The number of the first block that ends at or after this key. It may be one past the last.
    pub fn seek(&self, position: Position, key: &[u8]) -> usize {
        let first = self.blocks.partition_point(|(last, _)| *last < position);
        let ties = self.last_keys.range(first..);
        first + ties.take_while(|(number, last)| self.blocks[**number].0 == position && last.as_slice() < key).count()
    }
}

/// The index and the filter of some consecutive data blocks: the unit in which both are cached.
pub struct Partition {
    pub(super) filter: Vec<u8>,
    pub(super) index: Index,
}

impl Partition {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut rest = Cursor(bytes);
        Ok(Self { filter: rest.bytes()?.to_vec(), index: Index::decode(rest.0)? })
    }

    pub fn memory(&self) -> usize {
        let last_keys: usize = self.index.last_keys.values().map(|key| key.len() + 64).sum();
        2 * size_of::<Self>() + self.filter.len() + size_of_val(self.index.blocks.as_slice()) + last_keys
    }
}
