//! The entry point of `streamjob worker`.

use std::{process::ExitCode, sync::Arc};

use streamjob_api::{
    Failure,
    protocol::{Report, env},
};
use tokio::{runtime, sync::oneshot};

use super::{exit, lifecycle, lock, savepoint, settings::Settings};
use crate::{crashed, failure::failed, install, sidecar, workload::Launcher};

/// Runs one worker, configured by [`streamjob_api::protocol::env`], until its work ends. The caller
/// must then exit the process without waiting for other tasks or threads.
pub async fn serve(pipelines: Option<Arc<dyn Launcher>>) -> ExitCode {
    if let Some(lock) = std::env::var_os(sidecar::KEEP) {
        return lock::keep(lock.into()).await;
    }
    if std::env::var_os(install::INSTALL).is_some() {
        let refused = |error| exit::finish(&failed(crashed(format!("cannot fill {}: {error}", install::FOLDER))));
        return install::install().map_or_else(refused, |()| ExitCode::SUCCESS);
    }
    let report = match std::env::var(env::SAVEPOINT_TASK) {
        Ok(task) => savepoint::run(&task).await,
        Err(_) => lock::once(run(pipelines)).await,
    };
    exit::finish(&report.unwrap_or_else(failed))
}

async fn run(pipelines: Option<Arc<dyn Launcher>>) -> Result<Report, Failure> {
    let settings = Settings::from_env()?;
    let work = runtime::Handle::current();
    let (sender, report) = oneshot::channel();
    let server = move || {
        let own = runtime::Builder::new_current_thread().enable_all().build();
        let own = own.map_err(|error| crashed(format!("cannot start a runtime: {error}")));
        sender.send(own.and_then(|own| own.block_on(lifecycle::run(settings, work, pipelines)))).ok();
    };
    let thread = std::thread::Builder::new().name("server".into()).spawn(server);
    thread.map_err(|error| crashed(format!("cannot create a thread: {error}")))?;
    report.await.map_err(|_| crashed("the worker's server panicked"))?
}
