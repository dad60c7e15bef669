//! Each action is the request of the verb of the same name. A dry run is the API server's, so it also finds a missing
//! permission.

use kube::ResourceExt;

use crate::cli::{
    error::Error,
    kubectl::{Cluster, Job, change, restart, restore, resume, savepoint, suspend, word},
    ui::backend::{Action, ActionResult},
};

pub async fn act(cluster: &Cluster, job: &Job, action: Action, dry_run: bool) -> Result<ActionResult, Error> {
    let mut message = action.describe(job);
    let (verb, options, patch) = match action {
        Action::Suspend {} => ("suspend", String::new(), Some(suspend::patch())),
        Action::Resume {} => ("resume", String::new(), Some(resume::patch(cluster, job)?)),
        Action::Restart {} => ("restart", String::new(), Some(restart::patch(cluster, job)?)),
        Action::Savepoint { name } => {
            let options = name.as_ref().map(|name| format!(" --name {}", word(name))).unwrap_or_default();
            let created = savepoint::create(cluster, job, name, dry_run).await?;
            if !dry_run {
                message = format!("Savepoint {} is requested.", created.name_any());
            }
            ("savepoint", options, None)
        }
        Action::Restore { checkpoint, savepoint, empty, allow_data_loss } => {
            let from = match (checkpoint, &savepoint) {
                (Some(id), _) => format!(" --checkpoint {id}"),
                (_, Some(name)) => format!(" --savepoint {}", word(name)),
                _ => (if empty { " --empty" } else { " --newest" }).into(),
            };
            let options = from + if allow_data_loss { " --allow-data-loss" } else { "" };
            let request = restore::Request { checkpoint, savepoint, empty, allow_data_loss };
            ("restore", options, Some(request.patch(cluster, job).await?))
        }
    };
    if let Some(patch) = patch {
        change::send(cluster, &job.name, verb, patch, dry_run).await?;
    }
    let command = format!("kubectl streamjob {verb} {}{options} {}", word(&job.name), cluster.options);
    Ok(ActionResult { command: Some(command), message })
}
