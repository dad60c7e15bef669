//! Decides which rows are in memory, in the log and in spilled files, and what a checkpoint holds of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    ops::Range,
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use streamjob_api::{Duration, Failure};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{clock::now, crashed, workload::Context};

use super::{
    file::{Block, BlockFile, Extent, FileBuilder, read_whole},
    partition::Partitioned,
    rows::{Rows, Slice, chunked, join},
};
use crate::row_files::RowNames;

const FILE_BYTES: usize = 8 << 20;
/// This many appends to the log are written anew as one, and so on for those, so that a checkpoint names few files.
const APPENDS_PER_MERGE: usize = 16;
const FILES_READ_AT_ONCE: usize = 8;

/// What a checkpoint holds of a buffer. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRows {
    since: u64,
    /// Each list has its oldest file first.
    spilled: Vec<SavedFile>,
    log: Vec<SavedFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedFile {
    name: String,
    index: Extent,
    /// The partitions whose rows in this file are no longer waiting.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    rolled: BTreeSet<String>,
}

struct Spilled {
    file: Arc<BlockFile>,
    waiting: BTreeSet<String>,
    rolled: BTreeSet<String>,
    /// Whether a checkpoint may have named it, so that only collection may delete it.
    is_named: bool,
}

/// The files that hold some consecutive batches of those in memory.
struct Append {
    files: Vec<Arc<BlockFile>>,
    serials: Range<u64>,
    /// How often its rows have been written anew.
    merges: u32,
    rolled: BTreeSet<String>,
}

/// A batch in memory.
struct Held {
    bytes: usize,
    /// How many partitions still have rows in it.
    partitions: usize,
}

pub struct RowBuffer {
    context: Context,
    names: RowNames,
    memory_limit: usize,
    partitions: BTreeMap<String, Rows>,
    held: BTreeMap<u64, Held>,
    held_bytes: usize,
    next_serial: u64,
    spilled: Vec<Spilled>,
    log: Vec<Append>,
}

impl RowBuffer {
    pub fn new(sink: &str, memory_limit: usize, context: &Context) -> Self {
        Self {
            context: context.clone(),
            // With the lineage, names differ from those of the files that came from another job's savepoint.
            names: RowNames::new(&format!("{sink}/{}", context.lineage), context),
            memory_limit,
            partitions: BTreeMap::new(),
            held: BTreeMap::new(),
            held_bytes: 0,
            next_serial: 0,
            spilled: Vec::new(),
            log: Vec::new(),
        }
    }

    pub fn partitions(&self) -> &BTreeMap<String, Rows> {
        &self.partitions
    }

    /// Whether any row has waited for this long.
    pub fn has_waited(&self, time: Duration) -> bool {
        // A clock that was set back must not keep rows waiting until it has caught up.
        self.since().is_some_and(|since| now().abs_diff(since) >= time.millis())
    }

    fn since(&self) -> Option<u64> {
        self.partitions.values().map(|rows| rows.since).min()
    }

    pub async fn push(&mut self, rows: Partitioned) -> Result<(), Failure> {
        self.hold(rows, now()).await
    }

    async fn hold(&mut self, Partitioned { rows, partitions }: Partitioned, since: u64) -> Result<(), Failure> {
        if rows.num_rows() == 0 || partitions.is_empty() {
            return Ok(());
        }
        let used = rows.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        let row_bytes = used.sum::<Result<usize, _>>().map_err(crashed)?.div_ceil(rows.num_rows());
        let bytes = memory_of(&rows) + partitions.len() * size_of::<Slice>();
        let (serial, batch) = (self.next_serial, Arc::new(rows));
        self.held.insert(serial, Held { bytes, partitions: partitions.len() });
        (self.next_serial, self.held_bytes) = (serial + 1, self.held_bytes + bytes);
        for (partition, range) in partitions {
            let slice = Slice { serial, batch: batch.clone(), bytes: range.len() * row_bytes, rows: range };
            self.grow(partition, slice.rows.len(), slice.bytes, since).in_memory.push(slice);
        }
        if self.held_bytes > self.memory_limit { self.spill().await } else { Ok(()) }
    }

