//! What an action means, wherever the job runs.

use super::{backend::Action, error::ApiError};
use crate::cli::kubectl::{self, Job};

const MAX_NAME_BYTES: usize = 253;

/// Names go into the API server's paths unescaped.
pub fn checked_name(text: &str) -> Result<&str, ApiError> {
    if text.len() > MAX_NAME_BYTES {
        return Err(ApiError::malformed(format!("a name has at most {MAX_NAME_BYTES} characters")));
    }
    kubectl::name(text).map(|_| text).map_err(|rule| ApiError::malformed(format!("{text:?} is not a name: {rule}")))
}

impl Action {
    /// Refuses what the command line of the same verb would.
    pub(super) fn validate(&self) -> Result<(), ApiError> {
        if let Self::Savepoint { name: Some(name) } | Self::Restore { savepoint: Some(name), .. } = self {
            checked_name(name)?;
        }
        let Self::Restore { checkpoint, savepoint, empty, allow_data_loss } = self else { return Ok(()) };
        if u8::from(checkpoint.is_some()) + u8::from(savepoint.is_some()) + u8::from(*empty) > 1 {
            return Err(ApiError::malformed("restore from one of a checkpoint, a savepoint and an empty state"));
        }
        if *empty && *allow_data_loss {
            return Err(ApiError::malformed("allowDataLoss does not go with an empty state, which keeps nothing"));
        }
        Ok(())
    }

    /// What will happen.
    pub fn describe(&self, job: &Job) -> String {
        let name = &job.name;
        let has_checkpointing = job.need_checkpointing().is_ok();
        let origin = match has_checkpointing {
            true if job.has_pending_restore() => "with the state of the restore that was requested",
            true => "from its newest checkpoint",
            false => "with empty state, since it has no checkpointing",
        };
        match self {
            Self::Suspend {} if job.is_suspended() => format!("{name} is suspended already, and stays so."),
            Self::Suspend {} if has_checkpointing => format!("{name} stops after a last checkpoint."),
            Self::Suspend {} => format!("{name} stops. It has no checkpointing, so its state is lost."),
            Self::Resume {} if job.is_suspended() => format!("{name} starts again {origin}."),
            Self::Resume {} => format!("{name} is not suspended, so nothing changes."),
            Self::Restart {} => format!("{name} gets new workers, and starts again {origin}."),
            Self::Savepoint { .. } => format!("A checkpoint of {name} is copied to where retention never touches it."),
            Self::Restore { checkpoint, savepoint, empty, allow_data_loss } => {
                let what = match (checkpoint, savepoint) {
                    (Some(id), _) => format!("goes back to checkpoint {id}, and repeats the output since then"),
                    (_, Some(savepoint)) => format!("replaces its state with savepoint {savepoint}"),
                    _ if *empty => "drops all its state, and starts from the beginning".into(),
                    _ => "starts again from its newest checkpoint".into(),
                };
                let when = if job.is_suspended() { "When it is resumed, " } else { "" };
                let loss = " It carries on past input that is gone, and drops the state of steps that changed.";
                format!("{when}{name} {what}.{}", if *allow_data_loss { loss } else { "" })
            }
        }
    }
}
