//! The lock file of a worker that is a native sidecar.
//!
//! The kubelet restarts a sidecar that exits, and stops one whose pod has no running container left.
//! A worker must neither run twice nor be stopped early, and the lock file prevents both.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use streamjob_api::{Failure, protocol::Report};
use tokio::signal::unix::{SignalKind, signal};

use super::exit;
use crate::{crashed, failure::failed, sidecar::LOCK};

/// Runs `worker`, unless this pod already did. Then it repeats how that ended: the attempt is over,
/// and a second run would restore files under a program that is using them.
pub(crate) async fn once(worker: impl Future<Output = Result<Report, Failure>>) -> Result<Report, Failure> {
    let Some(path) = std::env::var_os(LOCK) else { return worker.await };
    // The program shares our process namespace and user, and could read our token and Secrets in /proc.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_dumpable(false).map_err(|error| crashed(format!("cannot hide from the program: {error}")))?;
    let mut file = match File::create_new(&path).and_then(|file| file.lock().map(|()| file)) {
        Ok(file) => file,
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let report = fs::read(&path).ok().and_then(|report| serde_json::from_slice(&report).ok());
            return report.ok_or_else(|| crashed("the `streamjob` container was killed"));
        }
        Err(error) => return Err(crashed(format!("cannot lock {}: {error}", path.display()))),
    };
    let report = worker.await.unwrap_or_else(failed);
    file.write_all(exit::abridged(&report).as_bytes()).ok();
    Ok(report)
}

/// Keeps the pod, and so the sidecar, alive after the program has exited: the other workers still
/// need this one's part in every checkpoint.
pub(crate) async fn keep(lock: PathBuf) -> ExitCode {
    let unlocked = tokio::task::spawn_blocking(move || File::open(lock)?.lock_shared());
    let waited = async {
        // When the pod is deleted, the sidecar is told only after this container has gone.
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            unlocked = unlocked => unlocked?,
        }
    };
    waited.await.map_or_else(|error| exit::finish(&failed(crashed(error.to_string()))), |()| ExitCode::SUCCESS)
}
