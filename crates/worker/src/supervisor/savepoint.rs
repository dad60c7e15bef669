//! A worker that only copies a job's newest checkpoint to a savepoint.

use std::time::Duration;

use streamjob_api::{
    Failure,
    protocol::{Report, SavepointTask, env},
};
use streamjob_checkpoint::Error;
use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::{crashed, workloads};

/// The task serves no report, so its exit is the only way to tell of an outage.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30);

pub(crate) async fn run(task: &str) -> Result<Report, Failure> {
    let task: SavepointTask =
        serde_json::from_str(task).map_err(|error| crashed(format!("{}: {error}", env::SAVEPOINT_TASK)))?;
    let mut first_outage = None;
    loop {
        match workloads::save(&task).await {
            Ok(report) => return Ok(report),
            Err(Error::Fatal(failure)) => return Err(failure),
            Err(outage) if first_outage.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE => {
                return Err(crashed(outage.to_string()));
            }
            Err(outage) => warn!("waiting: {outage}"),
        }
        sleep(Duration::from_secs(2)).await;
    }
}