    fn grow(&mut self, partition: String, count: usize, bytes: usize, since: u64) -> &mut Rows {
        let rows = self.partitions.entry(partition).or_insert_with(|| Rows { since, ..Rows::default() });
        (rows.count, rows.bytes) = (rows.count + count, rows.bytes + bytes);
        rows
    }

    async fn spill(&mut self) -> Result<(), Failure> {
        let all = self.partitions.iter_mut().map(|(partition, rows)| (partition.clone(), take(&mut rows.in_memory)));
        let mut file = FileBuilder::default();
        for (partition, slices) in all.collect::<Vec<_>>() {
            for chunk in chunked(&slices).collect::<Vec<_>>() {
                let rows = join(chunk)?;
                file.add(&rows, vec![(partition.clone(), 0..rows.num_rows())])?;
                if file.len() >= FILE_BYTES {
                    self.store_spilled(take(&mut file)).await?;
                }
            }
        }
        if file.len() > 0 {
            self.store_spilled(file).await?;
        }
        (self.held, self.held_bytes) = Default::default();
        self.log.clear();
        Ok(())
    }

    async fn store_spilled(&mut self, file: FileBuilder) -> Result<(), Failure> {
        let (file, blocks) = file.store(&self.names.next(), &self.context).await?;
        self.add_spilled(Spilled { file, waiting: BTreeSet::new(), rolled: BTreeSet::new(), is_named: false }, blocks);
        Ok(())
    }

    fn add_spilled(&mut self, mut spilled: Spilled, blocks: Vec<Block>) {
        for Block { extent, partitions } in blocks {
            for (partition, _) in partitions {
                if let Some(rows) = self.partitions.get_mut(&partition) {
                    rows.spilled.push((spilled.file.clone(), extent));
                    spilled.waiting.insert(partition);
                }
            }
        }
        self.spilled.push(spilled);
    }

    /// Removes a partition. Its rows can be read until the next [`Self::release`].
    pub fn take(&mut self, partition: &str) -> Rows {
        let rows = self.partitions.remove(partition).unwrap_or_default();
        for spilled in &mut self.spilled {
            spilled.rolled.extend(spilled.waiting.take(partition));
        }
        for append in &mut self.log {
            let first = rows.in_memory.partition_point(|slice| slice.serial < append.serials.start);
            if rows.in_memory.get(first).is_some_and(|slice| append.serials.contains(&slice.serial)) {
                append.rolled.insert(partition.into());
            }
        }
        for slice in &rows.in_memory {
            let Some(held) = self.held.get_mut(&slice.serial) else { continue };
            held.partitions -= 1;
            if held.partitions == 0 {
                self.held_bytes -= held.bytes;
                self.held.remove(&slice.serial);
            }
        }
        rows
    }

    /// Lets go of the files in which no rows wait any more.
    pub async fn release(&mut self) {
        self.log.retain(|append| self.held.range(append.serials.clone()).next().is_some());
        for spilled in self.spilled.extract_if(.., |spilled| spilled.waiting.is_empty()).collect::<Vec<_>>() {
            if let Some(file) = spilled.file.state_file().filter(|_| !spilled.is_named) {
                self.context.host.discard_state(file).await;
            }
        }
    }

    /// Makes all rows durable, and returns what a checkpoint must hold. `None` without rows or without checkpointing.
    pub async fn save(&mut self) -> Result<(Option<SavedRows>, Vec<StateFile>), Failure> {
        let Some(since) = self.since().filter(|_| self.context.order.spec.checkpointing.is_some()) else {
            return Ok((None, Vec::new()));
        };
        self.append_to_log().await?;
        let mut files = Vec::new();
        let mut saved = |file: &BlockFile, rolled: &BTreeSet<String>| {
            let state_file = file.state_file()?;
            files.push(state_file.clone());
            Some(SavedFile { name: state_file.name.clone(), index: file.index, rolled: rolled.clone() })
        };
        self.spilled.iter_mut().for_each(|spilled| spilled.is_named = true);
        let spilled = self.spilled.iter().filter_map(|spilled| saved(&spilled.file, &spilled.rolled)).collect();
        let log = self.log.iter().flat_map(|append| append.files.iter().map(|file| (file, &append.rolled)));
        let log = log.filter_map(|(file, rolled)| saved(file, rolled)).collect();
        Ok((Some(SavedRows { since, spilled, log }), files))
    }

