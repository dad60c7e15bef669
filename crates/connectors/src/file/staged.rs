//! What a checkpoint holds of a file sink whose files do not span checkpoints.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Sink, Storage};
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::Context;

use super::{
    folder::{Folder, secret_of},
    output_name::file_name,
};
use crate::{BadRecord, SharedPolicy, connector::StagedOutput, data_loss::Loss};

/// The files that one worker staged for one checkpoint. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedFiles {
    pub storage: Storage,
    /// The files are `<stem>-000000.<extension>` and so on.
    pub stem: String,
    pub extension: String,
    pub count: u32,
}

impl StagedFiles {
    /// Publishes `output` if it is files that were staged in `folder`. It answers as a committer does.
    pub async fn publish_if_in(output: &dyn StagedOutput, folder: &Folder) -> Option<Vec<BadRecord>> {
        let files = output.downcast::<Self>()?;
        let first = file_name(&files.stem, 0, &files.extension);
        folder.is_place_of(&files.storage, Some(("", first))).await.then_some(())?;
        files.publish_in(folder).await;
        Some(Vec::new())
    }

    async fn publish_in(&self, folder: &Folder) {
        for index in 0..self.count {
            folder.publish_file("", &file_name(&self.stem, index, &self.extension)).await;
        }
    }
}

#[async_trait]
impl StagedOutput for StagedFiles {
    fn tag() -> &'static str {
        "filesV1"
    }

    fn destination(&self) -> String {
        self.storage.url.clone()
    }

    fn secret_name(&self) -> Option<&str> {
        self.storage.secret_name.as_deref()
    }

    fn secret_of<'a>(&self, sink: &'a Sink, context: &Context) -> Option<Option<&'a str>> {
        secret_of(&self.storage, sink, context)
    }

    async fn publish(
        &self,
        _files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        _policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        let folder = Folder::of_earlier_sink(&self.storage, secret, &self.stem, context)?;
        match loss {
            Loss::IfUnreachable => folder.publish_or_give_up(&self.stem, &self.extension, self.count).await,
            Loss::IfUnusable | Loss::Never => self.publish_in(&folder).await,
        }
        Ok(Vec::new())
    }
}
