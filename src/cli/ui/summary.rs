//! What is kept of each job: its row in the list, and the figures that its history samples.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use streamjob_api::{CheckpointSummary, Checkpointing, Duration, OperatorKind, Phase, Timestamp};

use crate::cli::kubectl::{Job, retained};

/// Beyond two checkpoint intervals. It allows for slow checkpoints, and for how seldom a crowd's statuses are written.
const STALE_AFTER: Duration = Duration::from_secs(180);

/// A job whose oldest record has waited this long is not healthy.
const BEHIND_SECONDS: u64 = 60;

/// From worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Health {
    Failed,
    Stalled,
    #[default]
    Reconciling,
    Warning,
    Healthy,
    Suspended,
    Completed,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub name: String,
    pub health: Health,
    phase: String,
    message: String,
    workers: u32,
    restarts: u32,
    pub rows_per_second: Option<f64>,
    pub lag: Option<u64>,
    last_checkpoint_time: Option<Timestamp>,
    created: Option<Timestamp>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Checkpoint {
    id: u64,
    pub time: Timestamp,
    bytes: u64,
    millis: u64,
}

impl From<CheckpointSummary> for Checkpoint {
    fn from(CheckpointSummary { id, time, bytes, duration }: CheckpointSummary) -> Self {
        Self { id, time, bytes, millis: duration.millis() }
    }
}

#[derive(Clone, Default)]
pub struct Summary {
    pub uid: String,
    pub row: Row,
    pub written_per_second: Option<f64>,
    /// The retained ones, oldest first.
    pub checkpoints: Vec<Checkpoint>,
    /// If the status has not changed by then, nobody is writing it.
    stale_at: Option<Timestamp>,
}

impl Summary {
    pub fn of(job: &Job) -> Self {
        let (status, health) = (&job.status, health(job));
        // Below its first line, a message has the end of a log.
        let mut message = job.message().lines().next().unwrap_or_default().to_owned();
        if let Some(warning) = warning(job).filter(|_| health == Health::Warning) {
            message = format!("{message}, but {warning}");
        }
        let row = Row {
            namespace: job.namespace.clone(),
            name: job.name.clone(),
            health,
            phase: status.phase.to_string(),
            message,
            workers: status.workers,
            restarts: status.restarts,
            rows_per_second: rate(job, OperatorKind::Source),
            lag: status.lag,
            last_checkpoint_time: status.last_checkpoint.map(|checkpoint| checkpoint.time),
            created: job.created,
        };
        let checkpoints = retained(status).into_iter().map(Checkpoint::from).collect();
        let (written_per_second, stale_at) = (rate(job, OperatorKind::Sink), stale_at(job));
        Self { uid: job.uid.clone(), row, written_per_second, checkpoints, stale_at }
    }

    pub fn is_stale(&self) -> bool {
        self.stale_at.is_some_and(|time| time < Timestamp::now())
    }

    /// Jobs run on while the operator is down, but their last figures must not pass for the present ones.
    pub fn current(&self) -> Cow<'_, Self> {
        if !self.is_stale() {
            return Cow::Borrowed(self);
        }
        let message =
            "its status names no recent checkpoint and may be out of date. Check that the operator runs".into();
        let health = self.row.health.min(Health::Warning);
        let row = Row { health, message, rows_per_second: None, lag: None, ..self.row.clone() };
        Cow::Owned(Self { row, written_per_second: None, ..self.clone() })
    }

    /// A job whose status this release does not understand.
    pub(super) fn unreadable(namespace: String, name: String, message: String) -> Self {
        let row = Row { namespace, name, health: Health::Warning, phase: "Unknown".into(), message, ..Row::default() };
        Self { row, ..Self::default() }
    }
}

fn health(job: &Job) -> Health {
    match job.status.phase {
        Phase::Failed => Health::Failed,
        _ if job.holds("Stalled") => Health::Stalled,
        _ if !job.is_observed() || !job.holds("Ready") => Health::Reconciling,
        Phase::Suspended => Health::Suspended,
        Phase::Completed => Health::Completed,
        _ if warning(job).is_some() => Health::Warning,
        _ => Health::Healthy,
    }
}

/// A running pipeline keeps committing checkpoints, or else its status says why it does not.
fn stale_at(job: &Job) -> Option<Timestamp> {
    let status = Some(&job.status).filter(|status| status.load.is_some() && job.holds("CheckpointHealthy"))?;
    let interval = Checkpointing::deserialize(&job.spec["checkpointing"]).ok()?.interval();
    let since = status.last_checkpoint?.time.max(status.condition("Ready")?.last_transition_time.0);
    since.checked_add(interval.std().saturating_mul(2).saturating_add(STALE_AFTER.std())).ok()
}

fn warning(job: &Job) -> Option<String> {
    let status = &job.status;
    let failing =
        status.condition("CheckpointHealthy").filter(|it| it.status == "False" && it.reason != "CheckpointingOff");
    let memory = status.condition("MemoryPressure").filter(|it| it.status == "True");
    let behind = status.load.as_ref().filter(|load| load.lag_seconds >= Some(BEHIND_SECONDS));
    let condition = failing.or(memory).or_else(|| status.notices().next());
    condition.map(|it| it.message.clone()).or_else(|| behind.map(|load| format!("it is {}", load.summary)))
}

/// The rows a second that all sources read, or that all sinks write.
fn rate(job: &Job, kind: OperatorKind) -> Option<f64> {
    let operators = job.status.load.iter().flat_map(|load| &load.operators).filter(|it| it.kind == kind);
    let rates = operators.map(|it| if kind == OperatorKind::Source { it.rows_out } else { it.rows_in });
    rates.reduce(|sum, rate| sum + rate)
}
