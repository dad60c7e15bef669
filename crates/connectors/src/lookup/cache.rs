//! Remembers a table's answers by key, and asks it only for the other keys.
//!
//! Keys leave in the order in which they came, which is also the order in which they expire. So the rows can stay in
//! the batches that the table answered with, and a batch is freed with its last key.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::{
    array::{RecordBatch, UInt32Array},
    compute::{interleave_record_batch, take_record_batch},
};
use async_trait::async_trait;
use streamjob_api::{Failure, Lookup};
use streamjob_worker::crashed;

use super::keys::{Key, Keys};
use crate::{Found, LookupTable};

const DEFAULT_TTL: Duration = Duration::from_secs(60);
const DEFAULT_KEYS: u32 = 100_000;
/// A key may have any number of rows, so the number of keys does not limit the memory.
const MAX_BYTES: usize = 128 << 20;

pub struct Cached<T> {
    /// It may answer with rows of other keys too, which are dropped.
    table: T,
    keys: Keys,
    ttl: Duration,
    most_keys: usize,
    caches_missing: bool,
    entries: HashMap<Key, Entry>,
    oldest_first: VecDeque<Key>,
    bytes: usize,
}

struct Entry {
    answer: Arc<RecordBatch>,
    /// The key's rows in `answer`.
    rows: Vec<u32>,
    asked: Instant,
    bytes: usize,
}

impl<T: LookupTable> Cached<T> {
    pub fn new(table: T, keys: Keys, spec: &Lookup) -> Self {
        Self {
            table,
            keys,
            ttl: spec.cache_ttl.map_or(DEFAULT_TTL, |ttl| ttl.std()),
            most_keys: spec.cache_keys.unwrap_or(DEFAULT_KEYS) as usize,
            caches_missing: spec.cache_missing != Some(false),
            entries: HashMap::new(),
            oldest_first: VecDeque::new(),
            bytes: 0,
        }
    }

    async fn get_at(&mut self, keys: RecordBatch, now: Instant) -> Result<Found, Failure> {
        self.evict(now);
        let (wanted, mut bad) = (self.keys.encode(&keys)?, Vec::new());
        let unknown = (0..wanted.len() as u32).filter(|&row| !self.entries.contains_key(&wanted[row as usize]));
        let unknown = UInt32Array::from_iter_values(unknown);
        if !unknown.is_empty() {
            let asked = if unknown.len() == wanted.len() { Ok(keys) } else { take_record_batch(&keys, &unknown) };
            let found = self.table.get(asked.map_err(crashed)?).await?;
            self.insert(unknown.values().iter().map(|&row| &wanted[row as usize]), found.rows, now)?;
            bad = found.bad;
        }
        let rows = self.rows_of(&wanted)?;
        self.evict(now);
        Ok(Found { rows, bad })
    }

    fn insert<'a>(
        &mut self,
        keys: impl Iterator<Item = &'a Key>,
        rows: RecordBatch,
        asked: Instant,
    ) -> Result<(), Failure> {
        let mut index = self.keys.index(&rows)?;
        let (row_bytes, answer) = (rows.get_array_memory_size() / rows.num_rows().max(1), Arc::new(rows));
        let empty = Arc::new(RecordBatch::new_empty(self.keys.schema.clone()));
        for key in keys {
            let rows = index.remove(key).unwrap_or_default();
            if (self.caches_missing || !rows.is_empty()) && !self.entries.contains_key(key) {
                let (answer, bytes) =
                    (if rows.is_empty() { &empty } else { &answer }, key.len() + rows.len() * row_bytes);
                self.entries.insert(key.clone(), Entry { answer: answer.clone(), rows, asked, bytes });
                self.oldest_first.push_back(key.clone());
                self.bytes += bytes;
            }
        }
        Ok(())
    }

    fn rows_of(&self, keys: &[Key]) -> Result<RecordBatch, Failure> {
        let (mut answers, mut numbers, mut picked) = (Vec::new(), HashMap::new(), Vec::new());
        for entry in keys.iter().filter_map(|key| self.entries.get(key)).filter(|entry| !entry.rows.is_empty()) {
            let number = *numbers.entry(Arc::as_ptr(&entry.answer)).or_insert_with(|| {
                answers.push(&*entry.answer);
                answers.len() - 1
            });
            picked.extend(entry.rows.iter().map(|&row| (number, row as usize)));
        }
        if picked.is_empty() {
            return Ok(RecordBatch::new_empty(self.keys.schema.clone()));
        }
        interleave_record_batch(&answers, &picked).map_err(crashed)
    }

    fn evict(&mut self, now: Instant) {
        while let Some(oldest) = self.oldest_first.front().and_then(|key| self.entries.get(key))
            && (now - oldest.asked >= self.ttl || self.entries.len() > self.most_keys || self.bytes > MAX_BYTES)
        {
            self.bytes -= oldest.bytes;
            self.oldest_first.pop_front().and_then(|key| self.entries.remove(&key));
        }
    }
}

