//! A sorted run: files that are in order and hold each key at most once.

use std::{
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use streamjob_api::Failure;

use crate::{
    file::{Builder, File, ReadAhead, Summary},
    key::Position,
    merge::Chunks,
    records::{Record, Records},
    saved::SavedFile,
    storage::Storage,
};

/// A scan starts with one block, since it may want only a few timers, and then reads up to this many at a time.
const SCANNED_BLOCKS: usize = 32;

/// An open file, and the part of it that counts.
#[derive(Clone)]
pub struct Slice {
    pub file: Arc<File>,
    pub saved: SavedFile,
}

#[derive(Clone, Default)]
pub struct Run(pub Arc<Vec<Slice>>);

impl Run {
    pub fn open(storage: &Arc<Storage>, files: Vec<SavedFile>) -> Self {
        let open = |saved: SavedFile| Slice {
            file: File::new(storage.open(&saved.name, saved.index.end.into()), saved.index),
            saved,
        };
        Self(Arc::new(files.into_iter().map(open).collect()))
    }

    pub fn saved(&self) -> impl Iterator<Item = &SavedFile> {
        self.0.iter().map(|slice| &slice.saved)
    }

    pub fn bytes(&self) -> u64 {
        self.saved().map(|file| file.bytes).sum()
    }

    pub fn entries(&self) -> u64 {
        self.saved().map(|file| file.entries).sum()
    }

    pub fn first_time(&self) -> Option<i64> {
        self.saved().next().map(|file| file.first.0)
    }

    /// Leaves out the entries before `time`, and the files that hold no others.
    pub fn drop_before(&mut self, time: i64) {
        if self.first_time().is_some_and(|first| first < time) {
            let slices = Arc::make_mut(&mut self.0);
            slices.retain(|slice| slice.saved.last.0 >= time);
            slices.iter_mut().for_each(|slice| slice.saved.first = slice.saved.first.max(Position(time, 0)));
        }
    }

    /// The numbers of the files that may hold a key at `position`. A large partition can span several.
    pub fn covering(&self, position: Position) -> impl Iterator<Item = usize> {
        let from = self.0.partition_point(|slice| slice.saved.last < position);
        let near = (from..self.0.len()).take_while(move |&number| self.0[number].saved.first <= position);
        near.filter(move |&number| self.0[number].saved.covers(position))
    }

    /// Its records within `range`, removals included.
    pub fn scan(&self, range: RangeInclusive<Position>) -> Chunks {
        let (from, to) = range.into_inner();
        let slices = self.0.iter().filter(|slice| slice.saved.first <= to && from <= slice.saved.last);
        let slices: Vec<_> = slices.cloned().collect();
        Box::new(slices.into_iter().flat_map(move |mut slice| {
            (slice.saved.first, slice.saved.last) = (slice.saved.first.max(from), slice.saved.last.min(to));
            let mut scan = SliceScan { slice, at: None, blocks: 1, ahead: ReadAhead::default(), has_ended: false };
            std::iter::from_fn(move || (!scan.has_ended).then(|| scan.next()))
        }))
    }
}

struct SliceScan {
    slice: Slice,
    at: Option<(usize, usize)>,
    blocks: usize,
    ahead: ReadAhead,
    has_ended: bool,
}

impl SliceScan {
    fn next(&mut self) -> Result<Records, Failure> {
        let Slice { file, saved } = &self.slice;
        let (mut reader, mut records, mut is_past_last) = (file.reader(), Records::default(), false);
        let at = match &mut self.at {
            Some(at) => at,
            None => self.at.insert(reader.seek(saved.first)?),
        };
        reader.ahead = std::mem::take(&mut self.ahead);
        if self.blocks == SCANNED_BLOCKS {
            reader.read_ahead(at.0)?;
        }
        let has_more = reader.scan(at, self.blocks, |record| {
            let position = record.key.position();
            is_past_last = position > saved.last;
            if saved.covers(position) {
                let rearranged = saved.rearranged(record.value)?;
                let (value, written_at) =
                    (rearranged.as_deref().unwrap_or(record.value), saved.written_at(record.written_at));
                records.push_at(position, Record { value, written_at, ..record });
            }
            Ok(())
        })?;
        self.ahead = reader.ahead;
        (self.has_ended, self.blocks) = (is_past_last || !has_more, SCANNED_BLOCKS.min(self.blocks * 4));
        Ok(records)
    }
}

/// Writes a run from records that come in order. It blocks while each file is uploaded.
pub struct RunWriter {
    storage: Arc<Storage>,
    shards: Range<usize>,
    /// See [`Storage::write`].
    is_recent: bool,
    /// About how many bytes will come.
    expected: usize,
    builder: Option<Builder>,
    slices: Vec<Slice>,
}

impl RunWriter {
    pub fn new(storage: Arc<Storage>, shards: Range<usize>, is_recent: bool, expected: usize) -> Self {
        Self { storage, shards, is_recent, expected, builder: None, slices: Vec::new() }
    }

    /// Sorts and writes `records`, which have no key twice.
    pub fn write_all(storage: Arc<Storage>, shards: Range<usize>, mut records: Records) -> Result<Run, Failure> {
        records.sort();
        let mut writer = Self::new(storage, shards, true, records.memory());
        (0..records.len())
            .map(|index| records.get(index))
            .try_for_each(|(position, record)| writer.add(position, record))?;
        drop(records);
        writer.finish()
    }

    #[inline]
    pub fn add(&mut self, position: Position, record: Record) -> Result<(), Failure> {
        let limit = self.storage.budget.file_bytes();
        let builder = self.builder.get_or_insert_with(|| Builder::with_capacity(self.expected.min(limit + limit / 16)));
        builder.add(position, record);
        if builder.bytes() >= limit { self.end_file() } else { Ok(()) }
    }

    fn end_file(&mut self) -> Result<(), Failure> {
        let Some(builder) = self.builder.take() else { return Ok(()) };
        let (bytes, Summary { index, first, last, entries, oldest_write }) = builder.finish();
        let stored = self.storage.write(bytes.into(), self.is_recent)?;
        let saved = SavedFile {
            name: stored.name.clone(),
            index,
            first,
            last,
            shards: self.shards.clone(),
            bytes: stored.bytes,
            entries,
            oldest_write,
            lives_from: None,
            columns: None,
        };
        self.slices.push(Slice { file: File::new(stored, index), saved });
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run, Failure> {
        self.end_file().map(|()| Run(Arc::new(self.slices)))
    }
}
