//! What runs in a pod: the start order, peers, checkpoint rounds and the report.
//!
//! The work runs on the caller's runtime. All that must answer however busy or stuck the work is,
//! which is the ports, heartbeats, signals and the watchdog, runs on one thread of its own. The two
//! sides meet at the `Board`.

mod admin;
mod attempt;
mod board;
mod control;
mod exit;
pub mod flink;
mod host;
mod memory;
mod notices;
pub mod outage;
mod pauses;
mod peers;
pub mod process;
mod program;
mod pulse;
mod rounds;
mod savepoint;
mod settings;
pub mod sidecar;
mod supervisor;
#[cfg(test)]
mod tests;
mod watchdog;
mod wire;
pub mod workload;

use std::{process::ExitCode, sync::Arc};

use streamjob_api::{
    Failure, Reason,
    protocol::{Ending, Report, env},
};
use tokio::{runtime, sync::oneshot};
use workload::Launcher;

/// Runs one worker, configured by [`streamjob_api::protocol::env`], until its work ends. The caller
/// must then exit the process without waiting for other tasks or threads.
pub async fn serve(pipelines: Option<Arc<dyn Launcher>>) -> ExitCode {
    if let Some(lock) = std::env::var_os(sidecar::KEEP) {
        return sidecar::keep(lock.into()).await;
    }
    let report = match std::env::var(env::SAVEPOINT_TASK) {
        Ok(task) => savepoint::run(&task).await,
        Err(_) => sidecar::once(supervised(pipelines)).await,
    };
    exit::finish(&report.unwrap_or_else(failed))
}

async fn supervised(pipelines: Option<Arc<dyn Launcher>>) -> Result<Report, Failure> {
    let settings = settings::Settings::from_env()?;
    let work = runtime::Handle::current();
    let (sender, report) = oneshot::channel();
    let supervise = move || {
        let own = runtime::Builder::new_current_thread().enable_all().build();
        let own = own.map_err(|error| crashed(format!("cannot start a runtime: {error}")));
        sender.send(own.and_then(|own| own.block_on(supervisor::run(settings, work, pipelines)))).ok();
    };
    let thread = std::thread::Builder::new().name("supervisor".into()).spawn(supervise);
    thread.map_err(|error| crashed(format!("cannot create a thread: {error}")))?;
    report.await.map_err(|_| crashed("the worker's supervisor panicked"))?
}

/// A failure that is no record's fault.
pub fn crashed(error: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::Crashed, error.to_string())
}

fn failed(failure: Failure) -> Report {
    Report { ending: Some(Ending::Failed(failure)), ..Report::default() }
}

fn random() -> Result<u64, Failure> {
    getrandom::u64().map_err(|error| crashed(format!("cannot draw a random number: {error}")))
}
