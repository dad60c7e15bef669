//! A worker as the native sidecar of a program.
//!
//! The kubelet, not the worker, starts and stops the program, steered by two probes of the admin
//! port. It also restarts a sidecar that exits, and stops one whose pod has no running container
//! left. A lock file answers both.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use streamjob_api::{Failure, protocol::Report};
use tokio::signal::unix::{SignalKind, signal};

use super::{crashed, exit, failed};

/// The sidecar's variable: a file that outlives its container, which it locks while it runs.
pub const LOCK: &str = "STREAMJOB_SIDECAR_LOCK";
/// With this variable, `streamjob worker` only runs for as long as that file is locked.
pub const KEEP: &str = "STREAMJOB_KEEP_WHILE_LOCKED";

/// The sidecar's startup probe and the program's liveness probe. It passes from when the state is
/// in place until the program should stop.
pub const WANTED_PATH: &str = "/wanted";

/// The folders below the scratch folder that the program's container mounts.
pub const STATE_FOLDER: &str = "state";
pub const COMMITTED_FOLDER: &str = "committed";
/// Only the kubelet creates this one, in order to mount it, just before it starts the program.
pub const STARTED_FOLDER: &str = "started";
/// Where it mounts them. No other container may, as the mount tells the program's processes apart.
pub const STATE_MOUNT: &str = "/streamjob-program/state";
pub const COMMITTED_MOUNT: &str = "/streamjob-program/committed";
pub const STARTED_MOUNT: &str = "/streamjob-program/started";
/// The program's variables that name them.
pub const STATE_DIR: &str = "STREAMJOB_STATE_DIR";
pub const COMMITTED_DIR: &str = "STREAMJOB_COMMITTED_DIR";

/// Runs `worker`, unless this pod already did. Then it repeats how that ended: the attempt is over,
/// and a second run would restore files under a program that is using them.
pub(super) async fn once(worker: impl Future<Output = Result<Report, Failure>>) -> Result<Report, Failure> {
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
pub(super) async fn keep(lock: PathBuf) -> ExitCode {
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
