//! What the page needs from the place where jobs run: a cluster, or this machine. The types that are serialized are
//! those of `ui/src/api.ts`.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use streamjob_api::Timestamp;

use super::{error::ApiError, summary::Summary};
use crate::cli::kubectl::Job;

/// The most lines that the page shows of a job's logs.
pub const MAX_LOG_LINES: usize = 500;

/// The server validates names before it calls, and gives up on a call that takes too long.
#[async_trait]
pub trait Backend: Send + Sync {
    fn session(&self) -> Session;

    /// Called every two seconds, also while no page is open, to sample the history.
    async fn jobs(&self) -> Result<Listing, ApiError>;

    async fn job(&self, namespace: &str, name: &str) -> Result<Job, ApiError>;

    /// Oldest first, where two have the same time.
    async fn events(&self, job: &Job) -> Result<Vec<Event>, ApiError>;

    async fn workers(&self, job: &Job) -> Result<Vec<Worker>, ApiError>;

    /// The end of the logs of one worker or of all, oldest first. The server keeps the last [`MAX_LOG_LINES`].
    async fn logs(&self, job: &Job, worker: Option<u32>) -> Result<Vec<LogLine>, ApiError>;

    /// The latest lines that [`super::bad_records::parse`] accepts, however many others have followed them. A line
    /// without a time says what could not be searched.
    async fn bad_record_lines(&self, job: &Job) -> Result<Vec<LogLine>, ApiError>;

    async fn savepoints(&self, job: &Job) -> Result<Vec<Savepoint>, ApiError>;

    /// Answers once the request stands. A dry run changes nothing, and refuses what the real one would.
    async fn act(&self, job: &Job, action: Action, dry_run: bool) -> Result<ActionResult, ApiError>;
}

#[derive(Clone, Serialize)]
pub struct Session {
    pub mode: Mode,
    /// The kubeconfig's context, or the manifest's file.
    pub name: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    Cluster,
    Local,
}

pub struct Listing {
    pub jobs: Vec<Arc<Summary>>,
    pub only_namespace: Option<String>,
    /// Whether the next one costs next to nothing.
    pub is_watched: bool,
}

/// A [`streamjob_control::recovery::Event`], and when it happened.
#[derive(Clone)]
pub struct Event {
    pub time: Timestamp,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Serialize)]
pub struct Worker {
    pub index: u32,
    pub attempt: u32,
    /// The pod's name, or `process 4711`.
    pub name: String,
    pub node: Option<String>,
    pub state: String,
}

#[derive(Clone, Serialize)]
pub struct LogLine {
    pub time: Option<Timestamp>,
    pub attempt: Option<u32>,
    pub worker: Option<u32>,
    /// As the worker wrote it, without the line break.
    pub text: String,
}

#[derive(Clone, Serialize)]
pub struct Savepoint {
    pub name: String,
    pub created: Option<Timestamp>,
    pub ready: bool,
    pub message: Option<String>,
    pub url: Option<String>,
}

/// The variants have braces, since serde lets a unit variant pass with any fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Action {
    Suspend {},
    Resume {},
    Restart {},
    Savepoint {
        name: Option<String>,
    },
    /// At most one of the first three is set. With none, it is the newest checkpoint.
    Restore {
        checkpoint: Option<u64>,
        savepoint: Option<String>,
        #[serde(default)]
        empty: bool,
        #[serde(default)]
        allow_data_loss: bool,
    },
}

#[derive(Serialize)]
pub struct ActionResult {
    /// The shell command that does the same, if there is one.
    pub command: Option<String>,
    pub message: String,
}
