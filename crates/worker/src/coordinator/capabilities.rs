//! What the protocol must know about a workload, whatever its kind.

use streamjob_api::{Duration, Hold};
use streamjob_checkpoint::Checkpoint;

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Its workers send each other records.
    pub exchanges_records: bool,
    /// Its checkpoints hold staged output, which a restore publishes again.
    pub stages_output: bool,
    /// How long it may take to stop before its last snapshot, on top of the checkpoint timeout.
    pub stop_time: Duration,
    /// Says why a committed checkpoint is of no use, if it is not.
    pub warning: fn(&Checkpoint) -> Option<Hold>,
}

impl Capabilities {
    /// The workers to whose heartbeats worker `me` listens. Workers that exchange no records, of which
    /// there may be hundreds, listen only to worker 0.
    pub fn neighbours(self, workers: u32, me: u32) -> impl Iterator<Item = u32> {
        let count = if self.exchanges_records || me == 0 { workers } else { 1 };
        (0..count).filter(move |peer| *peer != me)
    }
}
