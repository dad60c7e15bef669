//! What a checkpoint holds of one worker's rolling file sink, and how that is published.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, FileSink, Sink, Storage};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{crashed, workload::Context};

use super::success::Unmarked;
use crate::{
    BadRecord, SharedPolicy,
    connector::StagedOutput,
    data_loss::Loss,
    file::{
        folder::{Folder, REQUESTS_AT_ONCE, secret_of},
        output_name::file_name,
    },
    format::{self, FileOutputFormat},
    row_buffer::{RowBuffer, Rows, SavedRows},
    upload::Memory,
};

/// Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RolledFiles {
    pub(super) storage: Storage,
    pub(super) spec: FileSink,
    /// See [`Layout::columns`](super::Layout::columns).
    pub(super) columns: String,
    pub(super) workers: u32,
    pub(super) stem: String,
    pub(super) extension: String,
    /// The folder of each staged file. The files are `<stem>-000000.<extension>` and so on.
    pub(super) rolled: Vec<String>,
    pub(super) waiting: Option<SavedRows>,
    pub(super) unmarked: Unmarked,
}

impl RolledFiles {
    pub(super) fn has_rows(&self) -> bool {
        !self.rolled.is_empty() || self.waiting.is_some()
    }

    /// The folder and the name of the first staged file.
    pub(super) fn first(&self) -> Option<(&str, String)> {
        Some((self.rolled.first()?, file_name(&self.stem, 0, &self.extension)))
    }

    pub(super) async fn publish_rolled(&self, folder: &Folder) {
        publish_files(folder, &self.stem, &self.extension, 0, &self.rolled).await;
    }

    /// Exists once an attempt has begun [`Self::publish_waiting`].
    pub(super) fn marker(&self) -> String {
        format!("_{}-waiting.rolled", self.stem)
    }

    /// Rolls the waiting rows for an attempt that cannot let them go on waiting. No checkpoint records this, so every
    /// try gives the same rows the same name, and the marker makes later attempts that restore them do likewise.
    pub(super) async fn publish_waiting(
        &self,
        files: &[StateFile],
        folder: &Folder,
        context: &Context,
    ) -> Result<(), Failure> {
        let Some(saved) = &self.waiting else { return Ok(()) };
        folder.mark(&self.marker()).await;
        // A later attempt that has looked for the marker in vain has claimed the log before that.
        context.host.verify_claim().await?;
        let memory = Memory::of(context);
        let format = format::file_output(&self.spec, memory.row_group()).map_err(crashed)?;
        let mut buffer = RowBuffer::new(&self.stem, memory.waiting_rows(), context);
        buffer.restore(saved, files).await?;
        let folders: Vec<_> = buffer.partitions().keys().cloned().collect();
        let rows = folders.iter().map(|folder| buffer.take(folder)).collect();
        stage_files(folder, &*format, &self.stem, self.rolled.len(), rows, context).await?;
        publish_files(folder, &self.stem, &self.extension, self.rolled.len(), &folders).await;
        buffer.release().await;
        Ok(())
    }
}

/// Stages a file for each of `partitions`, numbered from `first`. Returns their size in all.
pub async fn stage_files(
    folder: &Folder,
    format: &dyn FileOutputFormat,
    stem: &str,
    first: usize,
    partitions: Vec<Rows>,
    context: &Context,
) -> Result<u64, Failure> {
    let at_once = Memory::of(context).files_at_once(partitions.iter());
    let staged = stream::iter(partitions.into_iter().zip(first as u32..)).map(|(rows, number)| async move {
        let name = file_name(stem, number, format.extension());
        folder.with_hold_key(&name).stage_rows(&name, format, &rows, context).await
    });
    staged.buffer_unordered(at_once).boxed().try_fold(0, |all, bytes| async move { Ok(all + bytes) }).await
}

pub async fn publish_files(folder: &Folder, stem: &str, extension: &str, first: usize, folders: &[String]) {
    let files = stream::iter(folders.iter().cloned().zip(first as u32..));
    let published = files.for_each_concurrent(REQUESTS_AT_ONCE, |(partition, number)| async move {
        let name = file_name(stem, number, extension);
        folder.with_hold_key(&format!("publishing {name}")).publish_file(&partition, &name).await;
    });
    published.await;
}

#[async_trait]
impl StagedOutput for RolledFiles {
    fn tag() -> &'static str {
        "filesV2"
    }

    fn destination(&self) -> String {
        self.storage.url.clone()
    }

    fn secret_name(&self) -> Option<&str> {
        self.storage.secret_name.as_deref().filter(|_| self.has_rows())
    }

    fn secret_of<'a>(&self, sink: &'a Sink, context: &Context) -> Option<Option<&'a str>> {
        secret_of(&self.storage, sink, context)
    }

    async fn publish(
        &self,
        files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        _policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        let folder = Folder::of_earlier_sink(&self.storage, secret, &self.stem, context)?;
        if self.has_rows() && (loss != Loss::IfUnreachable || folder.mark_or_give_up(&self.marker(), &self.stem).await)
        {
            self.publish_rolled(&folder).await;
            self.publish_waiting(files, &folder, context).await?;
        }
        Ok(Vec::new())
    }
}
