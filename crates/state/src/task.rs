//! Work that reads or writes files, on a thread that may block.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use futures::FutureExt;
use streamjob_api::{Failure, Reason};
use tokio::{
    runtime::Handle,
    task::{JoinError, JoinHandle},
};

/// Tells long work that nobody waits for it any more.
#[derive(Clone, Default)]
pub struct Cancelled(Arc<AtomicBool>);

impl Cancelled {
    pub fn check(&self) -> Result<(), Failure> {
        if self.0.load(Ordering::Relaxed) { Err(Failure::new(Reason::Crashed, "cancelled")) } else { Ok(()) }
    }
}

/// Dropping it cancels the work.
pub struct Task<T> {
    handle: JoinHandle<Result<T, Failure>>,
    cancelled: Cancelled,
}

impl<T: Send + 'static> Task<T> {
    pub fn spawn(runtime: &Handle, work: impl FnOnce(Cancelled) -> Result<T, Failure> + Send + 'static) -> Self {
        let cancelled = Cancelled::default();
        let theirs = cancelled.clone();
        Self { handle: runtime.spawn_blocking(move || work(theirs)), cancelled }
    }

    /// The result, if it is there. After that the task must be dropped.
    pub fn take_result(&mut self) -> Option<Result<T, Failure>> {
        self.handle.is_finished().then(|| self.now_or_never()).flatten()
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.handle.poll_unpin(context).map(joined)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.cancelled.0.store(true, Ordering::Relaxed);
    }
}

/// Waits on a blocking thread for a task of the runtime. This also ends if the runtime shuts down.
pub fn block_on<T>(task: JoinHandle<Result<T, Failure>>) -> Result<T, Failure> {
    joined(futures::executor::block_on(task))
}

fn joined<T>(outcome: Result<Result<T, Failure>, JoinError>) -> Result<T, Failure> {
    outcome.unwrap_or_else(|error| Err(Failure::new(Reason::Crashed, format!("cannot read or write state: {error}"))))
}
