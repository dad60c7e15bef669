//! Arguments and printing.

mod caret;
mod check;
mod error;
#[cfg(feature = "pipeline")]
mod explain;
#[cfg(feature = "pipeline")]
mod import;
#[cfg(feature = "pipeline")]
mod init;
mod input;
mod inspect;
#[cfg(feature = "pipeline")]
mod inspect_state;
mod kubectl;
mod label;
mod locate;
mod logging;
mod manifest;
mod output;
#[cfg(feature = "pipeline")]
mod preview;
#[cfg(feature = "pipeline")]
mod query;
#[cfg(feature = "pipeline")]
mod result;
mod run;
mod schema;
#[cfg(feature = "pipeline")]
mod script;
#[cfg(feature = "pipeline")]
mod site;
#[cfg(feature = "pipeline")]
mod test;
mod ui;
mod words;

use std::{ffi::OsString, path::Path, process::ExitCode, sync::Arc};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use streamjob_api as api;
use streamjob_control::operator;
use streamjob_worker as worker;

use self::{
    error::Error,
    output::{Format, print},
};

/// Keeps streaming jobs running, on Kubernetes or on this machine.
#[derive(Parser)]
#[command(name = "streamjob", version)]
struct Arguments {
    /// How logs are written to standard error; RUST_LOG chooses which
    #[arg(long, global = true, env = api::protocol::env::LOG_FORMAT, default_value = "text")]
    log_format: Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a manifest on this machine, with a process for each worker
    Run(run::Arguments),
    /// Validate manifests and their SQL, and print the restart strategy and each step's columns
    Check(check::Arguments),
    /// Sample a file, a bucket prefix, a topic or a table, and print a manifest that reads it
    #[cfg(feature = "pipeline")]
    Init(init::Arguments),
    /// Print a pipeline's steps as a tree, with what each emits, its key and its state
    #[cfg(feature = "pipeline")]
    Explain(explain::Arguments),
    /// Run a query over files or a manifest's sources and show its table, once or at a prompt
    #[cfg(feature = "pipeline")]
    Sql(query::Arguments),
    /// Show the first rows of a step, and write nothing
    #[cfg(feature = "pipeline")]
    Preview(preview::Arguments),
    /// Run the tests beside a manifest: rows in, and expected rows out
    #[cfg(feature = "pipeline")]
    Test(test::Arguments),
    /// Print the manifest for a script of Flink SQL, or for a FlinkDeployment
    #[cfg(feature = "pipeline")]
    Import(import::Arguments),
    /// List and verify the checkpoints in a bucket or a folder, or print a step's state
    Inspect(inspect::Arguments),
    #[command(flatten)]
    Kubectl(kubectl::Verb),
    /// Serve a web page about the cluster's jobs, on this machine
    Ui(ui::Arguments),
    /// Print the completion script for a shell
    Completion { shell: clap_complete::Shell },
    /// Run the controller
    Operator(operator::Config),
    /// Run one worker: the entry point of a pod
    Worker,
    /// Print the custom resource definitions
    Crd,
    /// Print the JSON Schema of a manifest, for editors
    Schema,
}

impl Command {
    /// What is logged unless `RUST_LOG` is set.
    fn log_filter(&self) -> &'static str {
        match self {
            // The Kubernetes client logs the errors that a verb goes on to explain.
            Self::Kubectl(_) | Self::Ui(_) => "off",
            // These say in their own words what went wrong or was skipped, and a log would break a live table.
            #[cfg(feature = "pipeline")]
            Self::Init(_) | Self::Explain(_) | Self::Sql(_) | Self::Preview(_) | Self::Test(_) => "off",
            _ => "warn,streamjob=info",
        }
    }
}

pub fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    let name = words.first().and_then(|path| Path::new(path).file_stem()).map(OsString::from).unwrap_or_default();
    if name == "kubectl_complete-streamjob" {
        return finish(kubectl::complete(Arguments::command(), &words[1..]));
    }
    let mut command = Arguments::command();
    if name == "kubectl-streamjob" {
        command = command.bin_name("kubectl streamjob");
    }
    words::verb_first(&command, words.get_mut(1..).unwrap_or_default());
    let arguments = Arguments::from_arg_matches(&command.get_matches_from(words)).unwrap_or_else(|error| error.exit());
    logging::init(arguments.log_format, arguments.command.log_filter());
    if matches!(arguments.command, Command::Worker) && std::env::var_os(api::protocol::env::SUPERVISE).is_some() {
        return worker::supervise();
    }
    finish(execute(arguments.command))
}

/// Runs a command to its end, and tells what went wrong.
fn finish(command: impl Future<Output = Result<ExitCode, Error>>) -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().map_err(Error::other);
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(command);
        // A worker's threads may be blocked for good, on a peer or a disk that is gone.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(code) => code,
        Err(Error::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            output::print_stderr(&format!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
        }
    }
}

async fn execute(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Run(arguments) => return run::run(arguments).await,
        Command::Worker => return Ok(worker::serve(pipelines()).await),
        Command::Check(arguments) => check::check(&arguments)?,
        #[cfg(feature = "pipeline")]
        Command::Import(arguments) => import::import(&arguments)?,
        #[cfg(feature = "pipeline")]
        Command::Init(arguments) => init::init(arguments).await?,
        #[cfg(feature = "pipeline")]
        Command::Explain(arguments) => explain::explain(arguments).await?,
        #[cfg(feature = "pipeline")]
        Command::Sql(arguments) => query::sql(arguments).await?,
        #[cfg(feature = "pipeline")]
        Command::Preview(arguments) => preview::preview(arguments).await?,
        #[cfg(feature = "pipeline")]
        Command::Test(arguments) => return test::test(arguments).await,
        Command::Ui(arguments) => ui::ui(arguments).await?,
        Command::Schema => schema::schema()?,
        Command::Inspect(arguments) => inspect::inspect(arguments).await?,
        Command::Kubectl(verb) => verb.execute().await?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "streamjob", &mut script);
            print(&String::from_utf8_lossy(&script))?;
        }
        Command::Operator(config) => operator::run(config).await.map_err(Error::other)?,
        Command::Crd => {
            for crd in api::crds() {
                print(&format!("---\n{}", serde_saphyr::to_string(&crd).map_err(Error::other)?))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn pipelines() -> Option<Arc<dyn worker::workload::Launcher>> {
    #[cfg(feature = "pipeline")]
    return Some(Arc::new(streamjob_engine::Pipelines));
    #[cfg(not(feature = "pipeline"))]
    None
}
