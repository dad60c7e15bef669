//! Why a run on this machine ends early.

use std::path::PathBuf;

use streamjob_api::{self as api, Hold, Invalid};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
    #[error("cannot talk to workers: {0}")]
    Http(#[from] reqwest::Error),
    #[error("another `streamjob run` is running this job from {0}; stop it, or pass another --state-dir")]
    InUse(PathBuf),
    #[error("gave up after {wait} (see --wait): {}: {}", hold.reason, hold.message)]
    Outage { wait: api::Duration, hold: Hold },
    #[error("interrupted before the last checkpoint; the next run resumes from the one before")]
    Interrupted,
}

pub fn failed_to(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Error {
    |source| Error::Io { action: action.into(), source }
}
