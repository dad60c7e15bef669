//! What memory holds of one table: a hash map for each shard and time.

use std::{collections::BTreeMap, ops::Range};

use streamjob_api::Duration;

use crate::{
    key::Key,
    map::{ArenaMap, Entry},
    records::{Record, Records},
    shards::{SHARDS, hash, shard},
};

/// What a map costs beside its own allocations, in a tree whose nodes are half full.
const MAP_BYTES: usize = 2 * size_of::<(i64, ArenaMap)>();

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

#[inline(always)]
fn entry<'a>(key: Key<'a>, value: &'a [u8], written_at: u64) -> Entry<'a> {
    Entry {
        key: key.bytes,
        partition_length: key.partition_length,
        value: (!value.is_empty()).then_some(value),
        written_at,
    }
}

#[inline]
pub fn record(time: i64, Entry { key, partition_length, value, written_at }: Entry) -> Record {
    Record { key: Key { time, bytes: key, partition_length }, value: value.unwrap_or_default(), written_at }
}

/// The sums of [`ArenaMap::sizes`].
#[derive(Default)]
struct Sizes {
    memory: usize,
    changed: usize,
}

impl Sizes {
    #[inline(always)]
    fn track<T>(&mut self, map: &mut ArenaMap, change: impl FnOnce(&mut ArenaMap) -> T) -> T {
        let before = map.sizes();
        let outcome = change(map);
        let after = map.sizes();
        (self.memory, self.changed) = (self.memory + after.0 - before.0, self.changed + after.1 - before.1);
        outcome
    }

    #[inline(always)]
    fn map_at<'a>(&mut self, shard: &'a mut BTreeMap<i64, ArenaMap>, time: i64) -> &'a mut ArenaMap {
        shard.entry(time).or_insert_with(|| {
            self.memory += MAP_BYTES;
            ArenaMap::default()
        })
    }

    fn forget(&mut self, map: &ArenaMap) {
        let (memory, changed) = map.sizes();
        (self.memory, self.changed) = (self.memory - memory - MAP_BYTES, self.changed - changed);
    }
}

pub struct Store {
    shards: Vec<BTreeMap<i64, ArenaMap>>,
    pub owned: Range<usize>,
    pub ttl: Option<Duration>,
    /// Memory has every key, so one that it lacks does not exist. Otherwise it is a cache of the files.
    pub is_whole: bool,
    sizes: Sizes,
    /// The shards at which eviction and the taking of changes go on.
    next_evicted: usize,
    next_taken: usize,
    next_expiry: u64,
}

impl Store {
    pub fn new(owned: Range<usize>, ttl: Option<Duration>, is_whole: bool) -> Self {
        let shards = std::iter::repeat_with(BTreeMap::new).take(SHARDS).collect();
        Self { shards, owned, ttl, is_whole, sizes: Sizes::default(), next_evicted: 0, next_taken: 0, next_expiry: 0 }
    }

    /// What was last written before this moment has expired.
    pub fn deadline(&self, now: u64) -> u64 {
        self.ttl.map_or(0, |ttl| now.saturating_sub(ttl.millis()))
    }

    pub fn memory(&self) -> usize {
        self.sizes.memory
    }

    /// The size of the entries that no file has yet.
    pub fn changed(&self) -> usize {
        self.sizes.changed
    }

    /// The size of all entries.
    pub fn bytes(&self) -> usize {
        self.shards.iter().flat_map(BTreeMap::values).map(ArenaMap::bytes).sum()
    }

    pub fn first_time(&self) -> Option<i64> {
        self.shards[self.owned.clone()].iter().filter_map(|shard| shard.keys().next().copied()).min()
    }

    /// Whether memory has the key's value or its removal.
    pub fn has(&self, key: &HashedKey) -> bool {
        self.shards[key.shard].get(&key.key.time).is_some_and(|map| map.find(key.key.bytes, key.hash).1.is_some())
    }

    pub fn get(&mut self, HashedKey { key, hash, shard }: HashedKey, now: u64) -> Option<Vec<u8>> {
        let deadline = self.deadline(now);
        let map = self.shards[shard].get_mut(&key.time)?;
        let (slot, entry) = map.find(key.bytes, hash);
        let value =
            entry.filter(|entry| entry.written_at >= deadline).and_then(|entry| entry.value).map(<[u8]>::to_vec);
        map.touch(slot);
        value
    }

