//! `restore`: sets `spec.restore`, with a new token.

use kube::Api;
use serde_json::json;
use streamjob_api::{Restore, RestoreFrom, Savepoint, Timestamp};

use super::{
    change::{self, Goal},
    cluster::name,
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
    job.need_checkpointing()?;
    if arguments.cancel {
        let patched = change.patch(&cluster, "edit", json!({"spec": {"restore": null}})).await?;
        return change.report(&patched, "spec.restore is removed; a restore that has happened stays");
    }
    if let Some(name) = &arguments.savepoint {
        let found = Api::<Savepoint>::namespaced(cluster.client.clone(), &cluster.namespace).get(name).await;
        found.map_err(|error| cluster.explain(&format!("read Savepoint {name}"), &error))?;
    }
    let restore = Restore {
        token: format!("kubectl-{}", Timestamp::now()),
        from: match arguments.savepoint {
            Some(_) => RestoreFrom::Savepoint,
            None if arguments.empty => RestoreFrom::Empty,
            None => RestoreFrom::Checkpoint,
        },
        checkpoint: arguments.checkpoint,
        savepoint: arguments.savepoint,
        allow_data_loss: arguments.allow_data_loss.then_some(true),
    };
    // Absent fields go as nulls, which clear what an earlier restore had set.
    let patched = change.patch(&cluster, "restore", json!({"spec": {"restore": restore}})).await?;
    let (name, options) = (&job.name, &cluster.options);
    if patched.is_suspended() {
        return change
            .report(&patched, &format!("restores when it is resumed: kubectl streamjob resume {name} {options}"));
    }
    change.wait_for(&cluster, "restore", &patched, Goal::Replaced).await.map_err(|error| {
        Error::Other(format!("{error}\nTo take the request back: kubectl streamjob restore {name} --cancel {options}"))
    })
}
