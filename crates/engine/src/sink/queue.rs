//! The queue in front of a sink's writer.

use std::sync::Arc;

use streamjob_batch::Batch;
use streamjob_connectors::Staged;
use streamjob_worker::workload::Barrier;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

/// How many batches may wait or be in the writer's hands.
const CAPACITY: usize = 5;

pub enum Request {
    /// The permit is dropped once the batch is written, and its rejected rows are accounted for.
    Write(Box<Batch>, OwnedSemaphorePermit),
    Stage(Barrier, oneshot::Sender<Option<Staged>>),
}

/// A request to a writer that has failed goes nowhere, since its failure ends the attempt.
#[derive(Clone)]
pub struct SinkQueue {
    requests: mpsc::UnboundedSender<Request>,
    room: Arc<Semaphore>,
}

impl SinkQueue {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Request>) {
        let (requests, receiver) = mpsc::unbounded_channel();
        (Self { requests, room: Arc::new(Semaphore::new(CAPACITY)) }, receiver)
    }

    /// Waits while the queue is full.
    pub async fn write(&self, batch: Batch) {
        if let Ok(permit) = self.room.clone().acquire_owned().await {
            self.requests.send(Request::Write(Box::new(batch), permit)).ok();
        }
    }

    /// Stages all that was written before this call.
    pub fn stage(&self, barrier: Barrier) -> oneshot::Receiver<Option<Staged>> {
        let (reply, staged) = oneshot::channel();
        self.requests.send(Request::Stage(barrier, reply)).ok();
        staged
    }

    /// Whether every batch has been written.
    pub fn is_drained(&self) -> bool {
        self.room.available_permits() == CAPACITY
    }
}
