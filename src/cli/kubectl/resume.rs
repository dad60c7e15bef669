//! `resume`: clears `spec.suspend`.

use serde_json::json;
use streamjob_api::Phase;

use super::change::{Arguments, Goal};
use crate::cli::error::Error;

pub async fn resume(arguments: Arguments) -> Result<(), Error> {
    let (cluster, job) = arguments.target.open().await?;
    if !job.is_suspended() && job.status.phase == Phase::Failed {
        let (name, options) = (&job.name, &cluster.options);
        let advice = format!("To run it again: kubectl streamjob restart {name} {options}");
        return Err(Error::Other(format!("{name} is not suspended, but has failed. {advice}")));
    }
    let patched = arguments.patch(&cluster, "resume", json!({"spec": {"suspend": null}})).await?;
    arguments.wait_for(&cluster, "resume", &patched, Goal::Started).await
}
