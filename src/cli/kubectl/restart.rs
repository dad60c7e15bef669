//! `restart`: gives the restart annotation a new value.

use serde_json::json;
use streamjob_api::{RESTARTED_AT, Timestamp};

use super::change::{Arguments, Goal};
use crate::cli::error::Error;

pub async fn restart(arguments: Arguments) -> Result<(), Error> {
    let (cluster, job) = arguments.target.open().await?;
    if job.is_suspended() {
        let (name, options) = (&job.name, &cluster.options);
        return Err(Error::Other(format!(
            "{name} is suspended. To start it: kubectl streamjob resume {name} {options}"
        )));
    }
    let patch = json!({"metadata": {"annotations": {RESTARTED_AT: Timestamp::now()}}});
    let patched = arguments.patch(&cluster, "restart", patch).await?;
    arguments.wait_for(&cluster, "restart", &patched, Goal::Replaced).await
}
