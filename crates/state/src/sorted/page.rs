//! One page of a sorted map. A leaf holds entries. A branch holds the number of each page below it, under the lowest
//! key that may lie there; its first key counts as lower than any other.
//!
//! A page is searched and changed in its stored form, since most are opened for a single entry.

use std::ops::Range;

use crate::codec::{Cursor, DecodeError, put_bytes, put_varint};

/// The size at which the root is split, and a page whose keys come in order.
const PAGE_BYTES: usize = 2048;
/// A change rewrites its page in the next checkpoint. So where keys are scattered, pages are split at these sizes.
const SCATTERED_LEAF_BYTES: usize = 256;
const SCATTERED_BRANCH_BYTES: usize = 512;
/// With fewer entries, a branch is never split, and a leaf only beyond [`PAGE_BYTES`].
const FEW_ENTRIES: usize = 8;
/// The size of the number that tells where an entry ends.
const END: usize = size_of::<u32>();

#[derive(Clone, Default)]
pub struct Page {
    pub is_branch: bool,
    pub is_dirty: bool,
    /// The entries, and then where each of them ends.
    bytes: Vec<u8>,
    len: usize,
}

impl Page {
    pub fn branch() -> Self {
        Self { is_branch: true, is_dirty: true, ..Self::default() }
    }

    pub fn decode(mut bytes: Vec<u8>) -> Result<Self, DecodeError> {
        let is_branch = bytes.pop().ok_or(DecodeError)? == 1;
        let entries = bytes.last_chunk().map_or(0, |end| u32::from_le_bytes(*end) as usize);
        let ends = bytes.len().checked_sub(entries).filter(|ends| ends % END == 0).ok_or(DecodeError)?;
        Ok(Self { is_branch, is_dirty: false, bytes, len: ends / END })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.reserve(self.bytes.len() + 1);
        out.extend_from_slice(&self.bytes);
        out.push(self.is_branch.into());
    }

    pub fn into_encoded(mut self) -> Vec<u8> {
        self.bytes.push(self.is_branch.into());
        self.bytes
    }

