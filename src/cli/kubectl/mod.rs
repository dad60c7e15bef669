//! `kubectl streamjob`: the verbs for whoever is on call. They talk to the API server and to nothing
//! else, and change a job only as an edit of its manifest could.

pub(super) mod change;
mod checkpoints;
mod cluster;
mod complete;
mod follow;
mod job;
mod log;
mod logs;
pub(super) mod restart;
pub(super) mod restore;
pub(super) mod resume;
pub(super) mod savepoint;
mod screen;
mod status;
pub(super) mod suspend;
#[cfg(test)]
mod tests;
mod wait;
mod worker;

pub(super) use self::{
    checkpoints::retained,
    cluster::{Cluster, ConnectionOptions, name, word},
    complete::complete,
    job::Job,
    log::{Cursor, Line, Log},
    worker::Worker,
};
use super::error::Error;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Show a job's health, workers, restart budget, checkpoints and failures
    Status(status::Arguments),
    /// Print the logs of all of a job's workers
    Logs(logs::Arguments),
    /// List a job's retained checkpoints
    Checkpoints(job::Target),
    /// Copy a job's checkpoint to where retention never touches it
    Savepoint(savepoint::Arguments),
    /// Stop a job after a last checkpoint
    Suspend(change::Arguments),
    /// Start a suspended job again
    Resume(change::Arguments),
    /// Replace a job's workers, or revive a failed job
    Restart(change::Arguments),
    /// Replace a job's state with a checkpoint, a savepoint or nothing
    Restore(restore::Arguments),
}

impl Verb {
    pub(super) async fn execute(self) -> Result<(), Error> {
        match self {
            Self::Status(arguments) => status::status(arguments).await,
            Self::Logs(arguments) => logs::logs(arguments).await,
            Self::Checkpoints(target) => checkpoints::checkpoints(target).await,
            Self::Savepoint(arguments) => savepoint::savepoint(arguments).await,
            Self::Suspend(arguments) => suspend::suspend(arguments).await,
            Self::Resume(arguments) => resume::resume(arguments).await,
            Self::Restart(arguments) => restart::restart(arguments).await,
            Self::Restore(arguments) => restore::restore(arguments).await,
        }
    }
}
