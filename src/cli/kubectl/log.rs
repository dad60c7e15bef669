//! The log of one container, read line by line.

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream, stream::BoxStream};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};
use serde::Serialize;
use streamjob_api::{AttemptMarker, Timestamp};
use streamjob_control::operator::MAIN;

use super::{cluster::Cluster, worker::Worker};
use crate::cli::error::Error;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Log {
    /// A pod that restarts in place has one log for all its attempts. This is then the first of them, until
    /// [`Log::open`] gives each line its own.
    pub attempt: u32,
    pub worker: u32,
    /// Absent, like `container`, for the tail that the job's status holds.
    pub pod: Option<String>,
    pub container: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub time: Timestamp,
    #[serde(flatten)]
    pub log: Log,
    pub text: String,
}

/// It ends where the log does, or where the connection breaks.
pub type Lines = BoxStream<'static, Result<Line, Error>>;

impl Log {
    /// The logs of a worker, and whether each is complete.
    pub fn all_of(worker: &Worker) -> impl Iterator<Item = (Self, bool)> {
        worker.containers.iter().map(|(container, ended)| {
            let (pod, container) = (Some(worker.pod.clone()), Some(container.clone()));
            (Self { attempt: worker.first_attempt, worker: worker.index, pod, container }, *ended)
        })
    }

    /// `attempt` is the one that the pod serves now.
    pub async fn open(&self, cluster: &Cluster, mut attempt: u32, parameters: LogParams) -> Result<Lines, Error> {
        // The lines asked for may begin in the middle of any attempt, which only the next marker tells.
        if attempt != self.attempt {
            let mut lines = self.read(cluster, LogParams { follow: false, ..parameters.clone() }).await?;
            while let Some(line) = lines.try_next().await? {
                if let Some(marker) = AttemptMarker::parse(&line.text) {
                    attempt = marker.previous;
                    break;
                }
            }
        }
        let lines = self.read(cluster, parameters).await?.map_ok(move |line| {
            attempt = AttemptMarker::parse(&line.text).map_or(attempt, |marker| marker.attempt);
            Line { log: Self { attempt, ..line.log }, ..line }
        });
        Ok(lines.boxed())
    }

    async fn read(&self, cluster: &Cluster, parameters: LogParams) -> Result<Lines, Error> {
        let (pods, pod) = (Api::<Pod>::namespaced(cluster.client.clone(), &cluster.namespace), self.pod.as_deref());
        let (pod, log) = (pod.unwrap_or_default(), self.clone());
        let parameters = LogParams { container: self.container.clone(), timestamps: true, ..parameters };
        let what = format!("read the log of pod {pod}");
        let reader = pods.log_stream(pod, &parameters).await.map_err(|error| match &error {
            // Pods and their containers come and go with attempts.
            kube::Error::Api(answer) if matches!(answer.code, 400 | 404) => {
                Error::Outage(format!("cannot {what}: {}", answer.message))
            }
            error => cluster.explain(&what, error),
        })?;
        let lines = stream::try_unfold(Box::pin(reader), |mut reader| async move {
            let mut bytes = Vec::new();
            let count = reader.read_until(b'\n', &mut bytes).await?;
            Ok::<_, std::io::Error>((count > 0).then_some((bytes, reader)))
        });
        let lines = lines.map(move |bytes| {
            let bytes = bytes.map_err(|error| Error::Outage(format!("cannot {what} to its end: {error}")))?;
            let line = String::from_utf8_lossy(&bytes);
            let line = line.trim_end_matches(['\r', '\n']);
            // The kubelet reports its own errors in the body, with no time.
            let stamped = line.split_once(' ').and_then(|(time, text)| Some((time.parse().ok()?, text)));
            let (time, text) = stamped.ok_or_else(|| Error::Outage(format!("cannot {what}: {line}")))?;
            Ok(Line { time, log: log.clone(), text: text.into() })
        });
        Ok(lines.boxed())
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Log { attempt, worker, container, .. } = &self.log;
        let container = container.as_ref().filter(|name| *name != MAIN).map(|name| format!(" {name}"));
        write!(f, "[attempt {attempt} worker {worker}{}] {}", container.unwrap_or_default(), self.text)
    }
}

/// How far a log has been read, so that it can be opened again and no line is taken twice.
#[derive(Clone, Default)]
pub struct Cursor {
    last: Option<Timestamp>,
    /// How many of the lines taken have the time `last`.
    at_last: usize,
    /// From when the log was last opened.
    since: Option<Timestamp>,
    /// How many lines of that time it has yet to repeat.
    repeats: usize,
}

impl Cursor {
    /// The time from which to open the log again.
    pub fn rewind(&mut self) -> Option<Timestamp> {
        (self.since, self.repeats) = (self.last, self.at_last);
        self.since
    }

    /// Whether the next line, which has this time, is new.
    pub fn advance(&mut self, time: Timestamp) -> bool {
        // The server rounds `since` down to whole seconds, and lines may share a time.
        if Some(time) == self.since && self.repeats > 0 {
            self.repeats -= 1;
            return false;
        }
        if Some(time) < self.since {
            return false;
        }
        if Some(time) > self.last {
            (self.last, self.at_last) = (Some(time), 0);
        }
        self.at_last += usize::from(Some(time) == self.last);
        true
    }
}
