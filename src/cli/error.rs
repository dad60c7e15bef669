//! The errors of commands, by what the caller does about them.

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user gave is at fault.
    #[error("{0}")]
    Input(String),
    /// The cluster did not answer. A command that is waiting anyway tries again.
    #[error("{0}")]
    Outage(String),
    /// The cluster does not let the user do it.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// The request does not apply to the job as it is.
    #[error("{0}")]
    Refused(String),
    #[error("standard output was closed")]
    BrokenPipe,
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn other(error: impl ToString) -> Self {
        Self::Other(error.to_string())
    }
}
