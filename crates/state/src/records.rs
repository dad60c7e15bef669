//! Entries on their way between memory and files.

use crate::key::{Key, Position};

/// How much a reader hands on at a time.
pub const CHUNK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub key: Key<'a>,
    /// Empty if the key was removed.
    pub value: &'a [u8],
    /// Milliseconds since 1970, or 0 for state that does not expire.
    pub written_at: u64,
}

#[derive(Clone, Copy)]
struct Slot {
    position: Position,
    written_at: u64,
    start: usize,
    key_length: u32,
    partition_length: u32,
    value_length: u32,
}

/// Records in one allocation.
#[derive(Default)]
pub struct Records {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
}

impl Slot {
    #[inline]
    fn record(self, bytes: &[u8]) -> Record<'_> {
        let (key, rest) = bytes[self.start..].split_at(self.key_length as usize);
        let key = Key { time: self.position.0, bytes: key, partition_length: self.partition_length as usize };
        Record { key, value: &rest[..self.value_length as usize], written_at: self.written_at }
    }
}

impl Records {
    pub(crate) fn with_capacity(records: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), slots: Vec::with_capacity(records) }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(crate) fn memory(&self) -> usize {
        self.bytes.len() + self.slots.len() * size_of::<Slot>()
    }

    /// Adds a record without its position, which [`Self::sort`] works out.
    #[inline]
    pub(crate) fn push(&mut self, record: Record) {
        self.push_at(Position(record.key.time, 0), record);
    }

    #[inline]
    pub(crate) fn push_at(&mut self, position: Position, Record { key, value, written_at }: Record) {
        self.slots.push(Slot {
            position,
            written_at,
            start: self.bytes.len(),
            key_length: key.bytes.len() as u32,
            partition_length: key.partition_length as u32,
            value_length: value.len() as u32,
        });
        self.bytes.extend_from_slice(key.bytes);
        self.bytes.extend_from_slice(value);
    }

    /// Puts the records in the order of a file.
    pub(crate) fn sort(&mut self) {
        let Self { bytes, slots } = self;
        slots.iter_mut().for_each(|slot| slot.position = slot.record(bytes).key.position());
        let key = |slot: &Slot| slot.record(bytes).key.bytes;
        let order = |a: &Slot, b: &Slot| a.position.cmp(&b.position).then_with(|| key(a).cmp(key(b)));
        // Memory hands over shard after shard. Sorting each by itself stays within the processor's cache.
        let is_same_map = |a: &Slot, b: &Slot| (a.position.0, a.position.shard()) == (b.position.0, b.position.shard());
        slots.chunk_by_mut(is_same_map).for_each(|map| map.sort_unstable_by(order));
        slots.sort_unstable_by(order);
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> (Position, Record<'_>) {
        let slot = self.slots[index];
        (slot.position, slot.record(&self.bytes))
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        self.slots.iter().map(|slot| slot.record(&self.bytes))
    }
}