    async fn append_to_log(&mut self) -> Result<(), Failure> {
        let logged = |log: &[Append]| log.last().map_or(0, |append| append.serials.end);
        if self.held.range(logged(&self.log)..).next().is_none() {
            return Ok(());
        }
        let mut merges = 0;
        while let Some(first) = self.log.len().checked_sub(APPENDS_PER_MERGE - 1)
            && self.log[first..].iter().all(|append| append.merges == merges)
        {
            self.log.truncate(first);
            merges += 1;
        }
        let serials = logged(&self.log)..self.next_serial;
        let mut batches = BTreeMap::new();
        for (partition, rows) in &self.partitions {
            for slice in rows.in_memory.iter().rev().take_while(|slice| slice.serial >= serials.start) {
                let (_, partitions) = batches.entry(slice.serial).or_insert_with(|| (slice.batch.clone(), Vec::new()));
                partitions.push((partition.clone(), slice.rows.clone()));
            }
        }
        let (mut file, mut files) = (FileBuilder::default(), Vec::new());
        while let Some((_, (rows, partitions))) = batches.pop_first() {
            file.add(&rows, partitions)?;
            if file.len() >= FILE_BYTES || batches.is_empty() {
                files.push(take(&mut file).store(&self.names.next(), &self.context).await?.0);
            }
        }
        self.log.push(Append { files, serials, merges, rolled: BTreeSet::new() });
        Ok(())
    }

    /// Takes over the rows that a checkpoint holds in `files`. Spilled rows stay where they are.
    pub async fn restore(&mut self, saved: &SavedRows, files: &[StateFile]) -> Result<(), Failure> {
        let context = self.context.clone();
        let find = |saved: &SavedFile| {
            let file = files.iter().find(|file| file.name == saved.name).cloned();
            Ok((file.ok_or_else(|| crashed(format!("the checkpoint lacks the file {}", saved.name)))?, saved.clone()))
        };
        let [spilled, log] = [&saved.spilled, &saved.log].map(|files| files.iter().map(find).collect::<Vec<_>>());
        let indexed = stream::iter(spilled).map(|found: Result<_, Failure>| async {
            let (file, SavedFile { index, rolled, .. }) = found?;
            let file = BlockFile::restored(file, index, &context);
            file.blocks()
                .await
                .map(|blocks| (Spilled { file, waiting: BTreeSet::new(), rolled, is_named: true }, blocks))
        });
        let mut indexed = indexed.buffered(FILES_READ_AT_ONCE).boxed();
        while let Some((spilled, mut blocks)) = indexed.try_next().await? {
            for Block { extent, partitions } in &mut blocks {
                partitions.retain(|(partition, _)| !spilled.rolled.contains(partition));
                for (partition, rows) in partitions {
                    self.grow(partition.clone(), rows.len(), extent.bytes as usize, saved.since);
                }
            }
            self.add_spilled(spilled, blocks);
        }
        for found in log {
            let (file, SavedFile { index, rolled, .. }) = found?;
            for (Block { mut partitions, .. }, rows) in read_whole(&file, index, &*context.host).await? {
                partitions.retain(|(partition, _)| !rolled.contains(partition));
                self.hold(Partitioned { rows, partitions }, saved.since).await?;
            }
        }
        Ok(())
    }
}

/// The columns of a batch that was read from a file share one allocation, which must count once.
fn memory_of(rows: &arrow::array::RecordBatch) -> usize {
    let mut pending: Vec<_> = rows.columns().iter().map(|column| column.to_data()).collect();
    let (mut allocations, mut arrays) = (BTreeMap::new(), 0);
    while let Some(data) = pending.pop() {
        let buffers = data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer()));
        allocations.extend(buffers.map(|buffer| (buffer.data_ptr(), buffer.capacity())));
        pending.extend_from_slice(data.child_data());
        arrays += 1;
    }
    allocations.values().sum::<usize>() + arrays * size_of::<arrow::array::ArrayData>()
}
