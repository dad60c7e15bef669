//! Finds the last change of each key. A commit's deletes apply only to earlier commits, so it must hold no other.

use std::{collections::HashSet, sync::Arc};

use arrow::{
    array::{BooleanArray, RecordBatch, UInt64Array},
    compute::filter_record_batch,
};
use streamjob_api::Failure;
use streamjob_worker::crashed;
use xxhash_rust::xxh3::xxh3_128;

use crate::row_buffer::{Partitioned, comparable_rows};

/// What a key takes in [`LastRows`], just after its set has grown.
pub const BYTES_PER_KEY: usize = 56;

/// Keys are told apart by 128 bits of hash, so that long ones take no more memory.
fn hashes(rows: &RecordBatch, key: &[usize]) -> Result<Vec<u128>, Failure> {
    let keys = comparable_rows(rows.project(key).map_err(crashed)?.columns())?;
    Ok(keys.iter().map(|key| xxh3_128(key.as_ref())).collect())
}

/// Divides `rows` by their key into `shares`, which are named `prefix` and a number.
pub fn scatter(rows: &RecordBatch, key: &[usize], shares: usize, prefix: &str) -> Result<Partitioned, Failure> {
    let numbers: UInt64Array = hashes(rows, key)?.into_iter().map(|hash| hash as u64 % shares as u64).collect();
    Partitioned::by(rows, &[Arc::new(numbers.clone())], |row| Ok(format!("{prefix}{}", numbers.value(row))))
}

#[derive(Default)]
pub struct LastRows(HashSet<u128>);

impl LastRows {
    /// Takes batches from the newest to the oldest, and leaves out the rows whose key has a later one.
    pub fn filter(&mut self, rows: &RecordBatch, key: &[usize]) -> Result<RecordBatch, Failure> {
        let mut is_last: Vec<_> = hashes(rows, key)?.into_iter().rev().map(|hash| self.0.insert(hash)).collect();
        is_last.reverse();
        filter_record_batch(rows, &BooleanArray::from(is_last)).map_err(crashed)
    }
}
