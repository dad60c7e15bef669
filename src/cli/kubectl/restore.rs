//! `restore`: sets `spec.restore`, with a new token.

use kube::Api;
use serde_json::{Value, json};
use streamjob_api::{Restore, RestoreFrom, Savepoint, Timestamp};

use super::{
    change::{self, Goal},
    cluster::{Cluster, name},
    job::Job,
};
use crate::cli::error::Error;

#[derive(clap::Args)]
#[group(id = "from", required = true, multiple = false, args = ["checkpoint", "newest", "savepoint", "empty", "cancel"])]
pub struct Arguments {
    /// Go back to this retained checkpoint; the output since then is repeated
    #[arg(long, value_name = "ID")]
    checkpoint: Option<u64>,
    /// Use the newest checkpoint, as with --allow-data-loss
    #[arg(long)]
    newest: bool,
    /// Use this Savepoint of the job's namespace
    #[arg(long, value_name = "NAME", value_parser = name)]
    savepoint: Option<String>,
    /// Drop all state and start from the beginning
    #[arg(long)]
    empty: bool,
    /// Take back a restore that was refused or has yet to happen
    #[arg(long, conflicts_with_all = ["no_wait", "timeout"])]
    cancel: bool,
    /// Carry on past input that is gone, and drop the state of steps that changed
    #[arg(long, conflicts_with_all = ["empty", "cancel"])]
    allow_data_loss: bool,
    #[command(flatten)]
    change: change::Arguments,
}

pub async fn restore(arguments: Arguments) -> Result<(), Error> {
    let change = &arguments.change;
    let (cluster, job) = change.target.open().await?;
    if arguments.cancel {
        job.need_checkpointing()?;
        let patched = change.patch(&cluster, "edit", json!({"spec": {"restore": null}})).await?;
        return change.report(&patched, "spec.restore is removed; a restore that has happened stays");
    }
    let Arguments { checkpoint, savepoint, empty, allow_data_loss, .. } = arguments;
    let patch = Request { checkpoint, savepoint, empty, allow_data_loss }.patch(&cluster, &job).await?;
    let patched = change.patch(&cluster, "restore", patch).await?;
    let (name, options) = (&job.name, &cluster.options);
    if patched.is_suspended() {
        return change
            .report(&patched, &format!("restores when it is resumed: kubectl streamjob resume {name} {options}"));
    }
    change.wait_for(&cluster, "restore", &patched, Goal::Replaced).await.map_err(|error| {
        Error::Other(format!("{error}\nTo take the request back: kubectl streamjob restore {name} --cancel {options}"))
    })
}

/// With none of the first three, it asks for the newest checkpoint.
pub struct Request {
    pub checkpoint: Option<u64>,
    pub savepoint: Option<String>,
    pub empty: bool,
    pub allow_data_loss: bool,
}

impl Request {
    pub async fn patch(self, cluster: &Cluster, job: &Job) -> Result<Value, Error> {
        job.need_checkpointing()?;
        if let Some(name) = &self.savepoint {
            let found = Api::<Savepoint>::namespaced(cluster.client.clone(), &cluster.namespace).get(name).await;
            found.map_err(|error| cluster.explain(&format!("read Savepoint {name}"), &error))?;
        }
        let restore = Restore {
            token: format!("kubectl-{}", Timestamp::now()),
            from: match self.savepoint {
                Some(_) => RestoreFrom::Savepoint,
                None if self.empty => RestoreFrom::Empty,
                None => RestoreFrom::Checkpoint,
            },
            checkpoint: self.checkpoint,
            savepoint: self.savepoint,
            allow_data_loss: self.allow_data_loss.then_some(true),
        };
        // Absent fields go as nulls, which clear what an earlier restore had set.
        Ok(json!({"spec": {"restore": restore}}))
    }
}
