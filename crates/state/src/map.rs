//! A map from bytes to bytes that knows which entries changed.
//!
//! Entries lie back to back in one allocation, so a key costs its bytes, a header and an index slot.

use hashbrown::HashTable;

use crate::shards::hash;

/// Flags, the key's length, the value's length and the time of the last write.
const HEADER: usize = 1 + 4 + 4 + 8;
/// Changed since the last [`ArenaMap::clear_changes`].
const DIRTY: u8 = 1;
/// Removed, and still indexed so that the next checkpoint can say so.
const REMOVED: u8 = 2;
/// No longer indexed.
const GARBAGE: u8 = 4;
/// No checkpoint has its key, so none need be told when it is removed.
const UNSAVED: u8 = 8;

#[derive(Default)]
pub struct ArenaMap {
    /// Where each entry starts.
    index: HashTable<usize>,
    arena: Vec<u8>,
    dirty: Vec<usize>,
    garbage: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    /// `None` once it is removed.
    pub value: Option<&'a [u8]>,
    /// Milliseconds since 1970, or 0 for state that does not expire.
    pub written_at: u64,
}

/// Where [`ArenaMap::find`] found a key. Good until the map changes.
#[derive(Clone, Copy)]
pub struct Slot(Option<usize>);

fn field<const N: usize>(arena: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&arena[at..at + N]);
    bytes
}

/// Where the value of the entry at `at` starts and ends.
#[inline]
fn bounds(arena: &[u8], at: usize) -> (usize, usize) {
    let value = at + HEADER + u32::from_le_bytes(field(arena, at + 1)) as usize;
    (value, value + u32::from_le_bytes(field(arena, at + 5)) as usize)
}

#[inline]
fn key_at(arena: &[u8], at: usize) -> &[u8] {
    &arena[at + HEADER..bounds(arena, at).0]
}

impl ArenaMap {
    pub fn with_capacity(keys: usize) -> Self {
        Self { index: HashTable::with_capacity(keys), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// About the size of the entries in a state file.
    pub fn bytes(&self) -> usize {
        self.arena.len() - self.garbage
    }

    #[inline]
    fn entry(&self, at: usize) -> Entry<'_> {
        let (value, end) = bounds(&self.arena, at);
        Entry {
            key: &self.arena[at + HEADER..value],
            value: (self.arena[at] & REMOVED == 0).then(|| &self.arena[value..end]),
            written_at: u64::from_le_bytes(field(&self.arena, at + 9)),
        }
    }

    #[inline(always)]
    pub fn find(&self, key: &[u8], key_hash: u64) -> (Slot, Option<Entry<'_>>) {
        let at = self.index.find(key_hash, |&at| key_at(&self.arena, at) == key).copied();
        (Slot(at), at.map(|at| self.entry(at)))
    }

    /// Brings the entry with this hash into the processor's cache. Calling this for many keys before
    /// updating any lets their cache misses overlap.
    #[inline]
    pub fn prefetch(&self, key_hash: u64) {
        if let Some(&at) = self.index.iter_hash(key_hash).next() {
            std::hint::black_box([at, at + HEADER + 40].map(|at| self.arena.get(at).copied()));
        }
    }

    /// Writes `entry` where its key was just looked for.
    #[inline(always)]
    pub fn put(&mut self, slot: Slot, key_hash: u64, entry: Entry) {
        let unsaved = slot.0.map_or(UNSAVED, |at| self.arena[at] & UNSAVED);
        if let Some(at) = slot.0 {
            let (start, end) = bounds(&self.arena, at);
            if entry.value.map_or(unsaved == 0, |value| value.len() == end - start) {
                self.mark_dirty(at, entry.value.is_none());
                self.arena[at + 9..at + HEADER].copy_from_slice(&entry.written_at.to_le_bytes());
                entry.value.inspect(|value| self.arena[start..end].copy_from_slice(value));
                return;
            }
            self.discard(at);
        }
        if entry.value.is_some() {
            self.append(key_hash, entry, DIRTY | unsaved);
        }
        self.compact();
    }

    #[inline]
    fn mark_dirty(&mut self, at: usize, removed: bool) {
        if self.arena[at] & DIRTY == 0 {
            self.dirty.push(at);
        }
        self.arena[at] = self.arena[at] & UNSAVED | if removed { DIRTY | REMOVED } else { DIRTY };
    }

    fn append(&mut self, key_hash: u64, entry: Entry, flags: u8) {
        let (at, value) = (self.arena.len(), entry.value.unwrap_or_default());
        self.arena.push(flags);
        self.arena.extend_from_slice(&(entry.key.len() as u32).to_le_bytes());
        self.arena.extend_from_slice(&(value.len() as u32).to_le_bytes());
        self.arena.extend_from_slice(&entry.written_at.to_le_bytes());
        self.arena.extend_from_slice(entry.key);
        self.arena.extend_from_slice(value);
        self.index.insert_unique(key_hash, at, |&at| hash(key_at(&self.arena, at)));
        if flags & DIRTY != 0 {
            self.dirty.push(at);
        }
    }

    fn discard(&mut self, at: usize) {
        if let Ok(indexed) = self.index.find_entry(hash(key_at(&self.arena, at)), |&other| other == at) {
            indexed.remove();
        }
        self.arena[at] = GARBAGE;
        self.garbage += bounds(&self.arena, at).1 - at;
    }

    /// Copies the map once more than half of it is garbage.
    fn compact(&mut self) {
        if self.garbage > self.arena.len() / 2 {
            let old = std::mem::take(self);
            for at in old.starts() {
                self.append(hash(key_at(&old.arena, at)), old.entry(at), old.arena[at]);
            }
        }
    }

    fn starts(&self) -> impl Iterator<Item = usize> {
        let within = |at: usize| (at < self.arena.len()).then_some(at);
        let all = std::iter::successors(within(0), move |&at| within(bounds(&self.arena, at).1));
        all.filter(|&at| self.arena[at] & GARBAGE == 0)
    }

    /// The entries that have a value.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.starts().map(|at| self.entry(at)).filter(|entry| entry.value.is_some())
    }

    /// The entries that were written or removed since the last [`Self::clear_changes`].
    pub fn changes(&self) -> impl Iterator<Item = Entry<'_>> {
        self.dirty.iter().filter(|&&at| self.arena[at] & GARBAGE == 0).map(|&at| self.entry(at))
    }

    /// Removes what was last written before `deadline`.
    pub fn expire(&mut self, deadline: u64) {
        let expired: Vec<_> = self.starts().filter(|&at| self.entry(at).written_at < deadline).collect();
        for at in expired {
            if self.arena[at] & UNSAVED == 0 { self.mark_dirty(at, true) } else { self.discard(at) }
        }
        self.compact();
    }

    /// Forgets what changed, now that a checkpoint has it.
    pub fn clear_changes(&mut self) {
        for at in std::mem::take(&mut self.dirty) {
            if self.arena[at] & REMOVED == 0 {
                self.arena[at] &= !(DIRTY | UNSAVED);
            } else {
                self.discard(at);
            }
        }
        self.compact();
    }
}
