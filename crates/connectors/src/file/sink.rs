//! The file sink.
//!
//! A name is `<lineage>-<claim>-<checkpoint>-<sink>-<worker>-<file>.<extension>`. No two attempts
//! share a claim, so a fenced one can only write names that no checkpoint will ever hold.

use std::mem::take;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use streamjob_api::{Delivery, Failure, FileSink, OutputFormat, Sink};
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};

use super::{
    encoder::Encoder,
    folder::{Folder, StagedFiles, file_name},
};
use crate::{
    BadRecord, Staged, format,
    handover::{Descriptor, Loss, Output},
    is_exactly_once,
};

/// A file is stored once it has this many bytes, or else at the checkpoint.
const FILE_BYTES: usize = 16 << 20;

/// A sink's name as part of a file's name, without the `-` that separates the parts.
fn escape(name: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    name.bytes().map(|byte| if plain(byte) { char::from(byte).into() } else { format!(".{byte:02x}") }).collect()
}

pub async fn probe_sink(sink: &Sink, spec: &FileSink, context: &Context) -> Result<(), Failure> {
    Folder::reach(sink, spec, context).await.map(drop)
}

pub async fn open_sink(sink: &Sink, spec: &FileSink, context: &Context) -> Result<Box<dyn Output>, Failure> {
    let folder = Folder::reach(sink, spec, context).await?;
    folder.create();
    Ok(Box::new(Files {
        folder,
        format: spec.format.unwrap_or_default(),
        exactly_once: is_exactly_once(sink, context),
        eager: sink.delivery == Some(Delivery::AtLeastOnce),
        sink: escape(&sink.name),
        context: context.clone(),
        checkpoint: context.restored.as_ref().map_or(0, |restored| restored.id) + 1,
        open: None,
        count: 0,
        extension: "",
    }))
}

struct Files {
    folder: Folder,
    format: OutputFormat,
    /// Whether a file waits for its checkpoint's commit, and else whether each write makes a file.
    exactly_once: bool,
    eager: bool,
    sink: String,
    context: Context,
    /// One past the last round's id, since files are named before their own round is known.
    checkpoint: u64,
    open: Option<Encoder>,
    /// The files stored since the last round.
    count: u32,
    extension: &'static str,
}

/// Whether a file sink names its files so: two padded numbers follow the lineage.
pub(super) fn is_output(name: &std::path::Path) -> bool {
    let is_padded = |part: &str| part.len() == 10 && part.parse::<u64>().is_ok();
    matches!(name.to_string_lossy().split('-').collect::<Vec<_>>()[..], [_, a, b, _, _, _, ..] if is_padded(a) && is_padded(b))
}

impl Files {
    fn stem(&self) -> String {
        let Context { lineage, claim, worker, .. } = &self.context;
        format!("{lineage}-{claim:010}-{:010}-{}-{worker:02}", self.checkpoint, self.sink)
    }

    async fn store(&mut self) -> Result<(), Failure> {
        let Some(encoder) = self.open.take() else { return Ok(()) };
        let (extension, content) = encoder.finish()?;
        let name = file_name(&self.stem(), self.count, extension);
        self.folder.stage(&name, content.into()).await;
        if !self.exactly_once {
            self.context.host.confirm_claim().await?;
            self.folder.publish_file(&name).await;
        }
        self.count += 1;
        self.extension = extension;
        Ok(())
    }
}

#[async_trait]
impl Output for Files {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        let rows = format::columns_only(&rows)?;
        let encoder = match &mut self.open {
            Some(encoder) => encoder,
            none => none.insert(Encoder::new(self.format, &rows)?),
        };
        encoder.write(&rows)?;
        if self.eager || encoder.memory() >= FILE_BYTES {
            self.store().await?;
        }
        Ok(Vec::new())
    }

    async fn stage(&mut self, round: Barrier) -> Result<Option<Staged>, Failure> {
        self.store().await?;
        let (storage, extension) = (self.folder.storage.clone(), self.extension.into());
        let files = StagedFiles { storage, stem: self.stem(), extension, count: take(&mut self.count) };
        self.checkpoint = round.id.max(self.checkpoint) + 1;
        Ok((self.exactly_once && files.count > 0).then(|| Descriptor::FilesV1(files).staged(Vec::new())))
    }

    async fn publish(
        &mut self,
        what: &Descriptor,
        _files: &[StateFile],
        _loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        match what {
            Descriptor::FilesV1(files) if self.folder.is_place_of(files).await => self.folder.publish(files).await,
            _ => return Ok(None),
        }
        Ok(Some(Vec::new()))
    }

    /// Removes what earlier attempts of this lineage staged. Another lineage's files may yet be
    /// needed: by another job in the same folder, or by a restore of its last checkpoint.
    async fn sweep(&mut self) {
        let Self { folder, context, sink: own, .. } = self;
        let is_garbage = |name: &str| match name.split('-').collect::<Vec<_>>()[..] {
            [_, claim, _, sink, _, _] => sink == own && claim.parse().is_ok_and(|claim: u64| claim < context.claim),
            _ => false,
        };
        if context.worker == 0
            && let Err(error) = folder.remove(&format!("_{}-", context.lineage), is_garbage).await
        {
            tracing::warn!("sink {own}: cannot remove what earlier attempts left unpublished: {error}");
        }
    }
}
