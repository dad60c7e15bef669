//! What an operator may ask of its state.

use crate::{codec::DecodeError, map::ArenaMap};

/// The time of a key that is neither a window's nor a timer.
pub const NO_TIME: i64 = 0;

/// Keys are ordered by their time, and then by their bytes.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// In a table of timers, when the entry is due. A window's entries are due at its start.
    pub time: i64,
    pub bytes: &'a [u8],
    /// How many of the first bytes choose the shard: those by which the operator's input is distributed.
    pub partition_length: usize,
}

impl<'a> Key<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::at(NO_TIME, bytes)
    }

    pub fn at(time: i64, bytes: &'a [u8]) -> Self {
        Self { time, bytes, partition_length: bytes.len() }
    }
}

/// Given a key, its old value and an operand, writes its new value. Writing nothing deletes the key.
pub type Merge<'a> = dyn FnMut(Key, Option<&[u8]>, &[u8], &mut Vec<u8>) -> Result<(), DecodeError> + 'a;

/// One worker's shards of a table. A value is never empty. `now` is in milliseconds since 1970, and
/// matters only to a table with a time to live, in which a key that has expired counts as absent.
pub trait Table: Send {
    /// The values of `keys`, in their order.
    fn get_many(&self, keys: &[Key], now: u64) -> Vec<Option<Vec<u8>>>;

    fn put(&mut self, key: Key, value: &[u8], now: u64);

    fn delete(&mut self, key: Key, now: u64);

    /// Merges each operand into its key's value, in order. A key may come more than once.
    fn merge_many(
        &mut self,
        operands: &mut dyn Iterator<Item = (Key, &[u8])>,
        now: u64,
        merge: &mut Merge,
    ) -> Result<(), DecodeError>;

    /// The keys of one partition and time that begin with `prefix`, in order, with their values.
    fn scan(&self, prefix: Key, now: u64) -> Vec<(Vec<u8>, Vec<u8>)>;

    /// Removes and returns the entries whose time is before `watermark`.
    ///
    /// At the end of the input the watermark is `i64::MAX` and every timer is due, but a later run
    /// may bring later rows. So [`Table::fired_before`] then passes only the timers up to
    /// `latest_event_time`: one row from the far future must not make all earlier ones late.
    fn take_timers(&mut self, watermark: i64, latest_event_time: i64) -> DueTimers;

    /// Timers before this time have fired, in this attempt or an earlier one. None may be set there again.
    fn fired_before(&self) -> i64;

    /// Frees the keys that have expired.
    fn expire(&mut self, now: u64);

    /// The size of the keys and values.
    fn bytes(&self) -> usize;

    /// Saves what changed since the last call in a new file called `name`, if it needs one.
    fn snapshot(&mut self, name: &str) -> TableSnapshot;

    /// Takes the place of [`Table::snapshot`] in a job without checkpointing.
    fn skip_snapshot(&mut self);
}

pub struct TableSnapshot {
    /// The files that hold the table, oldest first.
    pub files: Vec<String>,
    /// The content of the last of them, if that is new.
    pub new_file: Option<Vec<u8>>,
}

/// Entries that were taken from a table of timers.
pub struct DueTimers(pub(crate) Vec<(i64, ArenaMap)>);

impl DueTimers {
    /// Each timer's time, key and value, the earliest first.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &[u8], &[u8])> {
        let by_time = self.0.iter();
        by_time.flat_map(|(time, map)| map.entries().map(|entry| (*time, entry.key, entry.value.unwrap_or_default())))
    }
}
