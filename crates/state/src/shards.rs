//! Keys are spread over a fixed number of shards, and each worker owns a range of them.

use std::ops::Range;

pub const SHARDS: usize = 256;

#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// The shard of a key with this hash. It takes bits from the middle, since hash maps use those at either end.
pub fn shard(hash: u64) -> usize {
    (hash >> 32) as usize % SHARDS
}

/// The worker that holds a key with this hash.
pub fn owner(hash: u64, workers: usize) -> usize {
    shard(hash) * workers / SHARDS
}

/// The shards of `worker`.
pub fn owned(worker: usize, workers: usize) -> Range<usize> {
    (worker * SHARDS).div_ceil(workers)..((worker + 1) * SHARDS).div_ceil(workers)
}
