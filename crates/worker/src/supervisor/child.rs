//! A worker's process, and the processes that it leaves behind.

use std::{
    ffi::OsStr,
    fs,
    io::{self, Read, Write},
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    path::Path,
    process::{ChildStderr, Command, Stdio},
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use streamjob_api::protocol::{Assignment, env};
use tokio::signal::unix::{self, SignalKind};

use super::{
    install::{CERTIFICATES, CERTIFICATES_VARIABLE},
    link::{Link, SUPERVISED, ToSupervisor, ToWorker},
};
use crate::peers::within;

const TAIL_BYTES: usize = 2048;
/// A process that outlives SIGKILL for this long is stuck in the kernel, and only a new pod helps.
const KILL_WAIT: Duration = Duration::from_secs(10);

pub struct Child {
    pub link: Link<ToWorker, ToSupervisor>,
    /// Tells that a child has exited, which may be an orphan.
    pub exits: unix::Signal,
    pid: Pid,
    exit_code: Option<i32>,
    log: JoinHandle<String>,
}

impl Child {
    pub fn spawn(assignment: Assignment) -> io::Result<Self> {
        // The whole line, since it begins with a loader in a program's image.
        let line = fs::read("/proc/self/cmdline")?;
        let mut words = line.split(|byte| *byte == 0).filter(|word| !word.is_empty()).map(OsStr::from_bytes);
        let mut command = Command::new(words.next().ok_or(io::ErrorKind::NotFound)?);
        command.args(words).env(SUPERVISED, "1");
        command.env(env::ATTEMPT, assignment.attempt.to_string());
        command.env(env::PARALLELISM, assignment.parallelism.to_string());
        for name in [env::SUPERVISE, env::ADMIN_LISTEN, env::ADDRESS_FILE, env::REPORT_FILE] {
            command.env_remove(name);
        }
        // A program's image may have no certificates.
        if std::env::var_os(CERTIFICATES_VARIABLE).is_none() && Path::new(CERTIFICATES).exists() {
            command.env(CERTIFICATES_VARIABLE, CERTIFICATES);
        }
        let ((ours, theirs), exits) = (UnixStream::pair()?, unix::signal(SignalKind::child())?);
        let mut process = command.stdin(OwnedFd::from(theirs)).stderr(Stdio::piped()).spawn()?;
        let log = process.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let log = thread::Builder::new().name("log".into()).spawn(|| relay(log))?;
        Ok(Self { link: Link::new(ours)?, exits, pid: Pid::from_raw(process.id().cast_signed()), exit_code: None, log })
    }

    pub fn terminate(&self) {
        // Once it is reaped, its id may be another process's.
        if self.exit_code.is_none() {
            kill(self.pid, Signal::SIGTERM).ok();
        }
    }

    /// Reaps the children that have exited, and tells whether any other is left.
    pub fn reap(&mut self) -> io::Result<bool> {
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) if pid == self.pid => self.exit_code = Some(code),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == self.pid => {
                    self.exit_code = Some(128 + signal as i32);
                }
                Ok(WaitStatus::StillAlive) => return Ok(true),
                Ok(_) => {}
                Err(Errno::ECHILD) => return Ok(false),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Kills the worker unless it has exited, and all that it has started. Returns its exit code and the end of its
    /// log.
    pub async fn finish(mut self) -> io::Result<(i32, String)> {
        let all_gone = async {
            while self.reap()? {
                // Each process that dies leaves its own children to us.
                let doomed = if self.exit_code.is_none() { vec![self.pid] } else { children()? };
                doomed.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
                self.exits.recv().await;
            }
            Ok(())
        };
        within(KILL_WAIT, all_gone).await.unwrap_or_else(|| Err(io::Error::other("a process cannot be killed")))?;
        Ok((self.exit_code.ok_or(io::ErrorKind::NotFound)?, self.log.join().unwrap_or_default()))
    }
}

fn children() -> io::Result<Vec<Pid>> {
    let parent = format!("\nPPid:\t{}\n", std::process::id());
    let pids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let is_ours = |pid: &i32| {
        fs::read(format!("/proc/{pid}/status")).is_ok_and(|status| String::from_utf8_lossy(&status).contains(&parent))
    };
    Ok(pids.filter(is_ours).map(Pid::from_raw).collect())
}

/// Copies a worker's standard error to ours, and returns its end.
fn relay(mut log: ChildStderr) -> String {
    let (mut tail, mut chunk) = (Vec::new(), [0; 8192]);
    loop {
        let length = match log.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(length) => length,
        };
        io::stderr().write_all(&chunk[..length]).ok();
        tail.extend_from_slice(&chunk[..length]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    if tail.last().is_some_and(|last| *last != b'\n') {
        io::stderr().write_all(b"\n").ok();
    }
    String::from_utf8_lossy(&tail).into()
}
