//! A worker that only copies a job's newest checkpoint to a savepoint.

use std::time::Duration;

use streamjob_api::{
    Failure, Timestamp,
    protocol::{Ending, Report, SavepointTask, env},
};
use streamjob_checkpoint::{Error, Log, savepoint_storage, store};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::crashed;

/// The task serves no report, so its exit is the only way to tell of an outage.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn run(task: &str) -> Result<Report, Failure> {
    let task: SavepointTask =
        serde_json::from_str(task).map_err(|error| crashed(format!("{}: {error}", env::SAVEPOINT_TASK)))?;
    let mut first_outage = None;
    loop {
        match if task.flink { super::flink::save(&task).await } else { save(&task).await } {
            Ok(report) => return Ok(report),
            Err(Error::Fatal(failure)) => return Err(failure),
            Err(outage) if first_outage.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                return Err(crashed(outage.to_string()));
            }
            Err(outage) => warn!("waiting: {outage}"),
        }
        sleep(Duration::from_secs(2)).await;
    }
}

async fn save(SavepointTask { job, storage, name, site, .. }: &SavepointTask) -> Result<Report, Error> {
    let log = Log::open(&store::of_job(storage, job), site)?;
    let target = Log::open(&savepoint_storage(storage, job, name), site)?;
    let checkpoint = log.save(&target, name, Timestamp::now()).await?;
    Ok(Report {
        last_checkpoint: Some(checkpoint.summary()),
        records: Some(checkpoint.records()),
        ending: Some(Ending::Saved { url: target.url().into() }),
        ..Report::default()
    })
}
