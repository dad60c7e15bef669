//! How any thread or task of a pipeline ends the attempt.

use std::{
    any::Any,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::FutureExt;
use streamjob_api::Failure;
use streamjob_worker::{
    crashed,
    workload::{Halt, Host},
};
use tokio::sync::watch;

/// Holds the first failure. A task that finds a channel closed reports nothing and waits for this
/// signal, so that the job's status names the cause and not one of its consequences.
pub struct FailureSignal {
    host: Arc<dyn Host>,
    cause: watch::Sender<Option<Halt>>,
    peers_may_leave: AtomicBool,
}

impl FailureSignal {
    pub fn new(host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self { host, cause: watch::Sender::new(None), peers_may_leave: AtomicBool::new(false) })
    }

    pub fn raise(&self, halt: impl Into<Halt>) {
        let halt = halt.into();
        let is_first = self.cause.send_if_modified(|cause| cause.is_none() && cause.replace(halt.clone()).is_none());
        if is_first {
            self.host.halt(halt);
        }
    }

    pub fn is_raised(&self) -> bool {
        self.cause.borrow().is_some()
    }

    /// From now on a closed socket is no failure. During what may be the last checkpoint, a peer
    /// that is done exits while this worker still publishes. A peer that died misses its heartbeats.
    pub fn let_peers_leave(&self) {
        self.peers_may_leave.store(true, Ordering::SeqCst);
    }

    pub fn lose_peer(&self) {
        if !self.peers_may_leave.load(Ordering::SeqCst) {
            self.raise(Halt::PeerLost);
        }
    }

    /// Waits for `reply`. If that gives `None`, its task has failed, and this returns the first failure.
    pub async fn unless_raised<T>(&self, reply: impl Future<Output = Option<T>>) -> Result<T, Halt> {
        let mut cause = self.cause.subscribe();
        tokio::select! {
            biased;
            cause = cause.wait_for(Option::is_some) => Err(cause.ok().and_then(|cause| cause.clone()).unwrap_or(Halt::PeerLost)),
            Some(reply) = reply => Ok(reply),
        }
    }

    /// Runs a task whose failure or panic ends the attempt.
    pub fn spawn(self: &Arc<Self>, task: impl Future<Output = Result<(), Failure>> + Send + 'static) {
        let signal = self.clone();
        tokio::spawn(async move { signal.report(AssertUnwindSafe(task).catch_unwind().await) });
    }

    pub fn report(&self, outcome: Result<Result<(), Failure>, Box<dyn Any + Send>>) {
        let outcome = outcome.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(crashed(format_args!("the pipeline panicked: {}", text.unwrap_or("no message"))))
        });
        if let Err(failure) = outcome {
            self.raise(failure);
        }
    }
}
