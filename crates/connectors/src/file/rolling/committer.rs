//! Publishes rolled files, and hands what else the restored checkpoint holds to the writer.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use streamjob_api::Failure;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::Context;

use super::{layout::Layout, staged::RolledFiles, success::Unmarked};
use crate::{
    BadRecord,
    connector::{Committer, StagedOutput},
    data_loss::Loss,
    file::{folder::Folder, output_name::attempt_prefix, staged::StagedFiles},
    row_buffer::SavedRows,
};

/// What the writer takes over before its first row or barrier.
#[derive(Default)]
pub struct Restored {
    pub waiting: Vec<(SavedRows, Vec<StateFile>)>,
    pub unmarked: Unmarked,
}

pub struct RollingCommitter {
    pub folder: Folder,
    pub layout: Arc<Layout>,
    pub restored: Arc<Mutex<Restored>>,
    pub context: Context,
}

impl RollingCommitter {
    /// Whether the rows that wait in `output` can share files with this attempt's.
    async fn can_continue(&self, output: &RolledFiles) -> bool {
        let (old, new) = (&output.spec, &self.layout.spec);
        (old.format.unwrap_or_default(), &old.protobuf, &old.partition_by, &old.success_file, &output.columns)
            == (new.format.unwrap_or_default(), &new.protobuf, &new.partition_by, &new.success_file, &self.layout.columns)
            // After a rescale a key's next rows are on another worker, which might roll them first.
            && (!self.layout.is_ordered || output.workers == self.context.order.spec.parallelism)
            && !self.folder.has(&output.marker()).await
    }
}

#[async_trait]
impl Committer for RollingCommitter {
    async fn publish(
        &mut self,
        output: &dyn StagedOutput,
        files: &[StateFile],
        _loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        let Some(output) = output.downcast::<RolledFiles>() else {
            return Ok(StagedFiles::publish_if_in(output, &self.folder).await);
        };
        if !self.folder.is_place_of(&output.storage, output.first()).await {
            return Ok(None);
        }
        output.publish_rolled(&self.folder).await;
        if output.stem.starts_with(&attempt_prefix(&self.context)) {
            return Ok(Some(Vec::new()));
        }
        match &output.waiting {
            Some(rows) if self.can_continue(output).await => {
                self.restored.lock().waiting.push((rows.clone(), files.to_vec()));
            }
            _ => output.publish_waiting(files, &self.folder, &self.context).await?,
        }
        if self.layout.spec.success_file.is_some() {
            self.restored.lock().unmarked.merge(output.unmarked.clone());
        }
        Ok(Some(Vec::new()))
    }

    async fn sweep(&mut self) {
        self.folder.sweep(&self.layout.sink, &self.context).await;
    }
}