#[async_trait]
impl<T: LookupTable> LookupTable for Cached<T> {
    async fn get(&mut self, keys: RecordBatch) -> Result<Found, Failure> {
        self.get_at(keys, Instant::now()).await
    }
}

#[cfg(test)]
mod tests {
    use arrow::{
        array::{AsArray, Int32Array},
        datatypes::Int32Type,
    };
    use futures::executor::block_on;
    use serde_json::json;

    use super::*;
    use crate::LookupOptions;

    fn batch(values: Vec<i32>) -> RecordBatch {
        RecordBatch::try_from_iter_with_nullable([("k", Arc::new(Int32Array::from(values)) as _, true)]).unwrap()
    }

    fn values(batch: &RecordBatch) -> Vec<i32> {
        batch.column(0).as_primitive::<Int32Type>().values().to_vec()
    }

    /// The key `k` has `k` rows. It holds the keys that it was asked for.
    struct Table(Vec<i32>);

    #[async_trait]
    impl LookupTable for Table {
        async fn get(&mut self, keys: RecordBatch) -> Result<Found, Failure> {
            self.0.extend(values(&keys));
            Ok(Found {
                rows: batch(values(&keys).into_iter().flat_map(|k| vec![k; k as usize]).collect()),
                bad: vec![],
            })
        }
    }

    #[test]
    fn only_keys_that_are_new_expired_or_evicted_are_asked_for() {
        let requests = [(0, vec![0, 1, 2]), (30, vec![2, 3, 0]), (60, vec![1, 3])];
        for (spec, asked) in [
            (json!({}), vec![0, 1, 2, 3, 1]),
            (json!({"cacheTtl": "61s"}), vec![0, 1, 2, 3]),
            (json!({"cacheTtl": "0s"}), vec![0, 1, 2, 2, 3, 0, 1, 3]),
            (json!({"cacheTtl": "1h", "cacheMissing": false}), vec![0, 1, 2, 3, 0]),
            (json!({"cacheTtl": "1h", "cacheKeys": 2}), vec![0, 1, 2, 3, 0, 1]),
        ] {
            let options = LookupOptions { schema: batch(vec![]).schema(), needed: vec![true], key: vec![0] };
            let lookup = serde_json::from_value(spec.clone()).unwrap();
            let (mut cached, start) =
                (Cached::new(Table(vec![]), Keys::new(&options).unwrap(), &lookup), Instant::now());
            for (second, keys) in requests.clone() {
                let found = block_on(cached.get_at(batch(keys.clone()), start + Duration::from_secs(second))).unwrap();
                assert_eq!(
                    values(&found.rows),
                    values(&block_on(Table(vec![]).get(batch(keys))).unwrap().rows),
                    "{spec}"
                );
            }
            assert_eq!(cached.table.0, asked, "{spec}");
        }
    }
}
