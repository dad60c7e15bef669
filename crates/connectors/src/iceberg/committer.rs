//! Commits staged files, and hands the restored checkpoint's waiting rows to the writer.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use streamjob_api::Failure;
use streamjob_checkpoint::StateFile;

use super::{
    catalog::Catalog,
    error::Retry,
    staged::{Output, StagedTable, Waiting},
};
use crate::{
    BadRecord,
    connector::{Committer, StagedOutput},
    data_loss::Loss,
    row_buffer::SavedRows,
};

/// What the committer tells the writer.
#[derive(Default)]
pub struct Shared {
    /// The writer takes these over before its first row or barrier.
    pub restored: Vec<(SavedRows, Vec<StateFile>)>,
    /// In milliseconds since 1970.
    pub last_commit: Option<u64>,
}

pub struct TableCommitter {
    pub catalog: Arc<Catalog>,
    pub table_uuid: String,
    /// As [`Waiting`] has them.
    pub columns: String,
    pub key: Vec<usize>,
    pub shared: Arc<Mutex<Shared>>,
}

impl TableCommitter {
    /// Whether the rows can share a commit with this attempt's.
    async fn can_continue(&self, staged: &StagedTable, waiting: &Waiting) -> Result<bool, Failure> {
        let context = &self.catalog.context;
        // After a rescale a key's next row is on another worker, and one commit would hold both.
        let keys_stay = self.key.is_empty() || waiting.workers == context.order.spec.parallelism;
        if !keys_stay || (&waiting.columns, &waiting.key) != (&self.columns, &self.key) {
            return Ok(false);
        }
        let hold_key = format!("sink {}, its committer", staged.sink);
        let mut retry = Retry::new(&staged.sink, &self.catalog.spec, &hold_key, Loss::Never, context);
        loop {
            match staged.has_committed(waiting, &self.catalog).await {
                Ok(has_committed) => return Ok(!has_committed),
                Err(error) => drop(retry.after(error).await?),
            }
        }
    }
}

#[async_trait]
impl Committer for TableCommitter {
    async fn publish(
        &mut self,
        output: &dyn StagedOutput,
        files: &[StateFile],
        loss: Loss,
    ) -> Result<Option<Vec<BadRecord>>, Failure> {
        // A table that was renamed, or whose catalog has moved, keeps its uuid.
        let is_here = |it: &&StagedTable| it.table_uuid == self.table_uuid || it.has_address_of(&self.catalog.spec);
        let Some(staged) = output.downcast::<StagedTable>().filter(is_here) else { return Ok(None) };
        let context = &self.catalog.context;
        // This attempt's checkpoints follow its claim in the log.
        let is_own = staged.lineage == context.lineage && staged.checkpoint > context.claim;
        match &staged.output {
            Output::Waiting(_) if is_own => {}
            // Rows that go on waiting could no longer be given up.
            Output::Waiting(waiting) if loss == Loss::Never && self.can_continue(staged, waiting).await? => {
                self.shared.lock().restored.push((waiting.rows.clone(), files.to_vec()));
            }
            _ => {
                let time = staged.commit(files, &self.catalog, loss).await?;
                let last_commit = &mut self.shared.lock().last_commit;
                *last_commit = time.or(*last_commit);
            }
        }
        Ok(Some(Vec::new()))
    }
}
