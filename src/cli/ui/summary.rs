//! What is kept of each job: its row in the list, and the figures that its history samples.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Serialize;
use streamjob_api::{CheckpointSummary, OperatorKind, Phase, Timestamp};

use crate::cli::kubectl::{Job, retained};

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

#[derive(Default, Serialize)]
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

#[derive(Default)]
pub struct Summary {
    pub uid: String,
    pub row: Row,
    pub written_per_second: Option<f64>,
    /// The retained ones, oldest first.
    pub checkpoints: Vec<Checkpoint>,
}

impl Summary {
    pub fn of(job: &Job) -> Self {
        let (status, health) = (&job.status, health(job));
        // Below its first line, a message has the end of a log.
        let mut message = job.message().lines().next().unwrap_or_default().to_owned();
        if let Some(warning) = warning(job).filter(|_| health == Health::Warning) {
            message = format!("{message}, but {}", warning.message);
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
        Self { uid: job.uid.clone(), row, written_per_second: rate(job, OperatorKind::Sink), checkpoints }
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

fn warning(job: &Job) -> Option<&Condition> {
    let status = &job.status;
    let failing =
        status.condition("CheckpointHealthy").filter(|it| it.status == "False" && it.reason != "CheckpointingOff");
    let memory = status.condition("MemoryPressure").filter(|it| it.status == "True");
    failing.or(memory).or_else(|| status.notices().next())
}

/// The rows a second that all sources read, or that all sinks write.
fn rate(job: &Job, kind: OperatorKind) -> Option<f64> {
    let operators = job.status.load.iter().flat_map(|load| &load.operators).filter(|it| it.kind == kind);
    let rates = operators.map(|it| if kind == OperatorKind::Source { it.rows_out } else { it.rows_in });
    rates.reduce(|sum, rate| sum + rate)
}
