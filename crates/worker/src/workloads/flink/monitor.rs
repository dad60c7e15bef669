//! Polls the job through Flink's REST API, and turns what it sees into the report.

use std::time::Duration;

use streamjob_api::{
    Failure, Hold, Reason,
    protocol::{Ending, REPORTED_CHECKPOINTS, Report, Stage, StartOrder},
};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::rest::{Checkpoints, Exception, Job, Rest, root_cause};
use crate::{crashed, state::WorkerState};

const POLL: Duration = Duration::from_millis(500);
/// How long the JobManager may fail to answer. It is far longer than a pause for garbage collection.
const SILENCE: Duration = Duration::from_secs(90);
/// A start that takes longer than this says what it waits for.
const SLOW_START: Duration = Duration::from_secs(90);

/// Wraps a failure that the strategy answers with no restart.
const GAVE_UP: &str = "org.apache.flink.runtime.JobException";
/// How Flink says that a snapshot does not fit the job.
const STATE_MISMATCH: [&str; 2] = ["Cannot map checkpoint/savepoint state", "Max parallelism mismatch"];
/// How Flink says that no enabled plugin can serve an S3 path, and the way out. No restart would help.
const UNSERVED: [(&str, &str); 2] = [
    (
        "s3 file system implementation does not support recoverable writers",
        "a FileSink cannot write through Flink's Presto plugin, which serves s3://. Write to s3a://, which \
         flink-s3-fs-hadoop serves, or enable that plugin alone with ENABLE_BUILT_IN_PLUGINS in spec.podTemplate.",
    ),
    (
        "Could not find a file system implementation for scheme 's3",
        "the job has an S3 path whose scheme no enabled plugin serves. Enable flink-s3-fs-hadoop, for s3:// and \
         s3a://, or flink-s3-fs-presto, for s3p://, with ENABLE_BUILT_IN_PLUGINS in spec.podTemplate.",
    ),
];

/// Returns how the job ended.
pub async fn until_ended(state: &WorkerState, rest: &Rest, order: &StartOrder) -> Ending {
    let (checkpointing, restores) =
        (order.spec.checkpointing.is_some(), order.spec.restore.is_some() && !order.restore_spent);
    let (began, mut heard, mut monitor) = (Instant::now(), None, JobMonitor { restores, ..JobMonitor::default() });
    loop {
        let poll = async {
            // The job first: the other answers are then at least as new, whatever Flink has cached.
            let (job, exceptions) = (rest.job().await?, rest.exceptions().await?);
            // Asked too early, Flink logs a stack trace each time.
            let has_checkpoints = checkpointing && job.state != "INITIALIZING";
            let checkpoints = if has_checkpoints { rest.checkpoints().await.ok() } else { None };
            reqwest::Result::Ok((job, exceptions, checkpoints))
        };
        let mut slow = "the job's tasks wait for TaskManagers, or restore state; see the TaskManagers' logs";
        match poll.await {
            Ok((job, exceptions, checkpoints)) => {
                heard = Some(Instant::now());
                let mut ending = None;
                state.update(|report| ending = monitor.observe(report, &job, exceptions));
                checkpoints.inspect(|checkpoints| report_checkpoints(state, checkpoints));
                if let Some(ending) = ending {
                    state.hold("flink", None);
                    return ending;
                }
            }
            // While a job is set up, which may take long, Flink answers with an error.
            Err(error) if error.is_status() && state.report.borrow().stage != Stage::Running => {
                heard = Some(Instant::now());
                slow = "the job has not been submitted yet; see the JobManager's log";
            }
            Err(error) if heard.is_some_and(|heard| heard.elapsed() > SILENCE) => {
                let message = format!("the JobManager has not answered for {}s: {error}", SILENCE.as_secs());
                return Ending::Failed(Failure::new(Reason::Unresponsive, message));
            }
            Err(_) => slow = "the JobManager has not started yet; see its log",
        }
        let is_slow = state.report.borrow().stage != Stage::Running && began.elapsed() > SLOW_START;
        state.hold("flink", monitor.restarting.clone().or(is_slow.then(|| Hold::new("FlinkStarting", slow))));
        sleep(POLL).await;
    }
}

