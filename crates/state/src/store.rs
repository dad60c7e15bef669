//! One table's entries on one worker: a hash map for each shard and window.

use std::{collections::BTreeMap, ops::Range};

use streamjob_api::Duration;

use crate::{
    map::{ArenaMap, Entry},
    shards::{SHARDS, hash, shard},
    table::Key,
};

/// A key, with where it is stored.
#[derive(Clone, Copy)]
pub struct HashedKey<'a> {
    pub key: Key<'a>,
    hash: u64,
    shard: usize,
}

impl<'a> From<Key<'a>> for HashedKey<'a> {
    #[inline(always)]
    fn from(key: Key<'a>) -> Self {
        let (whole, partition) = (hash(key.bytes), &key.bytes[..key.partition_length]);
        Self {
            key,
            hash: whole,
            shard: shard(if partition.len() == key.bytes.len() { whole } else { hash(partition) }),
        }
    }
}

/// A shard's maps, by the start of their window.
pub(super) type Shard = BTreeMap<i64, ArenaMap>;

pub struct Store {
    pub(super) shards: Vec<Shard>,
    pub(super) owned: Range<usize>,
    pub(super) ttl: Option<Duration>,
    /// Windows that start before this have been emitted, and are gone.
    pub open_from: i64,
    /// The bytes of the windows that closed since the last checkpoint.
    pub(super) freed: usize,
    next_expiry: u64,
}

impl Store {
    pub fn new(owned: Range<usize>, ttl: Option<Duration>) -> Self {
        let shards = std::iter::repeat_with(Shard::new).take(SHARDS).collect();
        Self { shards, owned, ttl, open_from: i64::MIN, freed: 0, next_expiry: 0 }
    }

    /// What was last written before this moment has expired.
    fn deadline(&self, now: u64) -> u64 {
        self.ttl.map_or(0, |ttl| now.saturating_sub(ttl.millis()))
    }

    pub fn get(&self, key: Key, now: u64) -> Option<&[u8]> {
        let HashedKey { hash, shard, .. } = key.into();
        let entry = self.shards[shard].get(&key.time)?.find(key.bytes, hash).1?;
        entry.value.filter(|_| entry.written_at >= self.deadline(now))
    }

    /// The keys and values in the shard and window of `prefix` that begin with it, in no order.
    pub fn starting_with(&self, prefix: Key, now: u64) -> impl Iterator<Item = (&[u8], &[u8])> {
        let map = self.shards[HashedKey::from(prefix).shard].get(&prefix.time);
        let live =
            map.into_iter().flat_map(ArenaMap::entries).filter(move |entry| entry.written_at >= self.deadline(now));
        live.filter_map(move |entry| entry.key.starts_with(prefix.bytes).then_some(entry.key).zip(entry.value))
    }

    /// See [`ArenaMap::prefetch`].
    #[inline]
    pub fn prefetch(&self, key: &HashedKey) {
        self.shards[key.shard].get(&key.key.time).inspect(|map| map.prefetch(key.hash));
    }

    /// Lets `change` write a key's new value to `scratch`, given the old one. Leaving it empty removes the key.
    #[inline]
    pub fn update<E>(
        &mut self,
        HashedKey { key, hash, shard }: HashedKey,
        now: u64,
        scratch: &mut Vec<u8>,
        change: impl FnOnce(Option<&[u8]>, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let deadline = self.deadline(now);
        let map = self.shards[shard].entry(key.time).or_default();
        let (slot, old) = map.find(key.bytes, hash);
        let old = old.filter(|old| old.written_at >= deadline).and_then(|old| old.value);
        scratch.clear();
        change(old, scratch)?;
        let new = (!scratch.is_empty()).then_some(scratch.as_slice());
        if old != new || self.ttl.is_some() {
            map.put(slot, hash, Entry { key: key.bytes, value: new, written_at: self.ttl.map_or(0, |_| now) });
        }
        Ok(())
    }

    /// Takes out the windows that start before `start`, oldest first. For `latest`, see [`crate::Table::take_timers`].
    pub fn close_before(&mut self, start: i64, latest: i64) -> Vec<(i64, ArenaMap)> {
        let mut closed = Vec::new();
        if start > self.open_from {
            for shard in &mut self.shards[self.owned.clone()] {
                while let Some(first) = shard.first_entry().filter(|first| *first.key() < start) {
                    closed.push(first.remove_entry());
                }
            }
            closed.sort_by_key(|(start, _)| *start);
            self.freed += closed.iter().map(|(_, map)| map.bytes()).sum::<usize>();
            let last = closed.iter().map(|(start, _)| *start).rfind(|start| *start <= latest);
            let past_last = last.map_or(self.open_from, |start| start + 1);
            self.open_from = if start == i64::MAX { past_last } else { start };
        }
        closed
    }

    /// Frees expired keys. It looks at every key, so it does so only twice in each lifetime.
    pub fn expire(&mut self, now: u64) {
        if let Some(ttl) = self.ttl.filter(|_| now >= self.next_expiry) {
            let deadline = self.deadline(now);
            self.shards.iter_mut().flat_map(Shard::values_mut).for_each(|map| map.expire(deadline));
            self.next_expiry = now.saturating_add(ttl.millis() / 2);
        }
    }

    pub fn owns(&self, key: &[u8]) -> bool {
        self.owned.contains(&shard(hash(key)))
    }

    /// Every key, with the start of its window.
    pub fn entries(&self) -> impl Iterator<Item = (i64, Entry<'_>)> {
        self.shards.iter().flatten().flat_map(|(&window, map)| map.entries().map(move |entry| (window, entry)))
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().flat_map(Shard::values).map(ArenaMap::bytes).sum()
    }

    /// Forgets which entries changed.
    pub fn clear_changes(&mut self) {
        self.freed = 0;
        for shard in &mut self.shards {
            shard.values_mut().for_each(ArenaMap::clear_changes);
            shard.retain(|_, map| !map.is_empty());
        }
    }
}
