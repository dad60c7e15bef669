//! Keyed state: bytes under a key, in 256 shards.
//!
//! Everything here that makes or reads bytes is part of the checkpoint format, which
//! `docs/state-format.md` describes and golden files pin.

mod chain;
pub mod codec;
mod file;
mod store;
mod table;
#[cfg(test)]
mod tests;
pub mod value;

use std::ops::Range;

pub use chain::Chain;
pub use store::{NO_WINDOW, Store};
pub use table::{Entry, Table};

pub const SHARDS: usize = 256;

#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// The shard of a key with this hash. The hash tables use the bits at either end.
pub fn shard(hash: u64) -> usize {
    (hash >> 32) as usize % SHARDS
}

/// The worker that holds a key with this hash.
pub fn owner(hash: u64, workers: usize) -> usize {
    shard(hash) * workers / SHARDS
}

pub fn owned(worker: usize, workers: usize) -> Range<usize> {
    (worker * SHARDS).div_ceil(workers)..((worker + 1) * SHARDS).div_ceil(workers)
}
