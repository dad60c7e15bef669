//! What a user may ask of a job while it runs.

use streamjob_api::{Restore, RestoreFrom};
use tokio::sync::oneshot;

use crate::recovery::SavepointState;

pub enum Request {
    Suspend,
    Resume,
    Restart,
    Savepoint { name: String },
    Restore { from: RestoreFrom, checkpoint: Option<u64>, savepoint: Option<String>, allow_data_loss: bool },
}

pub struct Envelope {
    pub request: Request,
    /// Changes nothing, and refuses what the request would.
    pub dry_run: bool,
    /// Answered once observers have seen the request stand, or with why it does not apply.
    pub reply: oneshot::Sender<Result<(), String>>,
}

pub const TOKEN_PREFIX: &str = "requested-";

/// Whether a request has made it, and not the manifest.
pub fn is_requested(restore: &Restore) -> bool {
    restore.token.starts_with(TOKEN_PREFIX)
}

/// What a restore that has yet to happen has taken the place of, and the attempt during which it was requested.
pub struct Replaced(pub Option<Restore>, pub SavepointState, pub u32);
