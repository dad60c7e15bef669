//! What every part of a running worker needs.

use std::sync::Arc;

use streamjob_api::protocol::StartOrder;

use crate::{peers::Peers, state::WorkerState};

/// This worker's part in an attempt.
#[derive(Clone)]
pub(crate) struct Attempt {
    pub state: Arc<WorkerState>,
    pub peers: Arc<Peers>,
    pub order: Arc<StartOrder>,
}

impl Attempt {
    /// Says that this worker's step has got further, and so is no stall.
    pub fn progress(&self) {
        self.state.watchdog.renew(self.state.identity.worker);
        self.state.amend_heartbeat(|heartbeat| heartbeat.progress += 1);
    }
}
