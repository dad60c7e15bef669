//! `streamjob import`.

mod deployment;
mod pod_template;
mod yaml;

use std::{
    fs::OpenOptions,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use kube::ResourceExt;
use serde_json::json;
use streamjob_api::StreamJob;
use streamjob_engine::script::{JobName, Secrets};

use super::{
    error::Error,
    input,
    output::{print, print_stderr},
    script,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A script of Flink SQL, whose name ends in .sql, or the manifest of a FlinkDeployment
    file: PathBuf,
    /// The job's name. Default: the one that the file gives, or else the file's own
    #[arg(long)]
    name: Option<String>,
    /// Write the Secrets that the job needs to this new file, which only you can read
    #[arg(long, value_name = "FILE")]
    secrets: Option<PathBuf>,
}

pub fn import(arguments: &Arguments) -> Result<(), Error> {
    let (path, name) = (&arguments.file, arguments.name.as_deref());
    let (job, secrets, notes) = match input::is_script(path) {
        true => script::read(path, name.map(JobName::Exactly)).map(|it| (it.job, it.secrets, it.notes))?,
        false => deployment::read(path, name)?,
    };
    script::print_notes(path, &notes);
    match &arguments.secrets {
        Some(file) if !secrets.0.is_empty() => write_secrets(file, &secrets, &job)?,
        Some(file) => print_stderr(&format!("note: the job needs no Secret, so {} is not written", file.display())),
        None => secrets.0.iter().for_each(|(name, values)| {
            let keys = values.keys().cloned().collect::<Vec<_>>().join(", ");
            print_stderr(&format!("note: the job needs the Secret {name} ({keys}); write it with --secrets FILE"));
        }),
    }
    print(&yaml::without_nulls(&job)?)
}

fn write_secrets(path: &Path, secrets: &Secrets, job: &StreamJob) -> Result<(), Error> {
    let mut text = String::new();
    for (name, values) in &secrets.0 {
        let metadata = json!({"name": name, "namespace": job.namespace()});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values});
        text += &format!("---\n{}", yaml::without_nulls(&secret)?);
    }
    // A file that exists may be readable by others.
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| input::refuse(path, format!("{error}; name a new file for the Secrets")))
}
