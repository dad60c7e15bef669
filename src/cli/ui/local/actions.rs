//! The page's actions, as requests to the run. No shell command reaches a job that runs, so each message says what does
//! the same.

use streamjob_api::{RestoreFrom, Timestamp};
use streamjob_control::local::{Envelope, Request};
use tokio::sync::{mpsc, oneshot};

use crate::cli::{
    kubectl::Job,
    ui::{
        backend::{Action, ActionResult},
        error::ApiError,
    },
};

pub async fn ask(
    run: &mpsc::Sender<Envelope>,
    job: &Job,
    action: Action,
    dry_run: bool,
) -> Result<ActionResult, ApiError> {
    let message = format!("{}. {}", action.describe(job).trim_end_matches('.'), without_page(&action, job));
    let request = match action {
        Action::Suspend {} => Request::Suspend,
        Action::Resume {} => Request::Resume,
        Action::Restart {} => Request::Restart,
        Action::Savepoint { name } => {
            let by_time = || Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f").to_string();
            Request::Savepoint { name: name.unwrap_or_else(by_time) }
        }
        Action::Restore { checkpoint, savepoint, empty, allow_data_loss } => {
            let from = match savepoint {
                Some(_) => RestoreFrom::Savepoint,
                None if empty => RestoreFrom::Empty,
                None => RestoreFrom::Checkpoint,
            };
            Request::Restore { from, checkpoint, savepoint, allow_data_loss }
        }
    };
    let (reply, answer) = oneshot::channel();
    // A run that has ended drops the envelope, and with it the reply.
    run.send(Envelope { request, dry_run, reply }).await.ok();
    answer.await.map_err(|_| ApiError::other("`streamjob run` has ended"))?.map_err(ApiError::refused)?;
    Ok(ActionResult { command: None, message })
}

fn without_page(action: &Action, job: &Job) -> &'static str {
    match action {
        Action::Suspend {} => "Ctrl-C in the terminal does the same, and also ends this page.",
        Action::Resume {} | Action::Restart {} if job.has_pending_restore() => {
            "Ctrl-C would take a restore from this page back."
        }
        Action::Resume {} => "Ctrl-C and a new `streamjob run` do the same.",
        Action::Restart {} => "For a job that is not completed, Ctrl-C and a new `streamjob run` do the same.",
        Action::Savepoint { .. } => {
            "On this machine only this page takes one. The manifest's spec.restore can name it."
        }
        Action::Restore { .. } if job.is_suspended() => {
            "Resume it from this page, since Ctrl-C takes the request back. Setting spec.restore in the manifest does \
             the same for the next `streamjob run`."
        }
        Action::Restore { .. } => "Setting spec.restore in the manifest does the same for the next `streamjob run`.",
    }
}
