//! The program's processes: the worker's own children, or the kubelet's in a pod that does not restart in place.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use parking_lot::Mutex;
use streamjob_api::{Duration, Failure, Reason};
use tokio::sync::Notify;
use tracing::warn;

use super::{
    folders::Folders,
    monitor::{ExitMonitor, STOP_TIME},
};
use crate::{crashed, process, sidecar, state::WorkerState, workload::Context};

const POLL: Duration = Duration::from_millis(50);

pub(crate) enum Running {
    Child(Arc<Child>),
    /// In another container of this pod. The operator sees its exit.
    Beside(Arc<WorkerState>, Arc<Mutex<ExitMonitor>>),
}

#[derive(Default)]
pub(crate) struct Child {
    group: i32,
    /// It was asked to stop, so its exit is neither a failure nor a completion.
    stopping: AtomicBool,
    /// Set once it has exited: whether with 0, and of its own accord.
    finished: OnceLock<bool>,
}

impl Running {
    /// Starts the program. Its failure halts the worker, and its success notifies `drained`.
    pub fn spawn(context: &Context, folders: &Folders, drained: Arc<Notify>) -> Result<Self, Failure> {
        let program = context.order.spec.program.clone().unwrap_or_default();
        let mut command = process::command(&program, context)?;
        command.env(sidecar::STATE_DIR, &folders.state).env(sidecar::COMMITTED_DIR, &folders.committed);
        let name = command.get_program().display().to_string();
        let mut process = tokio::process::Command::from(command).spawn().map_err(|error| {
            use std::io::ErrorKind::{NotFound, PermissionDenied};
            let message = format!("spec.program.command: cannot run {name}: {error}");
            let permanent = matches!(error.kind(), NotFound | PermissionDenied);
            Failure::new(if permanent { Reason::InvalidSpec } else { Reason::Crashed }, message)
        })?;
        let child = Arc::new(Child { group: process::group()?, ..Child::default() });
        let (watched, host) = (child.clone(), context.host.clone());
        tokio::spawn(async move {
            let status = process.wait().await;
            let stopping = watched.stopping.load(Ordering::SeqCst);
            watched.finished.get_or_init(|| !stopping && status.as_ref().is_ok_and(ExitStatus::success));
            match status {
                _ if stopping => {}
                Ok(status) if status.success() => drained.notify_one(),
                Ok(status) => host.halt(crashed(format!("the program {}", describe(status))).into()),
                Err(error) => host.halt(crashed(format!("cannot wait for the program: {error}")).into()),
            }
        });
        Ok(Self::Child(child))
    }

    /// Lets the kubelet start the program, and waits until it does. A checkpoint before that would
    /// make the spec count as working, though its image may not even exist.
    pub async fn beside(state: Arc<WorkerState>, scratch: &Path) -> Self {
        state.wanted.store(true, Ordering::SeqCst);
        // The operator sees why the kubelet takes long, and it is no stall.
        state.hold_silently("kubelet");
        while !scratch.join(sidecar::STARTED_FOLDER).exists() {
            tokio::time::sleep(POLL.std()).await;
        }
        state.hold("kubelet", None);
        let monitor = Arc::new(Mutex::new(ExitMonitor::new(Instant::now())));
        let running = Self::Beside(state.clone(), monitor.clone());
        tokio::spawn(async move {
            while state.wanted.load(Ordering::SeqCst) {
                if let Err(failure) = monitor.lock().observe(Instant::now(), runs_in_pod()) {
                    return state.halt(failure.into());
                }
                tokio::time::sleep(Duration::from_secs(1).std()).await;
            }
        });
        running
    }

    pub fn has_finished(&self) -> bool {
        matches!(self, Self::Child(child) if child.finished.get() == Some(&true))
    }

    /// Has SIGTERM sent to the program, and waits for its last process: a shell that wraps it may
    /// well exit before it has written its state.
    pub async fn stop(&self) -> Result<(), Failure> {
        match self {
            Self::Child(child) => {
                child.stopping.store(true, Ordering::SeqCst);
                killpg(Pid::from_raw(child.group), Signal::SIGTERM).ok();
            }
            Self::Beside(state, monitor) => {
                // After a pause, the order to finish may come before the next observation.
                monitor.lock().observe(Instant::now(), runs_in_pod())?;
                state.wanted.store(false, Ordering::SeqCst);
            }
        }
        let gone = async {
            while self.is_alive() {
                tokio::time::sleep(POLL.std()).await;
            }
        };
        if tokio::time::timeout(STOP_TIME.std(), gone).await.is_err() {
            warn!("the program is still running {STOP_TIME} after it was asked to stop; saving its files as they are");
        }
        Ok(())
    }

    fn is_alive(&self) -> bool {
        match self {
            Self::Child(child) => child.finished.get().is_none() || processes().any(|dir| is_member(&dir, child.group)),
            Self::Beside(..) => runs_in_pod(),
        }
    }
}

fn processes() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .map(|entry| entry.path())
}

/// `mountinfo` shows any user which container a process is in.
fn runs_in_pod() -> bool {
    processes().any(|dir| {
        let mounts = fs::read_to_string(dir.join("mountinfo")).unwrap_or_default();
        mounts.lines().any(|mount| mount.split(' ').nth(4) == Some(sidecar::STATE_MOUNT))
    })
}

/// Whether the process in `dir` lives, is in `group`, and is not the guard that leads it.
fn is_member(dir: &Path, group: i32) -> bool {
    let (stat, group) = (fs::read_to_string(dir.join("stat")).unwrap_or_default(), group.to_string());
    let fields: Vec<_> = stat.rsplit_once(") ").into_iter().flat_map(|(_, rest)| rest.split(' ')).take(3).collect();
    matches!(fields[..], [state, _, found] if state != "Z" && found == group) && !dir.ends_with(&group)
}

fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with code {code}"),
        None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
    }
}
