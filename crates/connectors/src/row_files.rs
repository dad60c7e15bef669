//! Rows that wait in a checkpoint's own files, as Arrow IPC, until they are published.

use std::mem::take;

use arrow::{
    array::RecordBatch,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use streamjob_api::Failure;
use streamjob_checkpoint::StateFile;
use streamjob_worker::{crashed, workload::Context};

/// A state file is stored once it has this many bytes, or else at the checkpoint.
const FILE_BYTES: usize = 4 << 20;

/// Names for groups of one sink's rows, which no other rows of any attempt have.
pub struct RowNames {
    prefix: String,
    count: u64,
}

impl RowNames {
    pub fn new(sink: &str, context: &Context) -> Self {
        let sink = xxhash_rust::xxh3::xxh3_64(sink.as_bytes());
        Self { prefix: format!("rows-{sink:016x}-{}-{}", context.claim, context.worker), count: 0 }
    }

    pub fn next(&mut self) -> String {
        self.count += 1;
        format!("{}-{}", self.prefix, self.count)
    }
}

/// One sink's rows since the last checkpoint.
pub struct RowFiles {
    context: Context,
    names: RowNames,
    open: Option<StreamWriter<Vec<u8>>>,
    stored: Vec<StateFile>,
}

impl RowFiles {
    pub fn new(sink: &str, context: &Context) -> Self {
        Self { context: context.clone(), names: RowNames::new(sink, context), open: None, stored: Vec::new() }
    }

    pub async fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        let writer = match &mut self.open {
            Some(writer) => writer,
            none => none.insert(StreamWriter::try_new(Vec::new(), rows.schema_ref()).map_err(crashed)?),
        };
        writer.write(rows).map_err(crashed)?;
        if writer.get_ref().len() >= FILE_BYTES { self.store().await } else { Ok(()) }
    }

    /// The files that hold the rows since the last call.
    pub async fn finish(&mut self) -> Result<Vec<StateFile>, Failure> {
        self.store().await?;
        Ok(take(&mut self.stored))
    }

    async fn store(&mut self) -> Result<(), Failure> {
        let Some(writer) = self.open.take() else { return Ok(()) };
        let name = self.names.next();
        self.stored.push(self.context.host.write_state(&name, writer.into_inner().map_err(crashed)?.into()).await?);
        Ok(())
    }
}

/// The rows of one such file.
pub fn read_rows(bytes: &[u8]) -> Result<Vec<RecordBatch>, Failure> {
    StreamReader::try_new(bytes, None).and_then(Iterator::collect).map_err(crashed)
}
