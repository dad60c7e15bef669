//! Child processes as workers.

use std::{
    collections::VecDeque,
    fs, io,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use futures::future::OptionFuture;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use streamjob_api::{
    Spec,
    protocol::{Site, env},
};
use streamjob_worker::process::user_command;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::ChildStderr,
    sync::Notify,
};
use tokio_util::sync::CancellationToken;

use super::{console::Console, output::print_lines};
use crate::recovery::{Exit, Process, Role, Slot, Worker};

/// A shell script that leads a worker's process group, and kills the group when its standard input ends. That
/// happens when we close it or exit, even by `kill -9`.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// How long a program gets between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const TAIL_LINES: usize = 20;
const LONGEST_LINE: u64 = 64 * 1024;

struct Child {
    worker: Worker,
    /// It is `streamjob worker`, and not the user's program.
    ours: bool,
    dir: PathBuf,
    /// The process and its group, while they exist.
    ids: Option<(Pid, Pid)>,
    exit: Arc<OnceLock<Exit>>,
    deleted_at: Option<Instant>,
}

pub struct Processes {
    site: Site,
    scratch: PathBuf,
    token: String,
    wake: Arc<Notify>,
    console: Console,
    children: Vec<Child>,
    created: u64,
}

impl Processes {
    pub fn new(site: Site, scratch: PathBuf, token: String, wake: Arc<Notify>, console: Console) -> Self {
        Self { site, scratch, token, wake, console, children: Vec::new(), created: 0 }
    }

    pub fn site(&self, uid: &str) -> Site {
        Site { scratch_dir: self.scratch.join(uid).join("scratch"), ..self.site.clone() }
    }

    /// The folder that holds each worker's cache of state.
    fn caches(&self) -> PathBuf {
        self.scratch.join("cache")
    }

    /// A process that cannot start is a worker that has crashed.
    pub fn create(&mut self, slot: Slot, spec: &Spec) {
        self.created += 1;
        let worker = Worker::new(slot, self.created.to_string());
        let (dir, exit) = (self.scratch.join(&worker.uid), Arc::new(OnceLock::new()));
        let ids = self.spawn(&worker, spec, &dir, exit.clone()).inspect_err(|error| {
            exit.get_or_init(|| Exit { explanation: Some(error.to_string()), ..Exit::default() });
        });
        self.children.push(Child { worker, ours: spec.takes_orders(), dir, ids: ids.ok(), exit, deleted_at: None });
        self.wake.notify_one();
    }

    fn spawn(&self, worker: &Worker, spec: &Spec, dir: &Path, exit: Arc<OnceLock<Exit>>) -> io::Result<(Pid, Pid)> {
        let (attempt, index) = (worker.slot.attempt, index(worker));
        fs::create_dir_all(self.site(&worker.uid).scratch_dir)?;
        let cache = self.caches().join(&worker.uid);
        let mut command = match spec.program.as_ref().filter(|_| !spec.takes_orders()) {
            Some(program) => user_command(program, &self.site, index, spec.parallelism, attempt)
                .map_err(|failure| io::Error::other(failure.message))?,
            None => {
                let mut command = Command::new(std::env::current_exe()?);
                command.arg("worker").env(env::TOKEN, &self.token).env(env::LISTEN, "127.0.0.1:0");
                command.envs(
                    [(env::WORKER, index), (env::PARALLELISM, spec.parallelism), (env::ATTEMPT, attempt)]
                        .map(|(name, value)| (name, value.to_string())),
                );
                command.env(env::ADDRESS_FILE, dir.join("address")).env(env::REPORT_FILE, dir.join("report"));
                if spec.pipeline.is_some() {
                    fs::create_dir_all(&cache)?;
                    command.env(env::CACHE_DIR, &cache);
                }
                // Rows that passed through this process could be lost with it, after their checkpoint.
                if self.console.shares_stdout() {
                    command.env(env::ERASE_LINE, "1");
                }
                command
            }
        };
        let mut guard = tokio::process::Command::new("/bin/sh");
        let guard = guard
            .args(["-c", GUARD])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = pid(&guard);
        command.stdin(Stdio::null()).stderr(Stdio::piped()).process_group(group.as_raw());
        if spec.program.is_some() && spec.parallelism > 1 {
            command.stdout(Stdio::piped());
        }
        let name = command.get_program().display().to_string();
        let mut child = tokio::process::Command::from(command)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start {name}: {error}")))?;
        let (process, wake) = (pid(&child), self.wake.clone());
        self.console.line(format!("worker {index} of attempt {attempt} is process {process}"));
        let relay = tokio::spawn(relay(child.stderr.take(), worker.slot.clone(), index, self.console.clone()));
        let exited = CancellationToken::new();
        let printing = child.stdout.take().map(|output| tokio::spawn(print_lines(output, exited.clone())));
        tokio::spawn(async move {
            let status = child.wait().await.ok();
            drop(guard);
            exited.cancel();
            // In the background, so that a large cache does not delay the restart.
            tokio::task::spawn_blocking(|| fs::remove_dir_all(cache));
            OptionFuture::from(printing).await;
            let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
            // A descendant that has left the group may keep the pipe open.
            let tail = tokio::time::timeout(Duration::from_secs(1), relay).await.ok().and_then(Result::ok);
            exit.get_or_init(|| Exit { code, log_tail: tail.unwrap_or_default(), ..Exit::default() });
            wake.notify_one();
        });
        Ok((process, group))
    }

