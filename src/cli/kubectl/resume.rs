//! `resume`: clears `spec.suspend`.

use serde_json::{Value, json};
use streamjob_api::Phase;

use super::{
    change::{Arguments, Goal},
    cluster::Cluster,
    job::Job,
};
use crate::cli::error::Error;

pub async fn resume(arguments: Arguments) -> Result<(), Error> {
    let (cluster, job) = arguments.target.open().await?;
    let patched = arguments.patch(&cluster, "resume", patch(&cluster, &job)?).await?;
    arguments.wait_for(&cluster, "resume", &patched, Goal::Started).await
}

pub fn patch(cluster: &Cluster, job: &Job) -> Result<Value, Error> {
    if !job.is_suspended() && job.status.phase == Phase::Failed {
        let (name, options) = (&job.name, &cluster.options);
        let advice = format!("To run it again: kubectl streamjob restart {name} {options}");
        return Err(Error::Refused(format!("{name} is not suspended, but has failed. {advice}")));
    }
    Ok(json!({"spec": {"suspend": null}}))
}