    /// Drops the entries that were written before `deadline`. Those from before there was a time to live count as
    /// written `now`.
    pub fn expire(&mut self, deadline: u64, now: u64) {
        if self.is_branch || (0..self.len).all(|index| self.written_at(index) >= deadline.max(1)) {
            return;
        }
        let old = std::mem::replace(self, Self { is_dirty: true, ..Self::default() });
        for index in 0..old.len {
            let written_at = Some(old.written_at(index)).filter(|time| *time > 0).unwrap_or(now);
            if written_at >= deadline {
                self.insert(self.len, old.key(index), old.value(index), written_at);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Where the ends lie of the entries from `index` on.
    #[inline]
    fn ends_from(&self, index: usize) -> usize {
        self.bytes.len() - END * (self.len - index)
    }

    /// Where the entry at `index` starts, which is where the one before it ends.
    #[inline]
    fn start(&self, index: usize) -> usize {
        let end = self.bytes[..self.ends_from(index)].last_chunk().filter(|_| index > 0);
        end.map_or(0, |end| u32::from_le_bytes(*end) as usize)
    }

    #[inline]
    pub fn key(&self, index: usize) -> &[u8] {
        Cursor(&self.bytes[self.start(index)..]).bytes().unwrap_or_default()
    }

    /// An entry's time of writing, and its value.
    #[inline]
    fn after_key(&self, index: usize) -> (u64, &[u8]) {
        let mut rest = Cursor(&self.bytes[self.start(index)..self.start(index + 1)]);
        (rest.bytes().and_then(|_| rest.varint()).unwrap_or_default(), rest.0)
    }

    #[inline]
    pub fn value(&self, index: usize) -> &[u8] {
        self.after_key(index).1
    }

    /// Milliseconds since 1970, or 0 for an entry that does not expire.
    pub fn written_at(&self, index: usize) -> u64 {
        self.after_key(index).0
    }

    /// The first index from `low` on whose key is not `is_low`.
    #[inline]
    fn partition(&self, mut low: usize, is_low: impl Fn(&[u8]) -> bool) -> usize {
        let mut high = self.len;
        while low < high {
            let middle = low.midpoint(high);
            if is_low(self.key(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The index of `key`, or else where it would be.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Result<usize, usize> {
        let index = self.count_low(|other| other < key);
        if index < self.len && self.key(index) == key { Ok(index) } else { Err(index) }
    }

    /// For a branch, the index of the last page whose lowest key `is_low`.
    pub fn route(&self, is_low: impl Fn(&[u8]) -> bool) -> usize {
        self.partition(1, is_low) - 1
    }

    /// How many of the first keys are `is_low`.
    pub fn count_low(&self, is_low: impl Fn(&[u8]) -> bool) -> usize {
        self.partition(0, is_low)
    }

    pub fn child(&self, index: usize) -> Result<u64, DecodeError> {
        Cursor(self.value(index)).varint()
    }

    /// Notes that the entries from `index` on have moved by `bytes`.
    fn move_ends(&mut self, index: usize, bytes: isize) {
        let from = self.ends_from(index);
        for end in self.bytes[from..].as_chunks_mut::<END>().0 {
            *end = u32::from_le_bytes(*end).wrapping_add_signed(bytes as i32).to_le_bytes();
        }
        self.is_dirty = true;
    }

    pub fn insert(&mut self, index: usize, key: &[u8], value: &[u8], written_at: u64) {
        let (start, ends, before) = (self.start(index), self.ends_from(index), self.bytes.len());
        put_bytes(&mut self.bytes, key);
        put_varint(&mut self.bytes, written_at);
        self.bytes.extend_from_slice(value);
        let size = self.bytes.len() - before;
        self.bytes[start..].rotate_right(size);
        self.bytes.splice(ends + size..ends + size, (start as u32).to_le_bytes());
        self.len += 1;
        self.move_ends(index, size.cast_signed());
    }

    pub fn insert_child(&mut self, index: usize, key: &[u8], number: u64) {
        let mut value = Vec::new();
        put_varint(&mut value, number);
        self.insert(index, key, &value, 0);
    }

    pub fn remove(&mut self, index: usize) {
        let (entry, end) = (self.start(index)..self.start(index + 1), self.ends_from(index));
        self.bytes.drain(end..end + END);
        self.bytes.drain(entry.clone());
        self.len -= 1;
        self.move_ends(index, -entry.len().cast_signed());
    }

    fn copy(&self, range: Range<usize>) -> Self {
        let (entries, ends) = (self.start(range.start)..self.start(range.end), self.ends_from(range.start));
        let bytes = [&self.bytes[entries.clone()], &self.bytes[ends..][..END * range.len()]].concat();
        let mut page = Self { bytes, len: range.len(), ..*self };
        page.move_ends(0, -entries.start.cast_signed());
        page
    }

    /// If the page is too large after a write at `written`, takes off its upper part, and gives that a lowest key.
    pub fn split(&mut self, written: usize, stays_large: bool) -> Option<(Vec<u8>, Self)> {
        let is_in_order = written + 1 == self.len;
        let most = match self.is_branch {
            true if self.len < FEW_ENTRIES => usize::MAX,
            _ if stays_large || is_in_order || self.len < FEW_ENTRIES => PAGE_BYTES,
            true => SCATTERED_BRANCH_BYTES,
            false => SCATTERED_LEAF_BYTES,
        };
        if self.size() <= most || self.len < 2 {
            return None;
        }
        // Keys that come in order leave full pages behind.
        let at = if is_in_order { written } else { self.len / 2 };
        let (below, above) = (self.key(at - 1), self.key(at));
        let common = below.iter().zip(above).take_while(|(below, above)| below == above).count();
        let lowest = if self.is_branch { above } else { &above[..=common] }.to_vec();
        let upper = self.copy(at..self.len);
        *self = self.copy(0..at);
        Some((lowest, upper))
    }
}
