//! The task that drives all of a worker's sinks, in the order of the stream.
//!
//! One queue feeds it. So a checkpoint's cut falls at the same place in every sink and in the dead
//! letters, and a slow sink stops the dataflow, and through it the sources.

mod sink;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::future::try_join_all;
use sink::OpenSink;
use streamjob_api::Failure;
use streamjob_connectors::{BadRecord, Staged};
use streamjob_sql::Plan;
use streamjob_worker::workload::{Barrier, Context};
use tokio::sync::{mpsc, oneshot};

use super::{
    alarm::Alarm,
    policy::{Counts, Stage, Tally, letters},
};

const QUEUED_BATCHES: usize = 4;

/// Output that a checkpoint holds until it is published.
#[derive(Clone, Debug)]
pub struct Pending {
    pub sink: String,
    pub is_dead_letter: bool,
    pub staged: Staged,
}

/// What the sinks add to a checkpoint.
pub struct Staging {
    pub pending: Vec<Pending>,
    pub counts: Counts,
}

enum Order {
    Write(usize, RecordBatch),
    Post(RecordBatch),
    Stage(Barrier, oneshot::Sender<Staging>),
    Publish(Vec<Pending>, oneshot::Sender<()>),
}

/// The queue's near end. Orders to a task that has failed go nowhere: its alarm ends the attempt.
#[derive(Clone)]
pub struct Outputs(mpsc::Sender<Order>);

impl Outputs {
    /// Opens the sinks, and publishes what the restored checkpoint staged, also for sinks that are gone.
    pub async fn open(
        plan: &Plan,
        restored: Vec<Pending>,
        tally: Tally,
        context: &Context,
        alarm: &Arc<Alarm>,
    ) -> Result<Self, Failure> {
        let tally = Arc::new(tally);
        let sinks = plan.all_sinks().enumerate();
        let sinks = sinks.map(|(index, sink)| OpenSink::open(sink, index == plan.sinks.len(), &tally, context));
        let mut sinks = try_join_all(sinks).await?;
        let dead_letter = sinks.pop_if(|_| plan.dead_letter.is_some());
        let mut task = Task { sinks, dead_letter, tally, swept: false };
        for pending in restored {
            let rejected =
                match task.sinks.iter_mut().chain(&mut task.dead_letter).find(|sink| sink.name == pending.sink) {
                    Some(sink) => sink.publish(&pending.staged).await?,
                    None => sink::publish_orphan(&pending, &task.tally, context).await?,
                };
            task.reject(&pending.sink, &rejected).await?;
        }
        let (sender, orders) = mpsc::channel(QUEUED_BATCHES);
        alarm.spawn(task.run(orders));
        Ok(Self(sender))
    }

    /// Blocks while the queue is full.
    pub fn write(&self, sink: usize, rows: RecordBatch) {
        self.0.blocking_send(Order::Write(sink, rows)).ok();
    }

    pub fn post(&self, letters: RecordBatch) {
        self.0.blocking_send(Order::Post(letters)).ok();
    }

    /// Stages all that was written before this call.
    pub fn stage(&self, round: Barrier) -> oneshot::Receiver<Staging> {
        let (reply, staging) = oneshot::channel();
        self.0.blocking_send(Order::Stage(round, reply)).ok();
        staging
    }

    pub async fn publish(&self, pending: Vec<Pending>) -> Option<()> {
        let (reply, published) = oneshot::channel();
        self.0.send(Order::Publish(pending, reply)).await.ok()?;
        published.await.ok()
    }
}

struct Task {
    sinks: Vec<OpenSink>,
    dead_letter: Option<OpenSink>,
    tally: Arc<Tally>,
    swept: bool,
}

impl Task {
    async fn run(mut self, mut orders: mpsc::Receiver<Order>) -> Result<(), Failure> {
        while let Some(order) = orders.recv().await {
            match order {
                Order::Write(sink, rows) => self.write(sink, rows).await?,
                Order::Post(letters) => self.post(letters).await?,
                Order::Stage(round, reply) => drop(reply.send(self.stage(round).await?)),
                Order::Publish(pending, reply) => {
                    self.publish(&pending).await?;
                    reply.send(()).ok();
                }
            }
        }
        Ok(())
    }

    async fn write(&mut self, sink: usize, rows: RecordBatch) -> Result<(), Failure> {
        self.tally.count(|records| records.written += rows.num_rows() as u64);
        let rejected = self.sinks[sink].write(rows).await?;
        self.reject(&self.sinks[sink].name.clone(), &rejected).await
    }

    async fn post(&mut self, letters: RecordBatch) -> Result<(), Failure> {
        match &mut self.dead_letter {
            Some(sink) => sink.write(letters).await.map(drop),
            None => Ok(()),
        }
    }

    async fn reject(&mut self, sink: &str, rejected: &[BadRecord]) -> Result<(), Failure> {
        if rejected.is_empty() {
            return Ok(());
        }
        rejected.iter().for_each(|record| self.tally.skipped(Stage::Writing, record));
        self.tally.count(|records| records.written = records.written.saturating_sub(rejected.len() as u64));
        self.post(letters::batch(Stage::Writing, sink, rejected)?).await
    }

    async fn stage(&mut self, round: Barrier) -> Result<Staging, Failure> {
        let mut pending = Vec::new();
        let staged = try_join_all(self.sinks.iter_mut().map(|sink| sink.stage(round))).await?;
        for (sink, (staged, rejected)) in staged.into_iter().enumerate() {
            pending.extend(staged);
            self.reject(&self.sinks[sink].name.clone(), &rejected).await?;
        }
        // Last, since staging the others may have added letters.
        if let Some(sink) = &mut self.dead_letter {
            pending.extend(sink.stage(round).await?.0);
        }
        Ok(Staging { pending, counts: self.tally.counts() })
    }

    /// Rows that are rejected here belong to the next checkpoint. If that is never committed, the
    /// next attempt publishes these again, and is given the same rows back.
    async fn publish(&mut self, pending: &[Pending]) -> Result<(), Failure> {
        let sweep = !std::mem::replace(&mut self.swept, true);
        let published = self.sinks.iter_mut().chain(&mut self.dead_letter).map(|sink| async move {
            let name = sink.name.clone();
            let rejected = match pending.iter().find(|pending| pending.sink == name) {
                Some(pending) => sink.publish(&pending.staged).await?,
                None => Vec::new(),
            };
            sink.end_round(sweep).await;
            Ok::<_, Failure>((name, rejected))
        });
        for (sink, rejected) in try_join_all(published).await? {
            self.reject(&sink, &rejected).await?;
        }
        Ok(())
    }
}
