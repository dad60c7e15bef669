//! The savepoints of a job on this machine. As in a cluster, a worker of its own copies each.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use futures::FutureExt;
use streamjob_api::{
    Phase, Timestamp,
    protocol::{Ending, Report, SavepointTask, Site, env},
};
use tokio::{process::Command, task::JoinHandle};

use super::{
    console::Console,
    error::{Error, failed_to},
    folder::{read, replace},
    random::random_name,
    savepoint::{Savepoint, SavepointProgress},
};
use crate::recovery::{Event, Job};

pub struct Savepoints {
    pub all: Vec<Savepoint>,
    /// Lists those that are ready, for later runs.
    file: PathBuf,
    report_file: PathBuf,
    site: Site,
    /// The one copy that runs, and its index in `all`.
    copy: Option<(usize, JoinHandle<Result<String, String>>)>,
}

impl Savepoints {
    pub fn open(file: PathBuf, scratch: &Path, site: Site) -> Result<Self, Error> {
        let mut all: Vec<Savepoint> =
            read(&file).map_err(failed_to(format!("read {}", file.display())))?.unwrap_or_default();
        // A savepoint is deleted by removing its folder.
        let folder = |savepoint: &Savepoint| url::Url::parse(savepoint.url()?).ok()?.to_file_path().ok();
        all.retain(|savepoint| folder(savepoint).is_none_or(|folder| folder.exists()));
        Ok(Self { all, file, report_file: scratch.join("savepoint"), site, copy: None })
    }

    pub fn find(&self, name: &str) -> Option<&Savepoint> {
        self.all.iter().rfind(|savepoint| savepoint.name == name)
    }

    pub fn add(&mut self, name: String) {
        self.all.push(Savepoint { name, created: Timestamp::now(), progress: SavepointProgress::Waiting });
    }

    pub fn is_busy(&self) -> bool {
        self.all.iter().any(|it| matches!(it.progress, SavepointProgress::Waiting | SavepointProgress::Copying))
    }

    /// Notes the end of a copy, and begins the next one that is due.
    pub fn step(&mut self, job: &Job, console: &Console) -> Result<(), Error> {
        if let Some((index, outcome)) =
            self.copy.as_mut().and_then(|(index, copy)| Some((*index, copy.now_or_never()?)))
        {
            self.copy = None;
            self.finish(index, outcome.unwrap_or_else(|error| Err(error.to_string())), console)?;
        }
        let status = &job.status;
        let is_advancing = status.phase == Phase::Running
            && status.condition("CheckpointHealthy").is_none_or(|condition| condition.status != "False");
        let is_due = |it: &Savepoint| {
            let is_recent = status.last_checkpoint.is_some_and(|last| last.time >= it.created);
            it.progress == SavepointProgress::Waiting && (is_recent || !is_advancing)
        };
        let storage = job.spec.as_ref().ok().and_then(|spec| spec.storage()).filter(|_| self.copy.is_none());
        if let Some((index, storage)) = self.all.iter().position(is_due).zip(storage) {
            // In a folder that an earlier savepoint of this name has left, the copy would count as done.
            let name = format!("{}-{}", self.all[index].name, &random_name()?[..8]);
            let (job, storage, site) = (job.id.clone(), storage.clone(), self.site.clone());
            let task = SavepointTask { job, storage, name, site, flink: false };
            let copying = copy(task, self.report_file.clone());
            self.copy = Some((index, tokio::spawn(async { copying.await.unwrap_or_else(|it| Err(it.to_string())) })));
            self.all[index].progress = SavepointProgress::Copying;
        }
        Ok(())
    }

    fn finish(&mut self, index: usize, outcome: Result<String, String>, console: &Console) -> Result<(), Error> {
        let Savepoint { name, progress, .. } = &mut self.all[index];
        let (reason, message) = match &outcome {
            Ok(url) => ("SavepointReady", format!("savepoint {name} is at {url}")),
            Err(cause) => ("SavepointFailed", format!("savepoint {name} failed: {cause}")),
        };
        console.event(&Event { warning: outcome.is_err(), reason: reason.into(), message });
        *progress = outcome
            .map_or_else(|message| SavepointProgress::Failed { message }, |url| SavepointProgress::Ready { url });
        let ready = serde_json::json!(Vec::from_iter(self.all.iter().filter(|it| it.url().is_some())));
        replace(&self.file, &ready, true).map_err(failed_to(format!("write {}", self.file.display())))
    }
}

/// The savepoint's URL, or why there is none.
async fn copy(task: SavepointTask, report_file: PathBuf) -> io::Result<Result<String, String>> {
    std::fs::remove_file(&report_file).ok();
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("worker").env(env::SAVEPOINT_TASK, serde_json::to_string(&task)?).env(env::REPORT_FILE, &report_file);
    // In a group of its own, so that the first Ctrl-C lets it finish.
    let output = command.stdin(Stdio::null()).process_group(0).kill_on_drop(true).output().await?;
    Ok(match read::<Report>(&report_file)?.and_then(|report| report.ending) {
        Some(Ending::Saved { url }) => Ok(url),
        Some(Ending::Failed(failure)) => Err(failure.message),
        _ => Err(format!("its copy ended with {}. {}", output.status, String::from_utf8_lossy(&output.stderr).trim())),
    })
}
