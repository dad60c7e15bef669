//! Reads a file's blocks from the disk cache, or else from the checkpoint store. Every read blocks its thread.

use std::{
    fs,
    os::unix::fs::FileExt,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use streamjob_api::{Failure, Reason};

use super::{
    block, filter,
    index::{Index, Partition, Pointer},
};
use crate::{
    codec::DecodeError,
    key::{Key, Position},
    records::Record,
    storage::Stored,
};

const READ_AHEAD_BYTES: u64 = 4 << 20;

/// A file that this worker uses. Once it is dropped, nothing here reads it again.
pub struct File {
    pub stored: Arc<Stored>,
    root: Pointer,
    index: OnceLock<Result<Index, Failure>>,
}

impl File {
    pub fn new(stored: Arc<Stored>, root: Pointer) -> Arc<Self> {
        Arc::new(Self { stored, root, index: OnceLock::new() })
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { file: self, copy: None, is_random: false, ahead: ReadAhead::default() }
    }
}

/// Keeps the cached copy open over several reads. A worker has too many files to keep them all open.
pub struct Reader<'a> {
    file: &'a File,
    copy: Option<fs::File>,
    /// It looks keys up, and does not scan.
    is_random: bool,
    pub ahead: ReadAhead,
}

/// Bytes from the store, and where they start in the file. They are not verified yet.
pub type ReadAhead = (Bytes, u32);

impl<'a> Reader<'a> {
    /// The value of `key`, which is empty if the key was removed, and when it was written.
    pub fn find(&mut self, position: Position, key: Key) -> Result<Option<(Vec<u8>, u64)>, Failure> {
        self.is_random = true;
        let Some(partition) = self.partition_of(position, key.bytes)? else { return Ok(None) };
        let block = partition.index.blocks.get(partition.index.seek(position, key.bytes));
        let Some(&(_, block)) = block.filter(|_| filter::may_contain(&partition.filter, filter::hash(key))) else {
            return Ok(None);
        };
        for record in block::records(&self.read(&[block])?) {
            let record = record.map_err(|error| self.undecodable(error))?;
            if record.key == key {
                return Ok(Some((record.value.to_vec(), record.written_at)));
            }
        }
        Ok(None)
    }

    pub fn partition_of(&mut self, position: Position, key: &[u8]) -> Result<Option<Arc<Partition>>, Failure> {
        let number = self.index()?.seek(position, key);
        self.partition(number, true)
    }

    /// The partition and the block in which a scan from `position` starts.
    pub fn seek(&mut self, position: Position) -> Result<(usize, usize), Failure> {
        let number = self.index()?.seek(position, &[]);
        Ok((number, self.partition(number, true)?.map_or(0, |partition| partition.index.seek(position, &[]))))
    }

    /// Unless the file has a copy, fetches partition `number` with its blocks, and those after it, in one request.
    pub fn read_ahead(&mut self, number: usize) -> Result<(), Failure> {
        let (stored, partitions) = (&self.file.stored, &self.index()?.blocks);
        let Some((_, partition)) = partitions.get(number).filter(|_| !stored.is_cached()) else { return Ok(()) };
        if self.ahead.1 + (self.ahead.0.len() as u32) < partition.end {
            let start = number.checked_sub(1).map_or(0, |previous| partitions[previous].1.end);
            let length = (stored.storage.budget.file_bytes() as u64 / 4).min(READ_AHEAD_BYTES);
            let end = (u64::from(start) + length).clamp(partition.end.into(), stored.bytes);
            self.ahead = (stored.read_remote(Some(start.into()..end))?, start);
        }
        Ok(())
    }

