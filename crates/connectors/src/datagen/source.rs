//! The datagen source: one worker generates the rows in order, at the source's rate.

use std::time::Instant;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use serde::Deserialize;
use streamjob_api::{DatagenSource, Extent, Failure, Invalid, Source};
use streamjob_worker::{clock::now, crashed, workload::Context};

use super::{
    generator::{RowNumber, fill},
    options::Table,
};
use crate::{
    Backlog, Read, ReadOptions, Reader,
    connector::SourceFactory,
    file::rate_limiter::RateLimiter,
    format::Rows,
    one_worker::unless_owner,
    reader_thread::{SourceOutput, Stop, ThreadReader},
};

const PARTITION: &str = "datagen";
const DEFAULT_RATE: u64 = 10_000;
const CHUNK_ROWS: usize = 8192;
const CHUNK_BYTES: usize = 1 << 20;

#[async_trait]
impl SourceFactory for DatagenSource {
    fn validate(&self, source: &Source, schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
        Table::new(self, &source.name, schema, field).map(drop)
    }

    async fn probe(&self, _source: &Source, _schema: &SchemaRef, _context: &Context) -> Result<(), Failure> {
        Ok(())
    }

    fn open(&self, source: &Source, options: ReadOptions, context: &Context) -> Result<Box<dyn Reader>, Failure> {
        if let Some(unassigned) = unless_owner(source, context) {
            return Ok(unassigned);
        }
        let table = Table::new(self, &source.name, &options.schema, &source.name)?;
        let rows = Rows::new(&options.schema, &options.needed, None)?;
        let next = options.positions.get(PARTITION).map_or(Ok(0), u64::deserialize).map_err(crashed)?;
        let (rate, place) = (self.rows_per_second.unwrap_or(DEFAULT_RATE), format!("{} row", source.name));
        Ok(Box::new(ThreadReader::spawn(move |output| generate(&table, rows, next, rate, &place, output))?))
    }
}

fn generate(
    table: &Table,
    mut rows: Rows,
    mut next: u64,
    rate: u64,
    place: &str,
    output: &SourceOutput,
) -> Result<(), Stop> {
    let extent = |next: u64| table.rows.map(|total| Extent { done: next.min(total), total });
    output.set_extent(extent(next));
    output.send(Read::Assigned([(PARTITION.into(), next.into())].into()))?;
    if table.rows.is_none() {
        output.set_backlog(Backlog::Newer)?;
    }
    let mut rate_limiter = RateLimiter::new(rate as f64, Instant::now());
    let most = rate_limiter.chunk_rows().min(CHUNK_BYTES / table.row_bytes.max(1)).clamp(1, CHUNK_ROWS);
    while let count @ 1.. = table.rows.unwrap_or(u64::MAX).saturating_sub(next).min(most as u64) {
        let now = now().cast_signed() * 1000;
        for number in next..next + count {
            let row = RowNumber { number, now };
            fill(&table.columns, rows.record_mut(), row, number).map_err(|error| crashed(String::from(error)))?;
            rows.accept(number.cast_signed() + 1).map_err(crashed)?;
        }
        next += count;
        output.set_extent(extent(next));
        output.send(Read::Chunk(rows.chunk(PARTITION, place, next.into())?))?;
        output.sleep(rate_limiter.delay(count as usize, Instant::now()))?;
    }
    output.send(Read::PartitionEnded(PARTITION.into()))
}
