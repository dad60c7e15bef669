//! What a worker tells all the others of its sources, as it ends an epoch.

use serde::{Deserialize, Serialize};

use super::WatermarkStatus;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// By source, and then that of the clock if the plan has windows in processing time.
    pub statuses: Vec<WatermarkStatus>,
    /// By source.
    pub readings: Vec<Reading>,
    /// Whether it knows of state that has been large enough for sources to be aligned.
    pub has_large_state: bool,
}

/// How one worker's share of a source is being read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// All rows of its first snapshot are in this epoch or earlier ones.
    pub has_snapshot: bool,
    /// Its watermark, while it has input that moves that on, so that waiting for it is of use.
    pub busy_at: Option<i64>,
    /// When it had its last record, by the clock, if it has been caught up and silent for `advanceAfter`.
    pub silent_since: Option<i64>,
}