    /// The records and removals in the shard and at the time of `prefix` that begin with it, in no order.
    pub fn starting_with(&self, prefix: Key) -> impl Iterator<Item = Record<'_>> {
        let map = self.shards[HashedKey::from(prefix).shard].get(&prefix.time);
        let entries = map.into_iter().flat_map(ArenaMap::entries_and_removals);
        entries.filter(move |entry| entry.key.starts_with(prefix.bytes)).map(move |entry| record(prefix.time, entry))
    }

    /// See [`ArenaMap::prefetch`].
    #[inline]
    pub fn prefetch(&self, key: &HashedKey) {
        self.shards[key.shard].get(&key.key.time).inspect(|map| map.prefetch(key.hash));
    }

    /// Keeps what the files hold for a key, unless memory knows better. An empty value says that they hold nothing.
    pub fn cache(&mut self, HashedKey { key, hash, shard }: HashedKey, value: &[u8], written_at: u64) {
        let map = self.sizes.map_at(&mut self.shards[shard], key.time);
        if map.find(key.bytes, hash).1.is_none() {
            self.sizes.track(map, |map| map.add_saved(hash, entry(key, value, written_at)));
        }
    }

    /// Lets `change` write a key's new value to `scratch`, given the one in memory. Leaving it empty removes the key.
    #[inline]
    pub fn update<E>(
        &mut self,
        HashedKey { key, hash, shard }: HashedKey,
        now: u64,
        scratch: &mut Vec<u8>,
        change: impl FnOnce(Option<&[u8]>, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let deadline = self.deadline(now);
        let map = self.sizes.map_at(&mut self.shards[shard], key.time);
        let (slot, found) = map.find(key.bytes, hash);
        let old = found.filter(|old| old.written_at >= deadline).and_then(|old| old.value);
        scratch.clear();
        change(old, scratch)?;
        let new = entry(key, scratch, self.ttl.map_or(0, |_| now));
        if old == new.value && self.ttl.is_none() && (found.is_some() || self.is_whole) {
            map.touch(slot);
            return Ok(());
        }
        let is_appended = old.is_none_or(|old| old.len() != scratch.len());
        self.sizes.track(map, |map| {
            if is_appended {
                map.reserve(key.bytes.len() + scratch.len());
            }
            map.write(slot, hash, new, !self.is_whole);
        });
        Ok(())
    }

    /// Takes out the maps of times before `time`, the earliest first.
    pub fn take_before(&mut self, time: i64) -> Vec<(i64, ArenaMap)> {
        let mut taken = Vec::new();
        for shard in &mut self.shards[self.owned.clone()] {
            taken.extend(shard.extract_if(..time, |_, _| true));
        }
        taken.iter().for_each(|(_, map)| self.sizes.forget(map));
        taken.sort_by_key(|(time, _)| *time);
        taken
    }

    /// Changes each map of a shard, and drops those that are then empty.
    fn change_shard(&mut self, shard: usize, mut change: impl FnMut(i64, &mut ArenaMap)) {
        self.shards[shard].retain(|time, map| {
            self.sizes.track(map, |map| change(*time, map));
            if map.is_empty() {
                self.sizes.forget(map);
            }
            !map.is_empty()
        });
    }

    /// Frees expired keys. It looks at every key, so it does so only twice in each lifetime.
    pub fn expire(&mut self, now: u64) {
        if let Some(ttl) = self.ttl.filter(|_| now >= self.next_expiry) {
            let deadline = self.deadline(now);
            self.owned.clone().for_each(|shard| self.change_shard(shard, |_, map| map.expire(deadline)));
            self.next_expiry = now.saturating_add(ttl.millis() / 2);
        }
    }

    /// Copies out changes, shard by shard until it has about `bytes` of them, and forgets that they changed.
    pub fn take_changes(&mut self, bytes: usize) -> Records {
        let (before, keep_removals) = (self.changed(), !self.is_whole);
        let changes: usize = self.shards.iter().flat_map(BTreeMap::values).map(ArenaMap::changes).sum();
        let mut records = if bytes >= before { Records::with_capacity(changes, before) } else { Records::default() };
        let (start, count) = (self.next_taken, self.owned.len());
        for turn in (start..start + count).map(|turn| turn % count) {
            if before - self.changed() > bytes {
                self.next_taken = turn;
                break;
            }
            self.change_shard(self.owned.start + turn, |time, map| {
                map.take_changes(keep_removals, |entry| records.push(record(time, entry)));
            });
        }
        records
    }

    /// Copies out every entry that has a value, and forgets what changed.
    pub fn take_all(&mut self) -> Records {
        let mut records = Records::default();
        for shard in self.owned.clone() {
            self.change_shard(shard, |time, map| {
                map.take_changes(false, |_| {});
                map.entries().for_each(|entry| records.push(record(time, entry)));
            });
        }
        records
    }

    /// Drops entries that have not changed, until it takes at most `memory` or only changes are left.
    /// Files must have all that [`Self::take_changes`] has given.
    pub fn evict(&mut self, memory: usize) {
        for _ in 0..2 * self.owned.len() {
            if self.memory() <= memory {
                break;
            }
            (self.is_whole, self.next_evicted) = (false, (self.next_evicted + 1) % self.owned.len());
            self.change_shard(self.owned.start + self.next_evicted, |_, map| map.evict());
        }
    }

    /// Takes over the entries of `newer`, in place of its own for their keys.
    pub fn absorb(&mut self, newer: Self) {
        for (shard, maps) in self.shards.iter_mut().zip(newer.shards) {
            for (time, newer) in maps {
                let map = self.sizes.map_at(shard, time);
                self.sizes.track(map, |map| map.absorb(&newer));
            }
        }
    }
}
