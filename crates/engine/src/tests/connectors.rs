//! Sources that a test feeds, and sinks that publish exactly once.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use fastrand::Rng;
use parking_lot::Mutex;
use streamjob_api::{Failure, Sink, Source};
use streamjob_batch::{Batch, Position, Shape};
use streamjob_connectors::{
    BadRecord, Chunk, Connectors, OpenSink, Read, ReadOptions, Reader, SharedPolicy, SinkCommitter, SinkWriter, Staged,
};
use streamjob_worker::workload::{Barrier, Context};
use tokio::sync::watch;

pub struct Memory {
    /// Each source's partitions.
    pub sources: BTreeMap<String, Vec<RecordBatch>>,
    /// How many rows of the longest partition have arrived. The others keep pace, and each ends with its last row.
    pub arrived: watch::Sender<usize>,
    pub most_rows_in_chunk: usize,
    pub seed: u64,
    pub sinks: BTreeMap<String, Arc<Destination>>,
}

impl Memory {
    /// The number of rows in the longest partition, and at least 1.
    pub fn longest(&self) -> usize {
        self.sources.values().flatten().map(RecordBatch::num_rows).fold(1, usize::max)
    }
}

/// The part of a partition's `rows` that corresponds to `part` of the `longest` partition's.
pub fn in_proportion(rows: usize, part: usize, longest: usize) -> usize {
    (rows * part).div_ceil(longest)
}

#[derive(Default)]
pub struct Destination {
    /// While one of these is locked, the sink's writes or publishes wait.
    pub writing: tokio::sync::Mutex<()>,
    pub publishing: tokio::sync::Mutex<()>,
    /// Whether writers reject every row.
    pub rejects: AtomicBool,
    /// How many rows writers have taken.
    pub written: watch::Sender<usize>,
    /// Whether a writer has reached a barrier.
    pub has_staged: watch::Sender<bool>,
    pub published: watch::Sender<Vec<RecordBatch>>,
    /// Each is emptied when it is published.
    staged: Mutex<Vec<Vec<RecordBatch>>>,
}

#[async_trait]
impl Connectors for Memory {
    async fn open_source(
        &self,
        source: &Source,
        ReadOptions { schema, needed, positions, .. }: ReadOptions,
        context: &Context,
    ) -> Result<Box<dyn Reader>, Failure> {
        let (worker, workers) = (context.worker as usize, context.order.spec.parallelism as usize);
        let own = self.sources[&source.name].iter().enumerate().skip(worker).step_by(workers);
        let partitions = own.map(|(number, rows)| {
            let columns = rows.columns().iter().zip(&needed).map(|(column, needed)| match needed {
                true => column.clone(),
                false => arrow::array::new_null_array(column.data_type(), column.len()),
            });
            let offset = positions.get(&number.to_string()).map_or(0, |offset| offset.as_u64().unwrap() as usize);
            let rows = Batch::new(streamjob_batch::plain(&schema), columns.collect(), rows.num_rows()).unwrap();
            let name = number.to_string();
            let places = (0..rows.len()).map(|row| Position { place: &name, number: row as _ });
            let rows = rows.with_positions(&Vec::from_iter(places));
            Partition { name, rows, offset }
        });
        Ok(Box::new(MemoryReader {
            partitions: partitions.collect(),
            is_assigned: false,
            arrived: self.arrived.subscribe(),
            longest: self.longest(),
            most_rows: self.most_rows_in_chunk,
            random: Rng::with_seed(self.seed ^ context.claim << 32 ^ worker as u64),
        }))
    }

    async fn open_sink(&self, sink: &Sink, _: Shape, _: &Context, _: SharedPolicy) -> Result<OpenSink, Failure> {
        let half = || Box::new(MemorySink { destination: self.sinks[&sink.name].clone(), rows: Vec::new() });
        Ok(OpenSink { writer: half(), committer: half() })
    }
}

struct Partition {
    name: String,
    rows: Batch,
    offset: usize,
}

struct MemoryReader {
    partitions: Vec<Partition>,
    is_assigned: bool,
    arrived: watch::Receiver<usize>,
    longest: usize,
    most_rows: usize,
    random: Rng,
}

#[async_trait]
impl Reader for MemoryReader {
    async fn next(&mut self) -> Result<Read, Failure> {
        if !std::mem::replace(&mut self.is_assigned, true) {
            return Ok(Read::Assigned(self.partitions.iter().map(|it| (it.name.clone(), it.offset.into())).collect()));
        }
        if let Some(at) = self.partitions.iter().position(|partition| partition.offset == partition.rows.len()) {
            return Ok(Read::PartitionEnded(self.partitions.remove(at).name));
        }
        if self.partitions.is_empty() {
            return Ok(Read::Ended);
        }
        let unread = |it: &Partition, arrived| in_proportion(it.rows.len(), arrived, self.longest) - it.offset;
        let any_unread = |arrived: &usize| self.partitions.iter().any(|partition| unread(partition, *arrived) > 0);
        let Ok(arrived) = self.arrived.wait_for(any_unread).await.map(|arrived| *arrived) else {
            return Ok(Read::Ended);
        };
        let behind = self.partitions.iter_mut().map(|partition| (unread(partition, arrived), partition));
        let behind: Vec<_> = behind.filter(|(unread, _)| *unread > 0).collect();
        let (unread, Partition { name, rows, offset }) = self.random.choice(behind).unwrap();
        let most_rows = in_proportion(rows.len(), self.most_rows, self.longest);
        let rows = rows.slice(*offset, self.random.usize(1..=most_rows).min(unread));
        *offset += rows.len();
        let (partition, position, rows) = (name.clone(), (*offset).into(), rows.to_positioned().unwrap());
        Ok(Read::Chunk(Chunk { partition, position, rows, bad: Vec::new(), tombstones: 0, lag: None }))
    }
}

struct MemorySink {
    destination: Arc<Destination>,
    rows: Vec<RecordBatch>,
}

#[async_trait]
impl SinkWriter for MemorySink {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        drop(self.destination.writing.lock().await);
        self.destination.written.send_modify(|written| *written += rows.num_rows());
        if self.destination.rejects.load(Ordering::Relaxed) {
            let record = BadRecord { position: String::new(), raw: Vec::new(), error: "rejected".into() };
            return Ok(vec![record; rows.num_rows()]);
        }
        self.rows.push(Batch::from_positioned(rows).columns().clone());
        Ok(Vec::new())
    }

    async fn stage(&mut self, _: Barrier) -> Result<Option<Staged>, Failure> {
        self.destination.has_staged.send_replace(true);
        Ok((!self.rows.is_empty()).then(|| {
            let mut staged = self.destination.staged.lock();
            staged.push(std::mem::take(&mut self.rows));
            Staged { meta: (staged.len() - 1).into(), files: Vec::new() }
        }))
    }
}

#[async_trait]
impl SinkCommitter for MemorySink {
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        drop(self.destination.publishing.lock().await);
        let rows = std::mem::take(&mut self.destination.staged.lock()[staged.meta.as_u64().unwrap() as usize]);
        self.destination.published.send_modify(|published| published.extend(rows));
        Ok(Vec::new())
    }
}
