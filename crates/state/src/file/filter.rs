//! A Bloom filter, which spares a lookup 99 of 100 reads of a file that lacks its key.

use crate::key::Key;

const BITS_PER_KEY: usize = 10;
const PROBES: u32 = 6;

/// Another hash than the shard's, since the keys of one filter agree in much of that.
#[inline]
pub fn hash(key: Key) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(key.bytes, !key.time.cast_unsigned())
}

#[inline]
fn bits(hash: u64, bytes: usize) -> impl Iterator<Item = usize> {
    let probes = (0..PROBES).map(move |probe| (hash as u32).wrapping_add(probe.wrapping_mul((hash >> 32) as u32)));
    probes.map(move |probe| ((u64::from(probe) * 8 * bytes as u64) >> 32) as usize)
}

pub fn build(hashes: &[u64]) -> Vec<u8> {
    let bytes = (hashes.len() * BITS_PER_KEY).div_ceil(8).max(8);
    let mut filter = vec![0; bytes];
    hashes.iter().for_each(|&hash| bits(hash, bytes).for_each(|bit| filter[bit / 8] |= 1 << (bit % 8)));
    filter
}

#[inline]
pub fn may_contain(filter: &[u8], hash: u64) -> bool {
    bits(hash, filter.len()).all(|bit| filter.get(bit / 8).is_none_or(|byte| byte & 1 << (bit % 8) != 0))
}
