//! The logs of a job's pods: their ends, and the bad records anywhere in them.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use futures::{TryStreamExt, future::join_all};
use kube::api::LogParams;
use parking_lot::Mutex;
use streamjob_api::Timestamp;
use streamjob_control::operator::MAIN;
use tokio::time::{Instant, timeout};

use crate::cli::{
    error::Error,
    kubectl::{Cluster, Cursor, Job, Line, Log, Worker},
    ui::{
        backend::{LogLine, MAX_LOG_LINES},
        bad_records::{self, MAX_RECORDS},
        error::ApiError,
        history::push,
    },
};

/// A node that does not answer must not hide the other workers.
const READ_TIMEOUT: Duration = Duration::from_secs(6);
const MAX_LINE_BYTES: usize = 8 << 10;
/// What was found in a job's logs is kept this long after the page last asked for it.
const KEEP: Duration = Duration::from_secs(600);

/// A log that cannot be read leaves a line that says so, unless none can.
pub async fn tail(cluster: &Cluster, job: &Job, index: Option<u32>) -> Result<Vec<LogLine>, ApiError> {
    let mut workers = Worker::list(cluster, job).await?;
    workers.retain(|worker| index.is_none_or(|index| index == worker.index));
    let logs = logs_of(&workers);
    let results = join_all(logs.iter().map(|(log, attempt)| tail_of(cluster, log, *attempt))).await;
    let (has_any, mut lines) = (results.iter().any(Result::is_ok), Vec::new());
    for ((log, attempt), result) in logs.iter().zip(results) {
        match result {
            Ok(read) => lines.extend(read),
            Err(error) if has_any => lines.push(LogLine { attempt: Some(*attempt), ..note(log, error.to_string()) }),
            Err(error) => return Err(error.into()),
        }
    }
    lines.sort_by_key(|line| line.time.unwrap_or(Timestamp::MAX));
    Ok(lines)
}

async fn tail_of(cluster: &Cluster, log: &Log, attempt: u32) -> Result<Vec<LogLine>, Error> {
    let parameters = LogParams { tail_lines: Some(MAX_LOG_LINES as i64), ..LogParams::default() };
    let read = async { log.open(cluster, attempt, parameters).await?.map_ok(shown).try_collect().await };
    timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| Err(too_slow(log)))
}

/// Each log, with the attempt that its pod serves now.
fn logs_of(workers: &[Worker]) -> Vec<(Log, u32)> {
    workers.iter().flat_map(|worker| Log::all_of(worker).map(|(log, _)| (log, worker.attempt))).collect()
}

fn note(log: &Log, text: String) -> LogLine {
    LogLine { time: None, attempt: None, worker: Some(log.worker), text }
}

fn too_slow(log: &Log) -> Error {
    let pod = log.pod.as_deref().unwrap_or_default();
    Error::Outage(format!("cannot read the log of pod {pod} within {READ_TIMEOUT:?}. Check its node"))
}

fn shown(Line { time, log, mut text }: Line) -> LogLine {
    if text.len() > MAX_LINE_BYTES {
        text = format!("{}...", &text[..text.floor_char_boundary(MAX_LINE_BYTES)]);
    }
    if let Some(container) = log.container.filter(|name| name != MAIN) {
        text = format!("[{container}] {text}");
    }
    LogLine { time: Some(time), attempt: Some(log.attempt), worker: Some(log.worker), text }
}

/// Reads each log from its start once, and after that only what is new.
#[derive(Default)]
pub struct BadRecordSearch(Mutex<HashMap<(String, Log), Found>>);

#[derive(Clone)]
struct Found {
    cursor: Cursor,
    lines: VecDeque<LogLine>,
    asked_at: Instant,
}

impl BadRecordSearch {
    pub async fn lines(&self, cluster: &Cluster, job: &Job) -> Result<Vec<LogLine>, ApiError> {
        self.0.lock().retain(|_, found| found.asked_at.elapsed() < KEEP);
        let mut logs = logs_of(&Worker::list(cluster, job).await?);
        logs.retain(|(log, _)| log.container.as_deref() == Some(MAIN));
        let results = join_all(logs.iter().map(|(log, _)| self.search(cluster, job, log))).await;
        let (has_any, mut lines) = (results.iter().any(Result::is_ok), Vec::new());
        for ((log, _), result) in logs.iter().zip(results) {
            match result {
                Ok(found) => lines.extend(found),
                Err(error @ Error::Outage(_)) if has_any => lines.push(note(log, error.to_string())),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(lines)
    }

    /// A long log may take several calls, each of which goes on from where the last one stopped.
    async fn search(&self, cluster: &Cluster, job: &Job, log: &Log) -> Result<VecDeque<LogLine>, Error> {
        let key = (job.uid.clone(), log.clone());
        let known = self.0.lock().get(&key).map(|found| (found.cursor.clone(), found.lines.clone()));
        let (mut cursor, mut lines) = known.unwrap_or_default();
        let mut has_answered = false;
        let read = async {
            let parameters = LogParams { since_time: cursor.rewind(), ..LogParams::default() };
            // A record is shown without its attempt, so the log need not be searched for that.
            let mut stream = log.open(cluster, log.attempt, parameters).await?;
            while let Some(line) = stream.try_next().await? {
                has_answered = true;
                if cursor.advance(line.time) && bad_records::parse(&line.text).is_some() {
                    push(&mut lines, shown(line), MAX_RECORDS);
                }
            }
            Ok(())
        };
        let result = timeout(READ_TIMEOUT, read).await;
        self.0.lock().insert(key, Found { cursor, lines: lines.clone(), asked_at: Instant::now() });
        match result {
            Ok(result) => result?,
            Err(_) if has_answered => lines.push_back(note(log, "the log is long, and is still being searched".into())),
            Err(_) => return Err(too_slow(log)),
        }
        Ok(lines)
    }
}