#[derive(Default)]
pub struct JobMonitor {
    /// Flink lists only its latest failures, so they are counted as they appear.
    counted: Vec<Exception>,
    pub restarting: Option<Hold>,
    /// The run starts from what `spec.restore` names.
    restores: bool,
}

impl JobMonitor {
    pub fn observe(&mut self, report: &mut Report, job: &Job, mut exceptions: Vec<Exception>) -> Option<Ending> {
        for (words, problem) in UNSERVED {
            if let Some(exception) = exceptions.iter().find(|it| it.stacktrace.contains(words)) {
                let message = format!("{problem} Flink says: {}", root_cause(&exception.stacktrace));
                return Some(Ending::Failed(Failure::new(Reason::InvalidSpec, message)));
            }
        }
        let last = (job.state == "FAILED" && !exceptions.is_empty()).then(|| exceptions.remove(0));
        if !matches!(&*job.state, "INITIALIZING" | "FAILING") {
            exceptions.retain(|exception| exception.exception_name != GAVE_UP);
            let new = exceptions.iter().filter(|exception| !self.counted.contains(exception)).count();
            if let Some(newest) = exceptions.first().filter(|_| new > 0) {
                let cause = root_cause(&newest.stacktrace);
                warn!("Flink restarts the job's tasks after {cause}");
                let message = format!("Flink is restarting the job's tasks after {cause}");
                self.restarting = Some(Hold::new(Hold::FLINK_RESTARTING, message));
                report.inner_restarts += new as u32;
                report.inner_failure = Some(cause);
            } else if job.is_at_work() {
                self.restarting = None;
            }
            self.counted = exceptions;
        }
        // Only a running worker's restarts are counted, and tasks may fail before they ever work.
        if job.is_at_work() || report.inner_restarts > 0 {
            report.stage = Stage::Running;
        }
        match &*job.state {
            "FINISHED" => Some(Ending::Completed),
            "CANCELED" => Some(Ending::Failed(crashed("the job was cancelled through Flink's REST API"))),
            "FAILED" => Some(
                last.map_or(Ending::Failed(crashed("the job failed; see its log")), |it| failed(it, self.restores)),
            ),
            _ => None,
        }
    }
}

fn failed(exception: Exception, restores: bool) -> Ending {
    let cause = root_cause(&exception.stacktrace);
    if exception.exception_name == GAVE_UP {
        Ending::GaveUp { message: cause }
    } else if STATE_MISMATCH.iter().any(|words| exception.stacktrace.contains(words)) {
        let restore = match restores {
            true => "give spec.restore a new token and allowDataLoss: true",
            false => "set spec.restore to {token: <new text>, from: Checkpoint, allowDataLoss: true}",
        };
        let message =
            format!("{cause}. Go back to the last spec or, to drop the state of operators that are gone, {restore}.");
        Ending::Failed(Failure::new(Reason::IncompatibleState, message))
    } else {
        // Flink's strategy covers tasks only, so ours answers a failure in `main` or in the restore.
        Ending::Failed(crashed(format!("the job could not start: {cause}")))
    }
}

fn report_checkpoints(state: &WorkerState, Checkpoints { latest, history }: &Checkpoints) {
    let completed = latest.completed.as_ref().map(|checkpoint| checkpoint.summary());
    state.update(|report| {
        report.last_checkpoint = completed.or(report.last_checkpoint);
        let retained = history.iter().filter(|checkpoint| checkpoint.is_retained()).take(REPORTED_CHECKPOINTS);
        report.checkpoints.insert(retained.map(|checkpoint| checkpoint.summary()).collect()).reverse();
    });
    let failed = latest.failed.as_ref().filter(|failed| completed.is_none_or(|completed| completed.id < failed.id));
    let warning = failed.map(|failed| {
        let why = root_cause(failed.failure_message.as_deref().unwrap_or("see the JobManager's log"));
        Hold::new("CheckpointFailed", format!("checkpoint {} failed: {why}", failed.id))
    });
    state.warn("flink", warning);
}
