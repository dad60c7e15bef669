//! Carries out plans with processes on this machine.

mod answer;
mod console;
mod driver;
mod error;
mod folder;
mod frontend;
mod options;
mod output;
mod process;
mod progress;
mod random;
mod requests;
mod savepoint;
mod savepoints;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use futures::future::OptionFuture;
use streamjob_api::{Invalid, Phase, StreamJob, require};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Notify,
    time::sleep,
};

use self::{console::Console, driver::Run, error::failed_to, folder::Folder};
pub use self::{
    driver::may_print,
    error::Error,
    frontend::{Frontend, Observer, Page, Snapshot, Terminal},
    options::Options,
    requests::{Envelope, Request},
    savepoint::{Savepoint, SavepointProgress},
};

/// Runs a valid job until it is completed, failed, or stopped by a signal, and tells which.
pub async fn run(resource: StreamJob, options: Options) -> Result<Phase, Error> {
    run_with(resource, options, Frontend::default()).await
}

/// Like [`run`], but shown and steered by `frontend`.
pub async fn run_with(resource: StreamJob, options: Options, frontend: Frontend) -> Result<Phase, Error> {
    check(&resource, &options)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(failed_to("listen for signals"))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(failed_to("listen for signals"))?;
    let Frontend { terminal, observers, mut page } = frontend;
    let (folder, job) = Folder::open(resource, &options)?;
    let wake = Arc::new(Notify::new());
    let mut run = Run::new(job, folder, &options, Console { terminal, observers }, wake.clone())?;
    run.show();
    if let Some(page) = &page {
        (run.page_address, run.is_leaving) = (Some(page.address.clone()), false);
        run.console.line(format!("the web page is at {}", page.address));
    }
    while let Some(pause) = run.step().await? {
        tokio::select! {
            _ = interrupt.recv() => run.interrupt()?,
            _ = terminate.recv() => run.interrupt()?,
            Some(Some(envelope)) = OptionFuture::from(page.as_mut().map(|it| it.requests.recv())) => run.answer(envelope)?,
            () = wake.notified() => {}
            () = sleep(pause) => {}
        }
    }
    run.drop_restore("the run has ended");
    run.tell_if_already_completed();
    Ok(run.job.status.phase)
}

/// What a manifest must meet to run on this machine, beyond `Spec::validate`.
fn check(resource: &StreamJob, options: &Options) -> Result<(), Invalid> {
    let spec = &resource.spec;
    require(spec.flink.is_none(), "spec.flink", "a Flink job runs only in a cluster; use kubectl apply")?;
    let problem = "`streamjob run` cannot run an image; set command too";
    require(spec.program.as_ref().is_none_or(|program| program.command.is_some()), "spec.program.command", problem)?;
    let has_storage = !options.use_storage || spec.checkpointing.is_none() || spec.storage().is_some();
    require(has_storage, "spec.checkpointing.storage", "set it, or leave out --use-storage")?;
    let storage = spec.storage().filter(|_| options.use_storage).and_then(|storage| storage.secret_name.as_deref());
    let needed = spec.pipeline.iter().flat_map(|pipeline| pipeline.secret_names()).chain(storage);
    require_secrets(needed, &options.secrets).map_err(|problem| Invalid::new("spec", problem))
}

/// Says how to pass the first of `names` that no folder stands in for.
pub fn require_secrets<'a>(
    names: impl IntoIterator<Item = &'a str>,
    folders: &BTreeMap<String, PathBuf>,
) -> Result<(), String> {
    names.into_iter().find(|name| !folders.contains_key(*name)).map_or(Ok(()), |name| {
        Err(format!("the Secret {name} is needed; pass --secret {name}=DIR, a folder with a file for each key"))
    })
}
