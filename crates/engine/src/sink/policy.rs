//! The job's policy for errors, as one sink sees it.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use streamjob_api::{Failure, OnError, Reason};
use streamjob_connectors::{BadRecord, ErrorPolicy};
use tokio::sync::Mutex;

use crate::errors::{ErrorHandler, describe};

pub struct SinkPolicy {
    pub sink: String,
    pub is_dead_letter: bool,
    pub errors: ErrorHandler,
    /// The rows that have had their skip since the sink last staged.
    granted: Mutex<HashSet<Bytes>>,
}

impl SinkPolicy {
    pub fn new(sink: &str, is_dead_letter: bool, errors: ErrorHandler) -> Arc<Self> {
        Arc::new(Self { sink: sink.to_owned(), is_dead_letter, errors, granted: Mutex::default() })
    }

    pub fn count_written(&self, rows: usize) {
        if !self.is_dead_letter {
            self.errors.counters.count(|records| records.written += rows as u64);
        }
    }

    pub async fn forget_skips(&self) {
        self.granted.lock().await.clear();
    }

    /// Runs `publish` for output of the restored checkpoint. If an earlier attempt published it, the
    /// committer returns the rows that were rejected then without asking for their skips. No
    /// checkpoint has counted them, so this takes their skips from the budget.
    pub async fn publish_restored(
        &self,
        publish: impl Future<Output = Result<Vec<BadRecord>, Failure>>,
    ) -> Result<Vec<BadRecord>, Failure> {
        let before = self.granted.lock().await.len();
        let rejected = publish.await?;
        let asked = self.granted.lock().await.len() - before;
        for _ in asked..rejected.len() {
            self.errors.policy().try_skip().await;
        }
        Ok(rejected)
    }
}

#[async_trait]
impl ErrorPolicy for SinkPolicy {
    async fn skip(&self, id: Bytes, record: &BadRecord) -> Result<(), Failure> {
        if self.is_dead_letter {
            let (field, what) = (OnError::DEAD_LETTER_FIELD, describe(record));
            let message =
                format!("{field} rejected a dead letter, which is never skipped: {what}. Make it accept the row.");
            return Err(Failure::new(Reason::BadRecord, message));
        }
        let mut granted = self.granted.lock().await;
        if !granted.contains(&id) {
            if !self.errors.policy().try_skip().await {
                // The row may be staged in a checkpoint, where no change of the input or the SQL reaches it.
                return Err(self.errors.policy().refusal_with(record, "Make the destination accept the row"));
            }
            granted.insert(id);
        }
        Ok(())
    }

    async fn retry(&self, tries: u32) -> bool {
        let again = self.errors.policy().retry(tries).await;
        self.errors.counters.retried(again.into());
        again
    }
}
