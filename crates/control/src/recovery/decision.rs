//! The result of planning: a status to write, then events to publish and actions to carry out.

use streamjob_api::{
    Status, Timestamp,
    protocol::{StartOrder, StopOrder},
};

use super::{Revision, Slot};

/// Something that happened to the job. It is published once the status is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Equal to the job's own if there is nothing to write yet.
    pub status: Status,
    /// The plan acts or decides something, so the driver must make it from a live read and not from its cache.
    /// Otherwise it at most reports progress.
    pub decisive: bool,
    /// There is progress that `status` leaves out until `wake`, so further progress need not trigger a plan before
    /// then.
    pub defers_progress: bool,
    pub events: Vec<Event>,
    pub actions: Vec<Action>,
    /// When to plan again even if nothing changes.
    pub wake: Option<Timestamp>,
}

/// Something for the driver to do. Doing it twice, or late, does no harm.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create {
        slots: Vec<Slot>,
        revision: Box<Revision>,
        avoid_nodes: Vec<String>,
    },
    /// `at_once` skips the grace period, for a worker that would not react to SIGTERM.
    Delete {
        uid: String,
        at_once: bool,
    },
    /// The driver fills in the order's `site`.
    Start {
        uid: String,
        order: Box<StartOrder>,
    },
    Stop {
        uid: String,
        order: StopOrder,
    },
}
