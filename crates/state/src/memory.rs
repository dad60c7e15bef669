//! A [`Table`] that is held in memory, whole.

use std::convert::Infallible;

use crate::{
    chain::Chain,
    codec::DecodeError,
    store::{HashedKey, Store},
    table::{DueTimers, Key, Merge, Table, TableSnapshot},
};

/// How many keys are prefetched before the first of them is merged.
const PREFETCHED: usize = 64;

pub struct MemoryTable {
    pub store: Store,
    /// The files that held `store` at the last checkpoint.
    pub chain: Chain,
}

impl From<Store> for MemoryTable {
    /// No file holds any of `store` yet, so the first snapshot writes it all.
    fn from(store: Store) -> Self {
        Self { store, chain: Chain::default() }
    }
}

impl Table for MemoryTable {
    fn get_many(&self, keys: &[Key], now: u64) -> Vec<Option<Vec<u8>>> {
        keys.iter().map(|&key| self.store.get(key, now).map(<[u8]>::to_vec)).collect()
    }

    fn put(&mut self, key: Key, value: &[u8], now: u64) {
        let Ok(()) = self.store.update(key.into(), now, &mut Vec::new(), |_, new| {
            new.extend_from_slice(value);
            Ok::<_, Infallible>(())
        });
    }

    fn delete(&mut self, key: Key, now: u64) {
        self.put(key, &[], now);
    }

    fn merge_many(
        &mut self,
        operands: &mut dyn Iterator<Item = (Key, &[u8])>,
        now: u64,
        merge: &mut Merge,
    ) -> Result<(), DecodeError> {
        let (mut next, mut scratch) = (Vec::with_capacity(PREFETCHED), Vec::new());
        loop {
            next.extend(operands.take(PREFETCHED).map(|(key, operand)| (HashedKey::from(key), operand)));
            if next.is_empty() {
                return Ok(());
            }
            next.iter().for_each(|(key, _)| self.store.prefetch(key));
            for (hashed, operand) in next.drain(..) {
                self.store.update(hashed, now, &mut scratch, |old, new| merge(hashed.key, old, operand, new))?;
            }
        }
    }

    /// Hash maps have no order, so this reads all of the partition's shard.
    fn scan(&self, prefix: Key, now: u64) -> Vec<(Vec<u8>, Vec<u8>)> {
        let found = self.store.starting_with(prefix, now).map(|(key, value)| (key.to_vec(), value.to_vec()));
        let mut found: Vec<_> = found.collect();
        found.sort_unstable();
        found
    }

    fn take_timers(&mut self, watermark: i64, latest_event_time: i64) -> DueTimers {
        DueTimers(self.store.close_before(watermark, latest_event_time))
    }

    fn fired_before(&self) -> i64 {
        self.store.open_from
    }

    fn expire(&mut self, now: u64) {
        self.store.expire(now);
    }

    fn bytes(&self) -> usize {
        self.store.bytes()
    }

    fn snapshot(&mut self, name: &str) -> TableSnapshot {
        let new_file = self.chain.extend(name, &mut self.store);
        TableSnapshot { files: self.chain.files(), new_file }
    }

    fn skip_snapshot(&mut self) {
        self.store.clear_changes();
    }
}
