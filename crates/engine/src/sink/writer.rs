//! The task that runs one sink's writer.

use std::sync::Arc;

use futures::future::select_all;
use prometheus_client::metrics::counter::Counter;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_connectors::{Progress, SinkWriter};
use streamjob_worker::{crashed, workload::Barrier};
use tokio::sync::watch;

use super::{
    policy::SinkPolicy,
    queue::{Request, Requests, SinkSnapshot},
};

/// How much a writer takes while any sink is still publishing, since no checkpoint can begin until all have.
/// Without a limit, a destination that is slow or down would let the next checkpoint grow without end,
/// and with it what a restart repeats in a sink that delivers at least once.
const WRITE_AHEAD_BYTES: usize = 64 << 20;

pub struct WriterTask {
    pub writer: Box<dyn SinkWriter>,
    pub policy: Arc<SinkPolicy>,
    /// How many of the worker's sinks are publishing.
    pub publishing: watch::Receiver<usize>,
    pub records: Counter,
}

impl WriterTask {
    /// The dead-letter sink has a queue from the dataflow and one from each other sink, and they reach a barrier at
    /// different times. So a queue that has reached it is not read until all have.
    pub async fn run(mut self, mut queues: Vec<Requests>) -> Result<(), Failure> {
        let (mut at_barrier, mut replies, mut written_ahead) = (Vec::new(), Vec::new(), 0);
        loop {
            let (request, index, _) = select_all(queues.iter_mut().map(|queue| Box::pin(queue.recv()))).await;
            match request {
                None => return Ok(()),
                Some(Request::Write(batch, _permit)) => {
                    if written_ahead >= WRITE_AHEAD_BYTES {
                        self.publishing.wait_for(|sinks| *sinks == 0).await.ok();
                    }
                    written_ahead += if *self.publishing.borrow() > 0 { batch.memory_bytes() } else { 0 };
                    self.write(*batch).await?;
                }
                Some(Request::Stage(barrier, progress, reply)) => {
                    at_barrier.push(queues.swap_remove(index));
                    replies.push(reply);
                    if queues.is_empty() {
                        let snapshot = self.stage(barrier, progress).await?;
                        replies.drain(..).for_each(|reply| _ = reply.send(snapshot.clone()));
                        queues.append(&mut at_barrier);
                        written_ahead = 0;
                    }
                }
            }
        }
    }

    async fn stage(&mut self, barrier: Barrier, progress: Progress) -> Result<SinkSnapshot, Failure> {
        if let Some(dead_letters) = &self.policy.errors.dead_letters {
            drop(dead_letters.stage(barrier, progress));
        }
        self.writer.advance(progress);
        let staged = self.writer.stage(barrier).await?;
        self.policy.forget_skips().await;
        Ok(SinkSnapshot { staged, counts: self.policy.errors.counters.counts() })
    }

    async fn write(&mut self, batch: Batch) -> Result<(), Failure> {
        self.records.inc_by(batch.len() as u64);
        self.policy.count_written(batch.len());
        let rejected = self.writer.write(batch.to_positioned().map_err(crashed)?).await?;
        self.policy.errors.rejected(&self.policy.sink, &rejected).await
    }
}
