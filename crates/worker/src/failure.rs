//! Failures that any part of a worker may have.

use streamjob_api::{
    Failure, Reason,
    protocol::{Ending, Report},
};

/// A failure that is no record's fault.
pub fn crashed(error: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::Crashed, error.to_string())
}

/// The last report of a worker that failed before it had one of its own.
pub(crate) fn failed(failure: Failure) -> Report {
    Report { ending: Some(Ending::Failed(failure)), ..Report::default() }
}

/// A random number, or the failure to get one from the system.
pub(crate) fn random() -> Result<u64, Failure> {
    getrandom::u64().map_err(|error| crashed(format!("cannot draw a random number: {error}")))
}
