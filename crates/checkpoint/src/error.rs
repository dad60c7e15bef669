//! What can go wrong, by what the caller can do about it.

use std::fmt;

use streamjob_api::{Failure, Reason};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The store did not answer, or refused. Try again.
    #[error("{0}")]
    Outage(String),
    /// Another resource is still writing to this log. Try again.
    #[error("{0}")]
    InUse(String),
    /// Trying again cannot help.
    #[error(transparent)]
    Fatal(#[from] Failure),
}

pub(super) type Result<T> = std::result::Result<T, Error>;

pub(super) fn fatal(reason: Reason, message: String) -> Error {
    Error::Fatal(Failure::new(reason, message))
}

/// An object that is not what was written.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Damage {
    pub object: String,
    /// Continues a sentence that starts with the object.
    pub problem: String,
}

/// What was read, if it is whole.
pub(super) type Intact<T> = std::result::Result<T, Damage>;

impl Damage {
    pub fn new(object: impl ToString, problem: impl Into<String>) -> Self {
        Self { object: object.to_string(), problem: problem.into() }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.object, self.problem)
    }
}
