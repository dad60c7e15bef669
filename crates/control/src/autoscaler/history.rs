//! What the autoscaler remembers. It is kept in the job's status, so it holds times and decisions, and no samples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use streamjob_api::Timestamp;

use super::partitions::Partitions;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    /// `spec.parallelism` as it was last seen.
    pub(super) spec_parallelism: Option<u32>,
    pub(super) trend: Option<Trend>,
    /// The last increase, until the job could do with fewer workers, or is behind an hour later.
    pub(super) increase: Option<Increase>,
    pub(super) backoff: Option<Backoff>,
    /// When each reason for adding no workers was last an event.
    pub(super) announced: BTreeMap<String, Timestamp>,
}

impl History {
    /// Forgets what the looks so far have shown, since there will be a gap after them.
    pub fn end_trend(&mut self) {
        self.trend = None;
    }
}

/// What every look since some time has shown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Trend {
    pub kind: TrendKind,
    pub since: Timestamp,
    /// For `More`, the number that the last look called for. For `Fewer`, the most that any look called for.
    pub workers: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum TrendKind {
    More,
    /// The job needs to go faster, and more workers would not help.
    Limited,
    Fewer,
    Outage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Increase {
    pub from: u32,
    /// The rows per second that `from` workers could read.
    pub capacity: u64,
    pub partitions: Partitions,
    pub time: Timestamp,
}

/// A rescale has failed, so no other in its direction is tried for a while.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Backoff {
    pub upward: bool,
    pub until: Timestamp,
    /// How many have failed in a row.
    pub failures: u32,
}
