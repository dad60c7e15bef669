//! One node's state on one worker: a table for each shard and window.

use std::{collections::BTreeMap, ops::Range};

use streamjob_api::Duration;

use super::{SHARDS, Table, table::Entry};

/// The window of state that has none.
pub const NO_WINDOW: i64 = 0;

/// A shard's tables, by the start of their window.
pub(super) type Shard = BTreeMap<i64, Table>;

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

    pub fn get(&self, key: &[u8], now: u64) -> Option<&[u8]> {
        let hash = super::hash(key);
        let entry = self.shards[super::shard(hash)].get(&NO_WINDOW)?.find(key, hash).1?;
        entry.value.filter(|_| entry.touched >= self.deadline(now))
    }

    /// See [`Table::warm`].
    #[inline]
    pub fn warm(&self, window: i64, hash: u64) {
        self.shards[super::shard(hash)].get(&window).inspect(|table| table.warm(hash));
    }

    /// Lets `change` write a key's new value to `value`, given the old one; leaving it empty
    /// removes the key. Returns whether the value differs.
    pub fn update<E>(
        &mut self,
        (window, key): (i64, &[u8]),
        now: u64,
        value: &mut Vec<u8>,
        change: impl FnOnce(Option<&[u8]>, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<bool, E> {
        let (hash, deadline) = (super::hash(key), self.deadline(now));
        let table = self.shards[super::shard(hash)].entry(window).or_default();
        let (slot, old) = table.find(key, hash);
        let old = old.filter(|old| old.touched >= deadline).and_then(|old| old.value);
        value.clear();
        change(old, value)?;
        let new = (!value.is_empty()).then_some(value.as_slice());
        let differs = old != new;
        if differs || self.ttl.is_some() {
            table.put(slot, hash, Entry { key, value: new, touched: self.ttl.map_or(0, |_| now) });
        }
        Ok(differs)
    }

    /// Takes out the windows that start before `start`, oldest first.
    ///
    /// The end of the input closes every window, but a later run may bring later rows. For those the
    /// windows stay open that start after `latest`, the latest time that moved a watermark: a row from
    /// the far future must not close all windows before its own.
    pub fn close_before(&mut self, start: i64, latest: i64) -> Vec<(i64, Table)> {
        let mut closed = Vec::new();
        if start > self.open_from {
            for shard in &mut self.shards[self.owned.clone()] {
                while let Some(first) = shard.first_entry().filter(|first| *first.key() < start) {
                    closed.push(first.remove_entry());
                }
            }
            closed.sort_by_key(|(start, _)| *start);
            self.freed += closed.iter().map(|(_, table)| table.bytes()).sum::<usize>();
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
            self.shards.iter_mut().flat_map(Shard::values_mut).for_each(|table| table.expire(deadline));
            self.next_expiry = now.saturating_add(ttl.millis() / 2);
        }
    }

    pub fn owns(&self, key: &[u8]) -> bool {
        self.owned.contains(&super::shard(super::hash(key)))
    }

    /// Every key, with the start of its window.
    pub fn entries(&self) -> impl Iterator<Item = (i64, Entry<'_>)> {
        self.shards.iter().flatten().flat_map(|(&window, table)| table.entries().map(move |entry| (window, entry)))
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().flat_map(Shard::values).map(Table::bytes).sum()
    }

    /// Forgets what changed.
    pub fn settle(&mut self) {
        self.freed = 0;
        for shard in &mut self.shards {
            shard.values_mut().for_each(Table::settle);
            shard.retain(|_, table| !table.is_empty());
        }
    }
}
