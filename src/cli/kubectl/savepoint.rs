//! `savepoint`: creates a Savepoint, and waits until its files are all there.

use std::ops::ControlFlow;

use kube::{Api, ResourceExt, api::PostParams};
use streamjob_api::{Savepoint, SavepointSpec};

use super::{
    cluster::{Cluster, name},
    job::{Job, Target},
    wait::Wait,
};
use crate::cli::{
    error::Error,
    output::{print, size},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The name of the Savepoint [default: the job's, and a random ending]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    #[command(flatten)]
    wait: Wait,
}

pub async fn savepoint(Arguments { target, name, wait }: Arguments) -> Result<(), Error> {
    let (cluster, job) = target.open().await?;
    let mut savepoint = create(&cluster, &job, name, false).await?;
    let savepoints = Api::<Savepoint>::namespaced(cluster.client.clone(), &cluster.namespace);
    let name = savepoint.name_any();
    if !wait.no_wait {
        let poll = async || {
            let found = savepoints.get(&name).await;
            progress(found.map_err(|error| cluster.explain(&format!("read Savepoint {name}"), &error))?)
        };
        savepoint = wait.until(&format!("Savepoint {name}"), poll).await?;
    }
    let text = match savepoint.status.as_ref().and_then(|status| status.url.as_ref().zip(status.checkpoint)) {
        Some((url, it)) => format!("Savepoint {name} is ready: checkpoint {}, {}, at {url}\n", it.id, size(it.bytes)),
        None => format!("Savepoint {name} is requested\n"),
    };
    savepoint.metadata.managed_fields = None;
    print(&target.output.choose(&savepoint, &text))
}

pub async fn create(cluster: &Cluster, job: &Job, name: Option<String>, dry_run: bool) -> Result<Savepoint, Error> {
    job.need_checkpointing()?;
    let savepoints = Api::<Savepoint>::namespaced(cluster.client.clone(), &cluster.namespace);
    let mut savepoint = Savepoint::new("", SavepointSpec { job: Some(job.name.clone()), url: None });
    savepoint.metadata.generate_name = name.is_none().then(|| format!("{}-", job.name));
    savepoint.metadata.name = name;
    savepoints.create(&PostParams { dry_run, ..PostParams::default() }, &savepoint).await.map_err(
        |error| match &error {
            kube::Error::Api(answer) if answer.code == 409 => {
                Error::Refused(format!("{}; choose another --name", answer.message))
            }
            error => cluster.explain("create a Savepoint", error),
        },
    )
}

pub fn progress(savepoint: Savepoint) -> Result<ControlFlow<Savepoint, String>, Error> {
    let conditions = savepoint.status.iter().flat_map(|status| &status.conditions);
    match conditions.into_iter().find(|condition| condition.status == "True") {
        Some(it) if it.type_ == "Ready" => Ok(ControlFlow::Break(savepoint)),
        Some(it) if it.type_ == "Stalled" => {
            Err(Error::Other(format!("Savepoint {} failed: {}", savepoint.name_any(), it.message)))
        }
        Some(it) => Ok(ControlFlow::Continue(it.message.clone())),
        None => Ok(ControlFlow::Continue("waiting for the operator".into())),
    }
}
