//! One sink's writer, and the job's policy as that writer sees it.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use prometheus_client::metrics::counter::Counter;
use streamjob_api::{Failure, OnError, Reason};
use streamjob_connectors as connector;
use streamjob_connectors::{BadRecord, ErrorPolicy, Staged, Writer};
use streamjob_sql::SinkPlan;
use streamjob_worker::workload::{Barrier, Context};
use tokio::sync::Mutex;

use super::Pending;
use crate::policy::{Tally, describe};

pub struct OpenSink {
    pub name: String,
    writer: Box<dyn Writer>,
    policy: Arc<SinkPolicy>,
    given: Counter,
}

impl OpenSink {
    pub async fn open(
        plan: &SinkPlan,
        is_dead_letter: bool,
        tally: &Arc<Tally>,
        context: &Context,
    ) -> Result<Self, Failure> {
        let policy = SinkPolicy::new(tally, is_dead_letter);
        let writer = connector::open_sink(&plan.spec, plan.shape.clone(), context, policy.clone()).await?;
        Ok(Self {
            name: plan.spec.name.clone(),
            writer,
            policy,
            given: tally.policy.metrics.sink_records(&plan.spec.name),
        })
    }

    pub async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        self.given.inc_by(rows.num_rows() as u64);
        self.writer.write(rows).await
    }

    pub async fn stage(&mut self, round: Barrier) -> Result<(Option<Pending>, Vec<BadRecord>), Failure> {
        let (staged, rejected) = self.writer.stage(round).await?;
        let pending = |staged| Pending { sink: self.name.clone(), is_dead_letter: self.policy.is_dead_letter, staged };
        Ok((staged.map(pending), rejected))
    }

    pub async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        self.policy.charge(self.writer.publish(staged)).await
    }

    pub async fn end_round(&mut self, sweep: bool) {
        self.policy.granted.lock().await.clear();
        if sweep {
            self.writer.sweep().await;
        }
    }
}

/// Publishes the output of a sink that an edit has removed or renamed.
pub async fn publish_orphan(
    pending: &Pending,
    tally: &Arc<Tally>,
    context: &Context,
) -> Result<Vec<BadRecord>, Failure> {
    let policy = SinkPolicy::new(tally, pending.is_dead_letter);
    policy.charge(connector::publish_without_sink(&pending.staged, context, policy.clone())).await
}

struct SinkPolicy {
    tally: Arc<Tally>,
    is_dead_letter: bool,
    /// The rows of this round that have had their skip.
    granted: Mutex<HashSet<Bytes>>,
}

impl SinkPolicy {
    fn new(tally: &Arc<Tally>, is_dead_letter: bool) -> Arc<Self> {
        Arc::new(Self { tally: tally.clone(), is_dead_letter, granted: Mutex::default() })
    }

    /// Rows that an earlier attempt rejected come back unasked, and are in no checkpoint's counts.
    /// This takes their skips from the budget.
    async fn charge(
        &self,
        publish: impl Future<Output = Result<Vec<BadRecord>, Failure>>,
    ) -> Result<Vec<BadRecord>, Failure> {
        let before = self.granted.lock().await.len();
        let rejected = publish.await?;
        let asked = self.granted.lock().await.len() - before;
        for _ in asked..rejected.len() {
            self.tally.policy.try_skip().await;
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
            if !self.tally.policy.try_skip().await {
                // The row may be staged in a checkpoint, where no change of the input or the SQL reaches it.
                return Err(self.tally.policy.refusal_with(record, "Make the destination accept the row"));
            }
            granted.insert(id);
        }
        Ok(())
    }

    async fn retry(&self, tries: u32) -> bool {
        let again = self.tally.policy.retry(tries).await;
        self.tally.retried(again.into());
        again
    }
}
