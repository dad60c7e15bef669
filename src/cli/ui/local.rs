//! The page's backend for `streamjob run --ui`: one job, with processes for workers.

mod actions;
mod record;

use std::sync::Arc;

use async_trait::async_trait;
use streamjob_api::{Spec, compact, protocol::Stage};
use streamjob_control::{
    local::{Envelope, Frontend, Page, SavepointProgress, Snapshot},
    recovery::{self, Role},
};
use tokio::sync::mpsc;

use self::record::Record;
use super::{
    backend::{Action, ActionResult, Backend, Event, Listing, LogLine, Mode, Savepoint, Session, Worker},
    error::ApiError,
    summary::Summary,
};
use crate::cli::{error::Error, kubectl::Job};

/// Serves the page, and connects it to the run that `frontend` is for. `file` is the manifest's.
pub async fn serve(frontend: &mut Frontend, file: String, port: u16) -> Result<(), Error> {
    let (record, (sender, requests)) = (Arc::new(Record::new()), mpsc::channel(8));
    let address = super::serve(Arc::new(Local { file, record: record.clone(), requests: sender }), port).await?;
    frontend.observers.push(record);
    frontend.page = Some(Page { address, requests });
    Ok(())
}

struct Local {
    file: String,
    record: Arc<Record>,
    requests: mpsc::Sender<Envelope>,
}

impl Local {
    fn current(&self) -> Option<Job> {
        let Snapshot { job, .. } = self.record.snapshot()?;
        let spec = job.spec.ok().map(|spec| Spec { suspend: job.suspend.then_some(true), ..spec });
        Some(Job {
            namespace: job.id.namespace,
            name: job.id.name,
            uid: job.id.uid,
            generation: job.generation,
            created: Some(self.record.began),
            spec: compact(&spec),
            status: job.status,
        })
    }
}

#[async_trait]
impl Backend for Local {
    fn session(&self) -> Session {
        Session { mode: Mode::Local, name: self.file.clone() }
    }

    async fn jobs(&self) -> Result<Listing, ApiError> {
        let jobs = self.current().iter().map(|job| Arc::new(Summary::of(job))).collect();
        Ok(Listing { jobs, only_namespace: None, is_watched: true })
    }

    async fn job(&self, namespace: &str, name: &str) -> Result<Job, ApiError> {
        let job = self.current().filter(|job| job.namespace == namespace && job.name == name);
        job.ok_or_else(|| ApiError::not_found(format!("{} has no job {namespace}/{name}", self.file)))
    }

    async fn events(&self, _: &Job) -> Result<Vec<Event>, ApiError> {
        Ok(self.record.events())
    }

    async fn workers(&self, _: &Job) -> Result<Vec<Worker>, ApiError> {
        let describe = |(worker, process): (recovery::Worker, Option<i32>)| {
            let Role::Worker(index) = worker.slot.role else { return None };
            let name = process.map_or_else(|| "no process".into(), |id| format!("process {id}"));
            Some(Worker { index, attempt: worker.slot.attempt, name, node: None, state: state(&worker) })
        };
        Ok(self.record.snapshot().into_iter().flat_map(|it| it.workers).filter_map(describe).collect())
    }

    async fn logs(&self, _: &Job, worker: Option<u32>) -> Result<Vec<LogLine>, ApiError> {
        Ok(self.record.logs(worker))
    }

    async fn bad_record_lines(&self, _: &Job) -> Result<Vec<LogLine>, ApiError> {
        Ok(self.record.bad_record_lines())
    }

    async fn savepoints(&self, _: &Job) -> Result<Vec<Savepoint>, ApiError> {
        let savepoints = self.record.snapshot().into_iter().flat_map(|it| it.savepoints).rev().map(|it| {
            let (url, message) = match it.progress {
                SavepointProgress::Waiting => (None, Some("waiting for the next checkpoint".into())),
                SavepointProgress::Copying => (None, Some("copying the newest checkpoint".into())),
                SavepointProgress::Ready { url } => (Some(url), None),
                SavepointProgress::Failed { message } => (None, Some(message)),
            };
            Savepoint { name: it.name, created: Some(it.created), ready: url.is_some(), message, url }
        });
        Ok(savepoints.collect())
    }

    async fn act(&self, job: &Job, action: Action, dry_run: bool) -> Result<ActionResult, ApiError> {
        actions::ask(&self.requests, job, action, dry_run).await
    }
}

fn state(worker: &recovery::Worker) -> String {
    match (worker.exit(), worker.hold(), worker.report.as_ref().map(|report| report.stage)) {
        (Some(exit), ..) => exit.code.map_or_else(|| "Not started".into(), |code| format!("Exited with code {code}")),
        _ if worker.deleting || worker.ending().is_some() => "Stopping".into(),
        (_, Some(hold), _) => hold.reason.clone(),
        (.., Some(Stage::Idle)) => "Idle".into(),
        (.., Some(Stage::Starting)) => "Starting".into(),
        // A program without checkpoints has no report.
        (.., Some(Stage::Running) | None) => "Running".into(),
    }
}
