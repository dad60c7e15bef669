//! A lookup table that each worker reads whole, with the source's ordinary reader.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::{
    array::{RecordBatch, UInt32Array},
    compute::{concat_batches, take_record_batch},
    datatypes::SchemaRef,
};
use async_trait::async_trait;
use streamjob_api::{Failure, Reason, Source};
use streamjob_worker::{crashed, workload::Context};

use super::keys::{Index, Keys};
use crate::{BadRecord, Found, LookupOptions, LookupTable, Positions, Read, ReadOptions, connector::SourceFactory};

const MAX_BYTES: usize = 256 << 20;
/// About what the index takes for a row.
const INDEX_BYTES: usize = 100;

pub struct InMemory<F> {
    source: Source,
    factory: F,
    /// That of a job's only worker, which owns every partition.
    context: Context,
    declared: SchemaRef,
    keys: Keys,
    ttl: Duration,
    copy: Option<TableCopy>,
    /// The bad records of the last read, which the next does not report again.
    reported: HashSet<(String, Vec<u8>)>,
}

struct TableCopy {
    rows: RecordBatch,
    index: Index,
    read: Instant,
}

impl<F: SourceFactory> InMemory<F> {
    pub fn new(factory: F, source: &Source, options: LookupOptions, context: &Context) -> Result<Self, Failure> {
        let mut context = Context { worker: 0, restored: None, ..context.clone() };
        Arc::make_mut(&mut context.order).spec.parallelism = 1;
        let ttl = source.lookup.as_ref().and_then(|lookup| lookup.cache_ttl).map_or(Duration::MAX, |ttl| ttl.std());
        let (keys, source, reported) = (Keys::new(&options)?, source.clone(), HashSet::new());
        Ok(Self { source, factory, context, declared: options.schema, keys, ttl, copy: None, reported })
    }

    async fn read(&self) -> Result<(RecordBatch, Vec<BadRecord>), Failure> {
        let (schema, needed) = (self.declared.clone(), self.keys.needed.clone());
        let options = ReadOptions { schema, needed, positions: Positions::new(), is_keyed: true };
        let mut reader = self.factory.open(&self.source, options, &self.context)?;
        let (mut batches, mut bad, mut bytes) = (Vec::new(), Vec::new(), 0);
        while bytes <= MAX_BYTES {
            match reader.next().await? {
                Read::Chunk(chunk) => {
                    let rows = self.keys.table_rows(&chunk.rows)?;
                    let columns = rows.columns().iter().filter_map(|it| it.to_data().get_slice_memory_size().ok());
                    let raw = chunk.bad.iter().map(|record| record.raw.len() + INDEX_BYTES);
                    bytes += columns.chain(raw).sum::<usize>() + rows.num_rows() * INDEX_BYTES;
                    batches.push(rows);
                    bad.extend(chunk.bad);
                }
                Read::Ended => return Ok((concat_batches(&self.keys.schema, &batches).map_err(crashed)?, bad)),
                Read::Assigned(_) | Read::PartitionEnded(_) => {}
            }
        }
        let message = format!(
            "source `{}`: the rows of a lookup file take more than the limit of {} MiB in each worker's memory. Remove \
             `lookup`, so that the join keeps them in its state, or move them to PostgreSQL.",
            self.source.name,
            MAX_BYTES >> 20
        );
        Err(Failure::new(Reason::InvalidSpec, message))
    }

    /// Returns the bad records that are new too.
    async fn new_copy(&mut self) -> Result<(TableCopy, Vec<BadRecord>), Failure> {
        let (rows, mut bad) = loop {
            match self.read().await {
                // A file was replaced or removed while it was read. Nothing of it has been used yet.
                Err(failure) if failure.reason == Reason::DataLost => {}
                read => break read?,
            }
        };
        let identity = |record: &BadRecord| (record.position.clone(), record.raw.clone());
        let reported = std::mem::replace(&mut self.reported, bad.iter().map(identity).collect());
        bad.retain(|record| !reported.contains(&identity(record)));
        Ok((TableCopy { index: self.keys.index(&rows)?, rows, read: Instant::now() }, bad))
    }
}

#[async_trait]
impl<F: SourceFactory + Send> LookupTable for InMemory<F> {
    async fn get(&mut self, keys: RecordBatch) -> Result<Found, Failure> {
        let (copy, bad) = match self.copy.take().filter(|copy| copy.read.elapsed() < self.ttl) {
            Some(copy) => (copy, Vec::new()),
            None => self.new_copy().await?,
        };
        let (copy, keys) = (self.copy.insert(copy), self.keys.encode(&keys)?);
        let rows = UInt32Array::from_iter_values(keys.iter().filter_map(|key| copy.index.get(key)).flatten().copied());
        Ok(Found { rows: take_record_batch(&copy.rows, &rows).map_err(crashed)?, bad })
    }
}
