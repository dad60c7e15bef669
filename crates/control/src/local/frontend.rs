//! What shows a run to its user, beyond plain lines on standard error: a terminal's progress line, and a web page.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{requests::Envelope, savepoint::Savepoint};
use crate::recovery::{Event, Job, Slot, Worker};

#[derive(Default)]
pub struct Frontend {
    /// With one, the lines of progress are left out, and events and logs go through it.
    pub terminal: Option<Arc<dyn Terminal>>,
    pub observers: Vec<Arc<dyn Observer>>,
    /// With one, the run outlives its job, until a signal ends it.
    pub page: Option<Page>,
}

pub struct Page {
    pub address: String,
    pub requests: mpsc::Receiver<Envelope>,
}

/// A terminal on which a line is drawn again and again.
pub trait Terminal: Send + Sync {
    /// Calls `write`, which writes whole lines, while that line is out of the way.
    fn write_above(&self, write: &mut dyn FnMut());
}

/// Follows a run. No call may block for long.
pub trait Observer: Send + Sync {
    /// Called before the job starts, and after each step.
    fn snapshot(&self, snapshot: &Snapshot);

    fn event(&self, _event: &Event) {}

    /// A line of a worker's log, without its line break.
    fn log(&self, _slot: &Slot, _line: &str) {}
}

#[derive(Clone)]
pub struct Snapshot {
    pub job: Job,
    /// Each with the id of its process, if it got one.
    pub workers: Vec<(Worker, Option<i32>)>,
    /// Oldest first.
    pub savepoints: Vec<Savepoint>,
}
