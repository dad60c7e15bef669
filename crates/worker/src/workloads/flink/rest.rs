//! The little of Flink's REST API that is needed for one job.

use std::{collections::BTreeMap, time::Duration};

use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use streamjob_api as api;
use streamjob_api::{CheckpointSummary, Failure, Timestamp};

use super::REST_PORT;
use crate::crashed;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Leaves room for two of them in a last report.
const LONGEST_CAUSE: usize = 800;

pub struct Rest {
    client: Client,
    base: String,
    job: String,
}

#[derive(Deserialize)]
pub struct Job {
    pub state: String,
    #[serde(default)]
    vertices: Vec<Vertex>,
}

#[derive(Deserialize)]
struct Vertex {
    tasks: BTreeMap<String, u32>,
}

impl Job {
    /// Flink calls a job RUNNING while its tasks still wait for slots.
    pub fn is_at_work(&self) -> bool {
        let any = |state| self.vertices.iter().any(|vertex| vertex.tasks.get(state).is_some_and(|count| *count > 0));
        self.state == "RUNNING" && any("RUNNING") && !["DEPLOYING", "INITIALIZING", "FAILED"].into_iter().any(any)
    }
}

/// A failure. Those that followed from it are not listed.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exception {
    pub exception_name: String,
    pub stacktrace: String,
    timestamp: i64,
}

/// The innermost exception of a Java stack trace, and where it was thrown.
pub fn root_cause(stacktrace: &str) -> String {
    let mut lines = stacktrace.rsplit("\nCaused by: ").next().unwrap_or_default().lines();
    let mut cause = lines.next().unwrap_or_default().to_owned();
    cause.extend(lines.find_map(|line| Some(format!(", at {}", line.strip_prefix("\tat ")?))));
    cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
    cause
}

#[derive(Deserialize)]
pub struct Checkpoints {
    pub latest: Latest,
    /// Newest first.
    pub history: Vec<Checkpoint>,
}

#[derive(Deserialize)]
pub struct Latest {
    pub completed: Option<Checkpoint>,
    pub failed: Option<Checkpoint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub id: u64,
    status: String,
    is_savepoint: bool,
    discarded: bool,
    latest_ack_timestamp: i64,
    state_size: i64,
    end_to_end_duration: i64,
    pub failure_message: Option<String>,
}

impl Checkpoint {
    pub fn is_retained(&self) -> bool {
        self.status == "COMPLETED" && !self.is_savepoint && !self.discarded
    }

    pub fn summary(&self) -> CheckpointSummary {
        CheckpointSummary {
            id: self.id,
            time: Timestamp::from_millisecond(self.latest_ack_timestamp).unwrap_or_default(),
            bytes: self.state_size.try_into().unwrap_or(0),
            duration: api::Duration::from_millis(self.end_to_end_duration.try_into().unwrap_or(0)),
        }
    }
}

impl Rest {
    pub fn new(host: &str, job: &str) -> Result<Self, Failure> {
        // No roots are loaded: it is plain HTTP, and the image may have none.
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build();
        let client = client.map_err(|error| crashed(format!("cannot create an HTTP client: {error}")))?;
        Ok(Self { client, base: format!("http://{host}:{REST_PORT}"), job: job.into() })
    }

    async fn send<T: DeserializeOwned>(request: RequestBuilder) -> reqwest::Result<T> {
        request.send().await?.error_for_status()?.json().await
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> reqwest::Result<T> {
        Self::send(self.client.get(format!("{}/jobs/{}{path}", self.base, self.job))).await
    }

    pub async fn job(&self) -> reqwest::Result<Job> {
        let job = self.get("").await;
        // Flink 1.20.0 cannot describe a job that failed in `main` or in its restore.
        let is_broken = job.as_ref().is_err_and(|error| error.status().is_some_and(|status| status.is_server_error()));
        if is_broken && self.is("FAILED").await && !self.exceptions().await?.is_empty() {
            return Ok(Job { state: "FAILED".into(), vertices: Vec::new() });
        }
        job
    }

    /// Unlike [`Self::job`], this is never answered from a cache.
    pub async fn is(&self, state: &str) -> bool {
        self.get::<Value>("/status").await.is_ok_and(|answer| answer["status"] == state)
    }

    /// The latest few, newest first.
    pub async fn exceptions(&self) -> reqwest::Result<Vec<Exception>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            exception_history: History,
        }
        #[derive(Deserialize)]
        struct History {
            entries: Vec<Exception>,
        }
        Ok(self.get::<Answer>("/exceptions").await?.exception_history.entries)
    }

    pub async fn checkpoints(&self) -> reqwest::Result<Checkpoints> {
        self.get("/checkpoints").await
    }

    /// Stops the job with a savepoint in a new folder below `target`. The backend's own format is
    /// the quicker one.
    pub async fn stop(&self, target: &str) -> reqwest::Result<Result<(), String>> {
        self.operate("stop", json!({"targetDirectory": target, "formatType": "NATIVE", "drain": false})).await
    }

    /// Takes a savepoint in a new folder below `target`, in the format that any backend reads.
    pub async fn save(&self, target: &str) -> reqwest::Result<Result<(), String>> {
        self.operate("savepoints", json!({"target-directory": target, "formatType": "CANONICAL"})).await
    }

    /// The outer error leaves the outcome open; the inner one is Flink's reason for failing.
    async fn operate(&self, verb: &str, body: Value) -> reqwest::Result<Result<(), String>> {
        let request = self.client.post(format!("{}/jobs/{}/{verb}", self.base, self.job)).json(&body);
        let accepted: Value = Self::send(request).await?;
        let status = format!("/savepoints/{}", accepted["request-id"].as_str().unwrap_or_default());
        loop {
            let answer: Value = self.get(&status).await?;
            if answer["status"]["id"] == "COMPLETED" {
                let failure = answer["operation"]["failure-cause"]["stack-trace"].as_str();
                return Ok(failure.map_or(Ok(()), |stacktrace| Err(root_cause(stacktrace))));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Has the JobManager exit. If it does not hear, its pod is deleted in the end.
    pub async fn shut_down(&self) {
        let request = self.client.delete(format!("{}/cluster", self.base)).timeout(Duration::from_secs(2));
        request.send().await.ok();
    }
}