    /// Gives `each` the records of up to `blocks` blocks from `at` on, and moves `at` past them. False at the end.
    pub fn scan(
        &mut self,
        at: &mut (usize, usize),
        blocks: usize,
        mut each: impl FnMut(Record) -> Result<(), DecodeError>,
    ) -> Result<bool, Failure> {
        let Some(partition) = self.partition(at.0, false)? else { return Ok(false) };
        let all = &partition.index.blocks;
        let pointers: Vec<_> = all.iter().skip(at.1).take(blocks).map(|(_, pointer)| *pointer).collect();
        *at = if at.1 + blocks < all.len() { (at.0, at.1 + blocks) } else { (at.0 + 1, 0) };
        let bytes = self.read(&pointers)?;
        let mut rest = &bytes[..];
        for pointer in pointers {
            let block;
            (block, rest) = rest.split_at((pointer.end - pointer.start) as usize);
            block::records(block).try_for_each(|record| each(record?)).map_err(|error| self.undecodable(error))?;
        }
        Ok(true)
    }

    fn index(&mut self) -> Result<&'a Index, Failure> {
        let file = self.file;
        let load = || Index::decode(&self.read(&[file.root])?).map_err(|error| self.undecodable(error));
        file.index.get_or_init(load).as_ref().map_err(Failure::clone)
    }

    /// `is_worth_caching` is false in a scan, which would push out what lookups need.
    fn partition(&mut self, number: usize, is_worth_caching: bool) -> Result<Option<Arc<Partition>>, Failure> {
        let Some(&(_, pointer)) = self.index()?.blocks.get(number) else { return Ok(None) };
        let stored = &self.file.stored;
        let (cache, id) = (&stored.storage.partitions, (stored.id, number as u32));
        let mut load = || Partition::decode(&self.read(&[pointer])?).map(Arc::new).map_err(|it| self.undecodable(it));
        if is_worth_caching { cache.get_or_insert_with(&id, load) } else { cache.peek(&id).map_or_else(&mut load, Ok) }
            .map(Some)
    }

    /// The bytes of these adjacent blocks, verified.
    fn read(&mut self, blocks: &[Pointer]) -> Result<Bytes, Failure> {
        let Some((first, last)) = blocks.first().zip(blocks.last()) else { return Ok(Bytes::new()) };
        let is_intact = |bytes: &[u8], offset| blocks.iter().all(|block| block.verified(bytes, offset).is_some());
        let (stored, start, end) = (&self.file.stored, first.start, last.end);
        if stored.is_cached() {
            let mut bytes = vec![0; (end - start) as usize];
            self.copy = self.copy.take().or_else(|| stored.open_copy(self.is_random).ok());
            let was_read = self.copy.as_ref().is_some_and(|copy| copy.read_exact_at(&mut bytes, start.into()).is_ok());
            if was_read && is_intact(&bytes, start) {
                return Ok(bytes.into());
            }
            self.copy = None;
            stored.drop_damaged_copy();
        }
        let (ahead, offset) = &self.ahead;
        if *offset <= start && is_intact(ahead, *offset) {
            return Ok(ahead.slice((start - offset) as usize..(end - offset) as usize));
        }
        let bytes = stored.read_remote(Some(start.into()..end.into()))?;
        if is_intact(&bytes, start) {
            return Ok(bytes);
        }
        // The store verifies a whole file itself. That tells damage from a bad transfer, and says how to recover.
        let whole = stored.read_remote(None)?;
        if is_intact(&whole, 0) {
            Ok(whole.slice(start as usize..end as usize))
        } else {
            Err(self.undecodable(DecodeError))
        }
    }

    pub fn undecodable(&self, error: DecodeError) -> Failure {
        let way_out =
            "Restore an earlier checkpoint with `spec.restore: {token: <new>, from: Checkpoint, checkpoint: <id>}`.";
        let name = &self.file.stored.name;
        Failure::new(Reason::CheckpointDamaged, format!("the state file {name} cannot be read: {error}. {way_out}"))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let partitions = self.index.get().iter().flat_map(|index| index.iter()).map(|index| index.blocks.len()).sum();
        (0..partitions)
            .for_each(|number: usize| drop(self.stored.storage.partitions.remove(&(self.stored.id, number as u32))));
    }
}
