//! The file sink, and its writer for when each checkpoint's rows are a file.

use std::mem::take;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use streamjob_api::{Delivery, Failure, FileSink, Invalid, OutputFormat, Sink};
use streamjob_batch::Shape;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};

use super::{
    folder::Folder,
    output_name::{file_name, stem},
    rolling,
    staged::StagedFiles,
};
use crate::{
    BadRecord, SharedPolicy, SinkWriter, Staged,
    bad_rows::BadRows,
    connector::{Committer, SinkFactory, SinkParts, StagedOutput},
    data_loss::Loss,
    format::{self, FileEncoder, FileOutputFormat},
    sink_spec::is_exactly_once,
    stopwatch::compute,
};

/// A file is stored once it has this many bytes, or else at the checkpoint.
const FILE_BYTES: usize = 16 << 20;

/// Whether `name` looks like a file sink's output: two padded numbers follow the lineage.
pub(super) fn is_output(name: &std::path::Path) -> bool {
    let is_padded = |part: &str| part.len() == 10 && part.parse::<u64>().is_ok();
    matches!(name.to_string_lossy().split('-').collect::<Vec<_>>()[..], [_, a, b, _, _, _, ..] if is_padded(a) && is_padded(b))
}

#[async_trait]
impl SinkFactory for FileSink {
    fn validate(&self, sink: &Sink, shape: &Shape, field: &str) -> Result<(), Invalid> {
        if sink.envelope.is_some() && !matches!(self.format, None | Some(OutputFormat::Json | OutputFormat::Avro)) {
            return Err(Invalid::new(format!("{field}.envelope"), "Debezium events are written as Json or Avro"));
        }
        let output = format::file_output(self, usize::MAX)
            .map_err(|problem| Invalid::new(format!("{field}.file.protobuf"), problem))?;
        let none = rolling::Layout::new(sink, self, shape, field)?.no_rows;
        let written = output.encoder(&none).and_then(|mut encoder| encoder.write(&none));
        written.map_err(|failure| Invalid::new(format!("{field}.file.format"), failure.message))
    }

    async fn probe(&self, sink: &Sink, _shape: &Shape, context: &Context) -> Result<(), Failure> {
        Folder::wait_until_writable(sink, self, context).await.map(drop)
    }

    async fn open(
        &self,
        sink: &Sink,
        shape: &Shape,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<SinkParts, Failure> {
        let folder = Folder::wait_until_writable(sink, self, context).await?;
        folder.create().await;
        if self.rolls() {
            return rolling::open(sink, self, shape, folder, context, policy);
        }
        let committer = FileCommitter {
            folder: folder.with_hold_key("its committer"),
            sink: sink.name.clone(),
            context: context.clone(),
        };
        let writer = FileWriter {
            folder,
            format: format::file_output(self, usize::MAX).map_err(|problem| Invalid::new(&sink.name, problem))?,
            bad_rows: BadRows::new(sink, policy, context),
            exactly_once: is_exactly_once(sink, context),
            file_per_write: sink.delivery == Some(Delivery::AtLeastOnce),
            sink: sink.name.clone(),
            context: context.clone(),
            checkpoint: context.restored.as_ref().map_or(0, |restored| restored.id) + 1,
            open: None,
            count: 0,
        };
        Ok(SinkParts { writer: Box::new(writer), committer: Some(Box::new(committer)) })
    }
}

struct FileWriter {
    folder: Folder,
    format: Box<dyn FileOutputFormat>,
    bad_rows: BadRows,
    /// Whether a file waits for its checkpoint's commit.
    exactly_once: bool,
    file_per_write: bool,
    sink: String,
    context: Context,
    /// One past the last barrier's id, since files are named before their own barrier comes.
    checkpoint: u64,
    open: Option<Box<dyn FileEncoder>>,
    /// The files stored since the last barrier.
    count: u32,
}

impl FileWriter {
    fn stem(&self) -> String {
        stem(&self.sink, self.checkpoint, &self.context)
    }

    async fn store(&mut self) -> Result<(), Failure> {
        let Some(encoder) = self.open.take() else { return Ok(()) };
        // Finishing may compress the whole file.
        let content = compute(|| encoder.finish()).await??;
        let name = file_name(&self.stem(), self.count, self.format.extension());
        self.folder.stage(&name, content.into()).await;
        if !self.exactly_once {
            self.context.host.confirm_claim().await?;
            self.folder.publish_file("", &name).await;
        }
        self.count += 1;
        Ok(())
    }
}

#[async_trait]
impl SinkWriter for FileWriter {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        let (format, open) = (&self.format, &mut self.open);
        let skipped = self.bad_rows.skip_refused(&rows, |rows| {
            let payload = format::payload(rows)?;
            if let Some(encoder) = open {
                return encoder.write(&payload);
            }
            // A file is begun only once it has a row.
            let mut encoder = format.encoder(&payload)?;
            encoder.write(&payload).map(|()| *open = Some(encoder))
        });
        let skipped = skipped.await?;
        if self.file_per_write || self.open.as_ref().is_some_and(|encoder| encoder.memory() >= FILE_BYTES) {
            self.store().await?;
        }
        Ok(skipped)
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        self.store().await?;
        let (storage, extension) = (self.folder.storage.clone(), self.format.extension().into());
        let files = StagedFiles { storage, stem: self.stem(), extension, count: take(&mut self.count) };
        self.checkpoint = barrier.id.max(self.checkpoint) + 1;
        Ok((self.exactly_once && files.count > 0).then(|| files.to_staged(Vec::new())))
    }
}

struct FileCommitter {
    folder: Folder,
    sink: String,
    context: Context,
}

#[async_trait]
impl Committer for FileCommitter {
    async fn publish(
        &mut self,
        output: &dyn StagedOutput,
        _files: &[StateFile],
        _loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        Ok(StagedFiles::publish_if_in(output, &self.folder).await)
    }

    async fn sweep(&mut self) {
        self.folder.sweep(&self.sink, &self.context).await;
    }
}
