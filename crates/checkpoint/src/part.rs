//! One worker's share of a checkpoint.

use serde::{Deserialize, Serialize};
use streamjob_api::Records;

/// An immutable object that a checkpoint names. It lives as long as a retained checkpoint does so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateFile {
    /// What the workload calls it. A savepoint keeps this, and may change `path`.
    pub name: String,
    /// Where it is, below the job's prefix.
    pub path: String,
    pub bytes: u64,
    pub checksum: u64,
}

/// What one worker adds to a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// Every file that this part needs, whether written for it or for an earlier checkpoint.
    pub files: Vec<StateFile>,
    /// The workload's own description, a few KiB at most. It refers to files by name.
    pub meta: serde_json::Value,
    /// This worker's share of the job's counts: the parts of a checkpoint add up to the total.
    pub records: Records,
    /// This worker's share of the records that wait in the sources.
    pub lag: Option<u64>,
    /// This worker has no more input, and this part stages nothing that could lead to more output.
    pub finished: bool,
}
