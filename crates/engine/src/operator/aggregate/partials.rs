//! Partial aggregates: as a worker collects them, and as a batch on the way to their keys' owners.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, LargeBinaryArray, LargeBinaryBuilder},
    datatypes::{Field, Int64Type, Schema},
};
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_sql::GroupBy;
use streamjob_state::{
    self as state, ArenaMap, Entry,
    codec::{Cursor, DecodeError},
};
use streamjob_worker::crashed;

use super::accumulator;

/// The columns of a batch of partials. The last two, the starts of the first and the last window
/// that a partial belongs to, are there only with a window.
pub const KEY: usize = 0;
const ACCUMULATOR: usize = 1;
const FIRST_WINDOW: usize = 2;
const LAST_WINDOW: usize = 3;

/// How many keys are prefetched before the first of them is merged.
const PREFETCHED: usize = 64;

/// An accumulator for each key. With a window, a key begins with the starts of its first and last
/// open window, so a row that is in many windows is still folded and sent only once.
pub struct Partials {
    plan: Arc<GroupBy>,
    map: ArenaMap,
}

impl Partials {
    /// Makes room for `keys`, since a map that grows hashes every key again.
    pub fn new(plan: &Arc<GroupBy>, keys: usize) -> Self {
        Self { plan: plan.clone(), map: ArenaMap::with_capacity(keys) }
    }

    pub fn keys(&self) -> usize {
        self.map.len()
    }

    pub fn bytes(&self) -> usize {
        self.map.bytes()
    }

    /// Each key with its accumulator.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.map.entries().map(|entry| (entry.key, entry.value.unwrap_or_default()))
    }

    pub fn merge<'a>(&mut self, mut partials: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Result<(), DecodeError> {
        let (mut next, mut merged) = (Vec::with_capacity(PREFETCHED), Vec::new());
        loop {
            next.extend(partials.by_ref().take(PREFETCHED).map(|(key, new)| (key, new, state::hash(key))));
            if next.is_empty() {
                return Ok(());
            }
            next.iter().for_each(|(.., hash)| self.map.prefetch(*hash));
            for (key, new, hash) in next.drain(..) {
                let (slot, old) = self.map.find(key, hash);
                merged.clear();
                accumulator::merge(&self.plan.aggregates, old.and_then(|old| old.value), new, &mut merged)?;
                self.map.put(
                    slot,
                    hash,
                    Entry { key, partition_length: key.len(), value: Some(&merged), written_at: 0 },
                );
            }
        }
    }

    pub fn into_batch(self) -> Result<Batch, Failure> {
        let mut builders = [(); 2].map(|()| LargeBinaryBuilder::with_capacity(self.keys(), self.bytes() / 2));
        let mut windows = vec![Vec::new(); if self.plan.window.is_some() { 2 } else { 0 }];
        for (key, accumulator) in self.iter() {
            let mut key = Cursor(key);
            for starts in &mut windows {
                starts.push(key.i64().map_err(crashed)?);
            }
            builders[KEY].append_value(key.0);
            builders[ACCUMULATOR].append_value(accumulator);
        }
        let columns = builders.iter_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef);
        let columns: Vec<_> =
            columns.chain(windows.into_iter().map(|starts| Arc::new(Int64Array::from(starts)) as _)).collect();
        let names = ["key", "accumulator", "first_window", "last_window"];
        let fields =
            names.iter().zip(&columns).map(|(name, column)| Field::new(*name, column.data_type().clone(), false));
        Batch::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns, self.keys()).map_err(crashed)
    }
}

/// The key and the accumulator in each row of a batch of partials.
pub fn read(batch: &Batch) -> impl Iterator<Item = (&[u8], &[u8])> {
    let [keys, accumulators]: [&LargeBinaryArray; 2] =
        [KEY, ACCUMULATOR].map(|column| batch.columns().column(column).as_binary());
    (0..batch.len()).map(|row| (keys.value(row), accumulators.value(row)))
}

/// The start of the first and of the last window in each row of a batch of partials.
pub fn read_windows(batch: &Batch) -> impl Iterator<Item = (i64, i64)> {
    let starts = |column| batch.columns().column(column).as_primitive::<Int64Type>().values().iter().copied();
    starts(FIRST_WINDOW).zip(starts(LAST_WINDOW))
}
