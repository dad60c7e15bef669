//! Workloads whose checkpoints worker 0 coordinates and commits to the log: pipelines and programs.

use std::sync::Arc;

use async_trait::async_trait;
use streamjob_api::{
    Failure, Timestamp,
    protocol::{Ending, Report, SavepointTask},
};
use streamjob_checkpoint::{Error, Log, SavepointCopy, savepoint_storage, store};

use super::runner::Runner;
use crate::{
    attempt::Attempt,
    coordinator::{Capabilities, shim},
    workload::{Halt, Launcher},
};

pub(super) struct Coordinated {
    pub launcher: Arc<dyn Launcher>,
    pub capabilities: Capabilities,
}

#[async_trait]
impl Runner for Coordinated {
    async fn check(&self, attempt: &Attempt) -> Result<(), Failure> {
        attempt.check(&*self.launcher).await
    }

    async fn run(&self, attempt: &Attempt) -> Result<Ending, Halt> {
        match attempt.state.identity.worker {
            0 => shim::coordinate(attempt, &*self.launcher, self.capabilities).await,
            _ => match shim::follow(attempt, &*self.launcher).await? {},
        }
    }
}

/// The copy of the log's newest checkpoint to a savepoint.
pub(super) fn savepoint_copy(task: &SavepointTask) -> Result<SavepointCopy, Failure> {
    let SavepointTask { job, storage, name, site, .. } = task;
    let log = Log::open(&store::of_job(storage, job), site)?;
    let target = Log::open(&savepoint_storage(storage, job, name), site)?;
    Ok(SavepointCopy::new(log, target, name, Timestamp::now))
}

pub(super) async fn save(copy: &mut SavepointCopy) -> Result<Report, Error> {
    let checkpoint = copy.run().await?;
    Ok(Report {
        last_checkpoint: Some(checkpoint.summary()),
        records: Some(checkpoint.records()),
        ending: Some(Ending::Saved { url: copy.url().into() }),
        ..Report::default()
    })
}
