//! What a checkpoint holds of one worker's rolling file sink, and how that is published.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, FileSink, Sink, Storage};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{crashed, workload::Context};

use super::{
    roll::{Roll, publish_files},
    success::Unmarked,
};
use crate::{
    BadRecord, SharedPolicy,
    connector::StagedOutput,
    data_loss::{Loss, leaves_waiting_rows},
    file::{
        folder::{Folder, secret_of},
        output_name::{file_name, lineage_of},
    },
    format,
    row_buffer::{RowBuffer, SavedRows},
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
    /// The UID of the job.
    pub(super) job: String,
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

    /// Exists once the waiting rows are all staged by [`Self::publish_waiting`].
    pub(super) fn marker(&self) -> String {
        format!("_{}-waiting.rolled", self.stem)
    }

    /// Rolls the waiting rows for an attempt that cannot let them go on waiting. No checkpoint records this. So every
    /// try gives the same rows the same name, and the marker tells later attempts that restore them only to publish.
    pub(super) async fn publish_waiting(
        &self,
        files: &[StateFile],
        folder: &Folder,
        context: &Context,
    ) -> Result<(), Failure> {
        let Some(saved) = &self.waiting else { return Ok(()) };
        let memory = Memory::of(context);
        let mut buffer = RowBuffer::new(&self.stem, memory.waiting_rows(), context);
        buffer.restore(saved, files).await?;
        let folders: Vec<_> = buffer.partitions().keys().cloned().collect();
        let partitions = folders.iter().map(|folder| (folder.clone(), buffer.take(folder))).collect();
        if !folder.has(&self.marker()).await {
            let format = format::file_output(&self.spec, memory.row_group()).map_err(crashed)?;
            // One file for each folder, so that the names depend on nothing else.
            let roll = Roll { folder, format: &*format, stem: &self.stem, max_bytes: u64::MAX, context };
            roll.stage(self.rolled.len(), partitions).await?;
            folder.mark(&self.marker()).await;
        }
        // A later attempt that has looked for the marker in vain has claimed the log before that.
        context.host.verify_claim().await?;
        publish_files(folder, &self.stem, &self.extension, self.rolled.len(), &folders).await;
        buffer.release().await;
        Ok(())
    }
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
        if self.has_rows() && (loss != Loss::IfUnreachable || folder.reach_or_give_up(&self.stem).await) {
            self.publish_rolled(&folder).await;
            let writes_there = |sink: &Sink| self.secret_of(sink, context).is_some();
            if self.waiting.is_some()
                && !leaves_waiting_rows(&self.job, lineage_of(&self.stem), &self.storage.url, writes_there, context)
            {
                self.publish_waiting(files, &folder, context).await?;
            }
        }
        Ok(Vec::new())
    }
}
