//! Reads a source's first records through its connector, as a job would.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use streamjob_api::{Failure, Source};
use streamjob_connectors::{
    Chunk, Connectors, Read, ReadOptions, Registry,
    sample::{MAX_BYTES, MAX_FILES, MAX_RECORDS, MAX_TIME},
};
use streamjob_worker::workload::Context;

/// The most that a chunk of a file has. Room is left for one, so that no record is read past those that gave the types.
const CHUNK_RECORDS: usize = 8192;

/// As many as the limits of a sample allow. A topic is read up to its present end.
pub async fn first_chunks(source: &Source, schema: &Schema, context: &Context) -> Result<Vec<Chunk>, Failure> {
    let mut source = source.clone();
    source.kafka.iter_mut().for_each(|kafka| kafka.stop_at = Some("Latest".into()));
    let (needed, positions) = (vec![true; schema.fields().len()], Default::default());
    let options = ReadOptions { schema: Arc::new(schema.clone()), needed, positions, is_keyed: true };
    let mut reader = Registry.open_source(&source, options, context).await?;
    let (mut chunks, mut records, mut bytes, mut files) = (Vec::new(), 0, 0, 0);
    let mut time_is_up = std::pin::pin!(time_is_up(context));
    while records + CHUNK_RECORDS <= MAX_RECORDS && bytes < MAX_BYTES && files < MAX_FILES {
        let read = tokio::select! {
            read = reader.next() => read,
            () = &mut time_is_up => break,
        };
        match read? {
            Read::Chunk(chunk) => {
                records += chunk.rows.num_rows() + chunk.bad.len();
                bytes += size(&chunk);
                chunks.push(chunk);
            }
            Read::PartitionEnded(_) => files += usize::from(source.file.is_some()),
            Read::Assigned(_) => {}
            Read::Ended => break,
        }
    }
    Ok(chunks)
}

/// It does not end during an outage, which is for the caller to give up on, and to explain.
async fn time_is_up(context: &Context) {
    tokio::time::sleep(MAX_TIME).await;
    while context.host.is_holding() {
        tokio::time::sleep(MAX_TIME).await;
    }
}

fn size(chunk: &Chunk) -> u64 {
    let rows = chunk.rows.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0));
    rows.chain(chunk.bad.iter().map(|bad| bad.raw.len())).sum::<usize>() as u64
}
