//! The settings of a run on this machine.

use std::{collections::BTreeMap, path::PathBuf};

use streamjob_api as api;

pub struct Options {
    /// The manifest's folder, as an absolute path.
    pub base_dir: PathBuf,
    pub state_dir: PathBuf,
    /// Checkpoints go to the manifest's storage, and not under `state_dir`.
    pub use_storage: bool,
    pub status_file: Option<PathBuf>,
    pub kill_worker_after: Option<api::Duration>,
    /// The folder that stands in for each Secret, as an absolute path.
    pub secrets: BTreeMap<String, PathBuf>,
    /// The URL of the savepoint that `spec.restore` names.
    pub savepoint: Option<String>,
    /// How long an outage is waited out.
    pub wait: api::Duration,
    pub silence: api::Duration,
}
