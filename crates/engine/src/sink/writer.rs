//! The task that runs one sink's writer.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_connectors::SinkWriter;
use streamjob_worker::crashed;
use tokio::sync::{mpsc, watch};

use super::{policy::SinkPolicy, queue::Request};
use crate::waker::DataflowWaker;

/// How much a writer takes while its committer is still publishing. Without a limit, a destination
/// that is slower than the input would make each checkpoint larger than the last.
const WRITE_AHEAD_BYTES: usize = 64 << 20;

pub struct WriterTask {
    pub writer: Box<dyn SinkWriter>,
    pub policy: Arc<SinkPolicy>,
    pub is_publishing: watch::Receiver<bool>,
    pub records: Counter,
    pub waker: DataflowWaker,
}

impl WriterTask {
    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) -> Result<(), Failure> {
        let mut written_ahead = 0;
        while let Some(request) = requests.recv().await {
            match request {
                Request::Write(batch, permit) => {
                    if written_ahead >= WRITE_AHEAD_BYTES {
                        self.is_publishing.wait_for(|is_publishing| !is_publishing).await.ok();
                    }
                    written_ahead += if *self.is_publishing.borrow() { batch.memory_bytes() } else { 0 };
                    self.write(*batch).await?;
                    drop(permit);
                    // A snapshot may be waiting for the queue to drain.
                    self.waker.wake();
                }
                Request::Stage(barrier, reply) => {
                    let staged = self.writer.stage(barrier).await?;
                    self.policy.forget_skips().await;
                    written_ahead = 0;
                    reply.send(staged).ok();
                }
            }
        }
        Ok(())
    }

    async fn write(&mut self, batch: Batch) -> Result<(), Failure> {
        self.records.inc_by(batch.len() as u64);
        self.policy.count_written(batch.len());
        let rejected = self.writer.write(batch.to_positioned().map_err(crashed)?).await?;
        self.policy.count_rejected(&rejected).await
    }
}
