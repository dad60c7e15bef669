//! `restart`: gives the restart annotation a new value.

use serde_json::{Value, json};
use streamjob_api::{RESTARTED_AT, Timestamp};

use super::{
    change::{Arguments, Goal},
    cluster::Cluster,
    job::Job,
};
use crate::cli::error::Error;

pub async fn restart(arguments: Arguments) -> Result<(), Error> {
    let (cluster, job) = arguments.target.open().await?;
    let patched = arguments.patch(&cluster, "restart", patch(&cluster, &job)?).await?;
    arguments.wait_for(&cluster, "restart", &patched, Goal::Replaced).await
}

pub fn patch(cluster: &Cluster, job: &Job) -> Result<Value, Error> {
    if job.is_suspended() {
        let (name, options) = (&job.name, &cluster.options);
        return Err(Error::Refused(format!(
            "{name} is suspended. To start it: kubectl streamjob resume {name} {options}"
        )));
    }
    Ok(json!({"metadata": {"annotations": {RESTARTED_AT: Timestamp::now()}}}))
}
