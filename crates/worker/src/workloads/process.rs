//! A user's process that no kubelet starts: under `streamjob run`, or in a pod that restarts in place.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use parking_lot::Mutex;
use streamjob_api::{
    EnvVar, Failure, Program, Reason,
    protocol::{Site, env},
};
use streamjob_checkpoint::SecretFolder;

use crate::{install, workload::Context};

/// Kills its own process group once its input ends, which is when this process is gone, however it
/// went. It ignores the signals that ask the rest of the group to stop.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// The command that runs `program` beside this worker. The process and its descendants are in one
/// group, which a terminal's Ctrl-C does not reach and which is killed when this worker ends.
pub fn command(program: &Program, context: &Context) -> Result<Command, Failure> {
    let order = &context.order;
    let mut command = user_command(program, &order.site, context.worker, order.spec.parallelism, order.attempt)?;
    command.process_group(group()?);
    Ok(command)
}

/// The command that runs `program` as a worker, in the manifest's folder, with no input.
pub fn user_command(
    program: &Program,
    site: &Site,
    worker: u32,
    parallelism: u32,
    attempt: u32,
) -> Result<Command, Failure> {
    let line = program.command.as_ref().map(|_| program.command_line()).unwrap_or_default();
    let Some((name, args)) = line.split_first() else {
        return Err(Failure::new(Reason::InvalidSpec, "`streamjob run` cannot run an image. Set `command` too."));
    };
    let mut command = Command::new(if name.contains('/') { site.base_dir.join(name) } else { name.into() });
    command.args(args).current_dir(&site.base_dir).stdin(Stdio::null());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"STREAMJOB_")) {
        command.env_remove(name);
    }
    if std::env::var_os(install::CERTIFICATES_VARIABLE).is_some_and(|file| file == install::CERTIFICATES) {
        command.env_remove(install::CERTIFICATES_VARIABLE);
    }
    // In a pod, the kubelet has given them to the container.
    for var in program.env().iter().filter(|_| site.local) {
        command.env(&var.name, value(var, site)?);
    }
    command.env(env::WORKER, worker.to_string());
    command.env(env::PARALLELISM, parallelism.to_string());
    command.env(env::ATTEMPT, attempt.to_string());
    Ok(command)
}

/// The id of the process group that holds this worker's user processes.
pub(crate) fn group() -> Result<i32, Failure> {
    static RUNNING: Mutex<Option<Child>> = Mutex::new(None);
    let mut running = RUNNING.lock();
    if let Some(guard) = &*running {
        return Ok(guard.id().cast_signed());
    }
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", GUARD]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let guard = guard.process_group(0).spawn();
    let guard = guard.map_err(|error| Failure::new(Reason::Crashed, format!("cannot start /bin/sh: {error}")))?;
    Ok(running.insert(guard).id().cast_signed())
}

fn value(var: &EnvVar, site: &Site) -> Result<String, Failure> {
    let invalid = |problem: String| Failure::new(Reason::InvalidSpec, format!("the variable {}: {problem}", var.name));
    if var.value_from.is_none() {
        return Ok(var.value.clone().unwrap_or_default());
    }
    let (secret, key) =
        var.secret_key().ok_or_else(|| invalid("`streamjob run` knows only `value` and `secretKeyRef`".into()))?;
    let folder = SecretFolder::find(site, secret);
    let folder =
        folder.ok_or_else(|| invalid(format!("the Secret {secret} is missing. Pass --secret {secret}=DIR.")))?;
    folder.text(key).map_err(|error| invalid(error.to_string()))
}
