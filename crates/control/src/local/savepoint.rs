//! One savepoint of a job on this machine, and how far its copy has come.

use serde::{Deserialize, Serialize};
use streamjob_api::Timestamp;

#[derive(Clone, Serialize, Deserialize)]
pub struct Savepoint {
    pub name: String,
    pub created: Timestamp,
    pub progress: SavepointProgress,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SavepointProgress {
    /// It is to hold all that the job had read when it was asked for, so it waits for the next checkpoint.
    Waiting,
    Copying,
    Ready {
        url: String,
    },
    Failed {
        message: String,
    },
}

impl Savepoint {
    pub fn url(&self) -> Option<&str> {
        match &self.progress {
            SavepointProgress::Ready { url } => Some(url),
            _ => None,
        }
    }
}
