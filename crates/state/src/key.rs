//! A table's keys, and their order in files.

use serde::{Deserialize, Serialize};

use crate::shards::hash;

/// The time of a key that is neither a window's nor a timer.
pub const NO_TIME: i64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    /// In a table of timers, when the entry is due. A window's entries are due at its start.
    pub time: i64,
    pub bytes: &'a [u8],
    /// How many of the first bytes choose the shard: those by which the operator's input is distributed.
    pub partition_length: usize,
}

impl<'a> Key<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::at(NO_TIME, bytes)
    }

    pub fn at(time: i64, bytes: &'a [u8]) -> Self {
        Self { time, bytes, partition_length: bytes.len() }
    }

    pub(crate) fn position(self) -> Position {
        Position(self.time, hash(&self.bytes[..self.partition_length]).rotate_left(24))
    }
}

/// A key's time, and its partition's hash with the shard in the highest byte. Files are sorted by this and then by
/// the key's bytes. So due timers come first, a shard's keys lie together, and an index need not repeat long keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub i64, pub u64);

impl Position {
    pub const FIRST: Self = Self(i64::MIN, 0);
    pub const LAST: Self = Self(i64::MAX, u64::MAX);

    pub fn shard(self) -> usize {
        (self.1 >> 56) as usize
    }

    pub fn first_of(time: i64, shard: usize) -> Self {
        Self(time, (shard as u64) << 56)
    }

    pub fn last_of(time: i64, shard: usize) -> Self {
        Self(time, (shard as u64) << 56 | u64::MAX >> 8)
    }
}
