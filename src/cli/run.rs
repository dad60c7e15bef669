//! `streamjob run`.

mod progress;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use streamjob_api::{Duration, Invalid, Phase, StreamJob};
use streamjob_control::local;

use self::progress::ProgressLine;
#[cfg(feature = "pipeline")]
use super::script;
use super::{error::Error, input, manifest, output::print_stderr, ui};

#[derive(clap::Args)]
pub struct Arguments {
    /// The manifest, or a script of Flink SQL
    file: PathBuf,
    /// Where checkpoints and status are kept between runs
    #[arg(long, value_name = "DIR", default_value = ".streamjob")]
    state_dir: PathBuf,
    /// Checkpoint to the manifest's own storage
    #[arg(long)]
    use_storage: bool,
    /// Keep the resource with its status in this file, as JSON
    #[arg(long, value_name = "FILE")]
    status_file: Option<PathBuf>,
    /// Rehearse a failure: kill one worker after the job has run for this long
    #[arg(long, value_name = "DURATION")]
    kill_worker_after: Option<Duration>,
    /// A folder that stands in for a Secret, with a file for each key
    #[arg(long = "secret", value_name = "NAME=DIR", value_parser = secret)]
    secrets: Vec<(String, PathBuf)>,
    /// The URL that stands in for the Savepoint that spec.restore names
    #[arg(long, value_name = "URL")]
    savepoint: Option<String>,
    /// Give up on an outage after this long
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    wait: Duration,
    /// A worker that says nothing for this long is unresponsive
    #[arg(long, value_name = "DURATION", env = "STREAMJOB_SILENCE", default_value = "5s")]
    silence: Duration,
    /// Serve a web page for the job, which stays up until Ctrl-C
    #[arg(long)]
    ui: bool,
    /// Serve that page on this port of 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "PORT")]
    ui_port: Option<u16>,
}

pub fn secret(text: &str) -> Result<(String, PathBuf), String> {
    let (name, dir) = text.split_once('=').ok_or("write NAME=DIR")?;
    let dir = Path::new(dir).canonicalize().ok().filter(|dir| dir.is_dir()).ok_or(format!("{dir} is not a folder"))?;
    Ok((name.into(), dir))
}

pub async fn run(arguments: Arguments) -> Result<ExitCode, Error> {
    let path = arguments.file.clone();
    #[cfg(feature = "pipeline")]
    if input::is_script(&path) {
        let imported = script::open(&path)?;
        let folders = script::SecretFolders::write(&imported.secrets)?;
        let secrets = folders.and(arguments.secrets).collect();
        let refuse = |invalid| script::refuse(&path, &imported.locate(&invalid));
        return run_job(imported.job.clone(), Arguments { secrets, ..arguments }, refuse).await;
    }
    run_job(manifest::read_one(&path)?, arguments, |invalid| input::refuse(&path, invalid)).await
}

async fn run_job(
    resource: StreamJob,
    arguments: Arguments,
    refuse: impl Fn(Invalid) -> Error,
) -> Result<ExitCode, Error> {
    if arguments.silence < Duration::from_secs(1) {
        return Err(Error::Input("--silence must be 1s or more".into()));
    }
    if arguments.savepoint.is_some() && resource.spec.restore.as_ref().is_none_or(|it| it.savepoint.is_none()) {
        print_stderr("warning: --savepoint has no effect, since spec.restore names no savepoint");
    }
    let mut base_dir = std::path::absolute(&arguments.file).map_err(Error::other)?;
    base_dir.pop();
    let options = local::Options {
        base_dir: base_dir.canonicalize().map_err(Error::other)?,
        state_dir: arguments.state_dir,
        use_storage: arguments.use_storage,
        status_file: arguments.status_file,
        kill_worker_after: arguments.kill_worker_after,
        secrets: arguments.secrets.into_iter().collect(),
        savepoint: arguments.savepoint,
        wait: arguments.wait,
        silence: arguments.silence,
    };
    let mut frontend = local::Frontend::default();
    if arguments.ui || arguments.ui_port.is_some() {
        ui::local::serve(&mut frontend, arguments.file.display().to_string(), arguments.ui_port.unwrap_or(0)).await?;
    }
    let line = ProgressLine::new(&resource.spec).map(Arc::new);
    if let Some(line) = &line {
        frontend.terminal = Some(line.clone());
        frontend.observers.push(line.clone());
    }
    let outcome = local::run_with(resource, options, frontend).await;
    line.inspect(|line| line.clear());
    match outcome {
        Ok(Phase::Failed) => Ok(ExitCode::FAILURE),
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(local::Error::Invalid(invalid)) => Err(refuse(invalid)),
        Err(error) => Err(Error::other(error)),
    }
}
