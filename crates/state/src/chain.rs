//! The files that together hold a [`Store`], and their compaction.
//!
//! Each checkpoint adds one file. It holds a new base for the shards whose base is oldest, and a
//! delta for the others. A file goes once every shard has a later base. So no checkpoint pauses to
//! write a large state whole, and a restore reads a bounded number of files.

use std::collections::VecDeque;

use super::{
    SHARDS, Store,
    codec::DecodeError,
    file::{self, Kind},
};

/// Every shard gets a new base within this many files.
pub(super) const MAX_FILES: usize = 32;
/// State up to this size is written whole, since a request costs more than its bytes.
const SMALL: usize = 64 << 10;

pub struct Chain {
    /// Oldest first. Files are numbered as they are added, from 1.
    files: VecDeque<(u64, String)>,
    /// The number of the file with each shard's newest base; 0 if it has none.
    bases: [u64; SHARDS],
    added: u64,
}

impl Default for Chain {
    fn default() -> Self {
        Self { files: VecDeque::new(), bases: [0; SHARDS], added: 0 }
    }
}

impl Chain {
    /// The names of the files, oldest first.
    pub fn files(&self) -> Vec<String> {
        self.files.iter().map(|(_, name)| name.clone()).collect()
    }

    fn add(&mut self, name: &str, bases: &[usize]) {
        self.added += 1;
        self.files.push_back((self.added, name.to_owned()));
        bases.iter().for_each(|&shard| self.bases[shard] = self.added);
    }

    /// Reads the next file of a saved chain into `store`.
    pub fn restore(&mut self, name: &str, bytes: &[u8], store: &mut Store, now: u64) -> Result<(), DecodeError> {
        self.add(name, &file::apply(bytes, store, now)?);
        store.clear_changes();
        Ok(())
    }

    /// Adds a file called `name` with what changed in `store`, and returns it. `None` if the chain
    /// needs none.
    pub fn extend(&mut self, name: &str, store: &mut Store) -> Option<Vec<u8>> {
        let maps = store.shards.iter().flat_map(|shard| shard.values());
        let changed = maps.flat_map(|map| map.changes());
        let changed: usize = changed.map(|entry| 1 + entry.key.len() + entry.value.map_or(0, <[u8]>::len)).sum();
        let (changed, live) = (changed + store.freed, store.bytes());
        if live == 0 {
            *self = Self::default();
        }
        if live == 0 || (changed == 0 && !self.files.is_empty()) {
            store.clear_changes();
            return None;
        }

        // Compacting as much as changed keeps the chain within a few times the state's size.
        let mut bases: Vec<_> = store.owned.clone().collect();
        if live > SMALL && !self.files.is_empty() {
            bases.sort_by_key(|&shard| self.bases[shard]);
            bases.truncate(bases.len().div_ceil(MAX_FILES).max((bases.len() * changed).div_ceil(live)));
        }
        let mut bytes = file::begin();
        for shard in store.owned.clone() {
            let kind = if bases.contains(&shard) { Kind::Base } else { Kind::Delta };
            file::put_section(&mut bytes, shard, &store.shards[shard], kind);
        }
        store.clear_changes();
        self.add(name, &bases);
        let oldest = self.bases[store.owned.clone()].iter().min().copied().unwrap_or_default();
        self.files.retain(|(number, _)| *number >= oldest);
        Some(bytes)
    }
}