    /// Our own workers are killed, since they have already had a stop order if a last checkpoint was possible. A
    /// program gets SIGTERM first.
    pub fn delete(&mut self, uid: &str) {
        for child in self.children.iter_mut().filter(|child| child.worker.uid == uid) {
            child.deleted_at = Some(Instant::now());
            child.signal(if child.ours { Signal::SIGKILL } else { Signal::SIGTERM });
        }
        self.wake.notify_one();
    }

    pub fn kill_last_of(&self, attempt: u32) {
        let running =
            self.children.iter().rfind(|child| child.worker.slot.attempt == attempt && child.exit.get().is_none());
        if let Some((child, (process, _))) = running.and_then(|child| Some((child, child.ids?))) {
            self.console
                .line(format!("rehearsing a failure: killing worker {} (process {process})", index(&child.worker)));
            kill(process, Signal::SIGKILL).ok();
        }
    }

    pub fn process_id(&self, uid: &str) -> Option<i32> {
        let (process, _) = self.children.iter().find(|child| child.worker.uid == uid)?.ids?;
        Some(process.as_raw())
    }

    pub fn any_is_starting(&self) -> bool {
        self.children.iter().any(|child| child.ours && child.worker.address.is_none() && !child.worker.has_stopped())
    }

    pub fn observe(&mut self) -> Vec<Worker> {
        self.children.retain(|child| child.deleted_at.is_none() || child.exit.get().is_none());
        self.children.iter_mut().map(Child::observe).collect()
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.children.clear();
        fs::remove_dir_all(self.caches()).ok();
    }
}

impl Child {
    fn observe(&mut self) -> Worker {
        let read = |name| fs::read_to_string(self.dir.join(name)).ok();
        let worker = &mut self.worker;
        worker.deleting = self.deleted_at.is_some();
        match self.exit.get() {
            Some(exit) if !worker.has_stopped() => {
                worker.report = read("report").and_then(|text| serde_json::from_str(&text).ok());
                // A report explains the exit, so the log is left out. But a function's exception is only in the
                // log.
                let report_suffices = worker.report.is_some() && !worker.blames_function();
                let log_tail = if report_suffices { String::new() } else { exit.log_tail.clone() };
                (worker.process, worker.address) = (Process::Exited(Exit { log_tail, ..exit.clone() }), None);
            }
            None if self.ours && worker.address.is_none() => {
                worker.address = read("address").and_then(|text| text.trim().parse().ok())
            }
            _ => {}
        }
        if self.deleted_at.is_some_and(|time| time.elapsed() >= GRACE) {
            self.signal(Signal::SIGKILL);
        }
        self.worker.clone()
    }

    fn signal(&self, signal: Signal) {
        if let Some((_, group)) = self.ids.filter(|_| self.exit.get().is_none()) {
            killpg(group, signal).ok();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        fs::remove_dir_all(&self.dir).ok();
    }
}

fn index(worker: &Worker) -> u32 {
    match worker.slot.role {
        Role::Worker(index) | Role::TaskManager(index) => index,
        Role::Check => 0,
    }
}

fn pid(child: &tokio::process::Child) -> Pid {
    Pid::from_raw(child.id().map_or(i32::MAX, u32::cast_signed))
}

/// Shows a worker's log as it comes, and returns its last lines.
async fn relay(log: Option<ChildStderr>, slot: Slot, index: u32, console: Console) -> String {
    let Some(mut log) = log.map(BufReader::new) else { return String::new() };
    let (mut tail, mut line) = (VecDeque::new(), Vec::new());
    while (&mut log).take(LONGEST_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        let text = String::from_utf8_lossy(&line).trim_end().to_owned();
        console.log(&slot, index, &text);
        tail.push_back(text);
        tail.drain(..tail.len().saturating_sub(TAIL_LINES));
        line.clear();
    }
    Vec::from(tail).join("\n")
}
