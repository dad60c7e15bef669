//! What a worker keeps telling its peers.

use serde::{Deserialize, Serialize};
use streamjob_api::protocol::{Ending, StopOrder};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    /// The worker is waiting out an outage.
    pub held: bool,
    pub stop: Option<StopOrder>,
    /// How often its workload has asked for an early checkpoint.
    pub drained: u64,
    /// How often its workload has said that it waits only for other workers.
    pub awaited: u64,
    /// How many state files it has read.
    pub progress: u64,
    pub ending: Option<Ending>,
}
