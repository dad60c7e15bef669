//! The queue in front of a sink's writer.

use std::sync::Arc;

use streamjob_batch::Batch;
use streamjob_connectors::{Progress, Staged, Stopwatch};
use streamjob_worker::workload::Barrier;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::errors::Counts;

/// How many batches may wait or be in the writer's hands.
const CAPACITY: usize = 5;

pub enum Request {
    /// The permit is dropped once the batch is written, and its rejected rows are accounted for.
    Write(Box<Batch>, OwnedSemaphorePermit),
    Stage(Barrier, Progress, oneshot::Sender<SinkSnapshot>),
}

pub type Requests = mpsc::UnboundedReceiver<Request>;

/// A sink at a barrier.
#[derive(Clone)]
pub struct SinkSnapshot {
    pub staged: Option<Staged>,
    /// What it has written, skipped and retried in this attempt.
    pub counts: Counts,
}

/// A request to a writer that has failed goes nowhere, since its failure ends the attempt.
#[derive(Clone)]
pub struct SinkQueue {
    requests: mpsc::UnboundedSender<Request>,
    room: Arc<Semaphore>,
    backpressure: Stopwatch,
}

impl SinkQueue {
    /// `backpressure` is blocked while a write waits for room.
    pub fn new(backpressure: &Stopwatch) -> (Self, Requests) {
        let (requests, receiver) = mpsc::unbounded_channel();
        (Self { requests, room: Arc::new(Semaphore::new(CAPACITY)), backpressure: backpressure.clone() }, receiver)
    }

    /// Waits while the queue is full.
    pub async fn write(&self, batch: Batch) {
        let _blocked = (self.room.available_permits() == 0).then(|| self.backpressure.blocked());
        if let Ok(permit) = self.room.clone().acquire_owned().await {
            self.requests.send(Request::Write(Box::new(batch), permit)).ok();
        }
    }

    /// Stages all that was written before this call.
    pub fn stage(&self, barrier: Barrier, progress: Progress) -> oneshot::Receiver<SinkSnapshot> {
        let (reply, staged) = oneshot::channel();
        self.requests.send(Request::Stage(barrier, progress, reply)).ok();
        staged
    }
}
