//! What a job tells whoever is on call.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AutoscalingStatus, Duration, Load, NoticeKind, Reason, StrategyInForce, Timestamp};

/// The state of the job, as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// Pending, Running, Restarting, Suspended, Completed or Failed.
    pub phase: Phase,
    /// The number of the current set of workers, from 1. It only grows.
    pub attempt: u32,
    /// The failures that the strategy answered with a restart.
    pub restarts: u32,
    /// The workers of the current attempt that are running.
    pub workers: u32,
    /// Selects the job's worker pods, for autoscalers.
    pub selector: Option<String>,
    /// The strategy in force, with its defaults filled in and its `source`: Spec, OperatorDefault
    /// or CheckpointingDefault.
    #[schemars(schema_with = "super::any_object")]
    pub restart_strategy: Option<StrategyInForce>,
    /// When the next attempt starts, while a delay is waited out.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub next_restart_time: Option<Timestamp>,
    /// The checkpoint that this attempt started from. Absent if it started empty.
    pub restored_from: Option<RestoredFrom>,
    /// The newest committed checkpoint.
    pub last_checkpoint: Option<CheckpointSummary>,
    /// The newest ten checkpoints that are retained, oldest first.
    pub checkpoints: Vec<CheckpointSummary>,
    /// The first failure and the latest nine.
    pub failures: Vec<FailureRecord>,
    /// Counts that are checkpointed and restored with the state.
    pub records: Option<Records>,
    /// The records that wait in the sources, where they can tell. Absent while the job is failed or suspended.
    pub lag: Option<u64>,
    /// Whether a running pipeline keeps up with its input, and what limits it.
    pub load: Option<Load>,
    /// What the autoscaler has chosen, and why.
    pub autoscaling: Option<AutoscalingStatus>,
    /// The WAL that PostgreSQL keeps for the job's replication slot, or for the one that is furthest behind. Absent
    /// while the job is not running, though the WAL then grows.
    pub retained_wal_bytes: Option<u64>,
    /// The generation of the spec that this status answers.
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling, Stalled, Complete, Failed and CheckpointHealthy; and once they have been true,
    /// MemoryPressure, DataGivenUp, FilesLeftOut, MostRowsLate, WatermarkHeld, SourceHeld, RowsMayBeMissed,
    /// OffsetsNotCommitted and NoEffect.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The controller's own memory. It may change in any release.
    #[schemars(schema_with = "super::any_object")]
    pub internal: Option<serde_json::Value>,
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// The conditions that come from notices, and are true.
    pub fn notices(&self) -> impl Iterator<Item = &Condition> {
        let conditions = NoticeKind::CONDITIONS.into_iter().filter_map(|kind| self.condition(&kind.to_string()));
        conditions.filter(|condition| condition.status == "True")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Restarting,
    Suspended,
    Completed,
    Failed,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The checkpoint that an attempt started from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RestoredFrom {
    /// Its number.
    pub id: u64,
    /// When it was committed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
}

/// A committed checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckpointSummary {
    /// Its number.
    pub id: u64,
    /// When it was committed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// The size of the state that it holds.
    pub bytes: u64,
    /// How long it took.
    #[schemars(with = "String")]
    pub duration: Duration,
}

/// What ended an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureRecord {
    /// The attempt that it ended.
    pub attempt: u32,
    /// When it was first noticed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// The worker that failed first.
    pub worker: Option<u32>,
    /// The kind of cause.
    pub reason: Reason,
    /// The cause, followed by the tail of the worker's log where there is one.
    pub message: String,
    /// The worker's exit code; 128 plus the signal's number if a signal ended it.
    pub exit_code: Option<i32>,
}

/// Counts of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Records {
    /// Read from sources.
    pub read: u64,
    /// Written to sinks.
    pub written: u64,
    /// Skipped under `onError`, at any stage.
    pub skipped: u64,
    /// Skipped because a source could not decode them.
    pub skipped_reading: u64,
    /// Skipped because a step failed on them.
    pub skipped_processing: u64,
    /// Skipped because a sink rejected them.
    pub skipped_writing: u64,
    /// Tries that were repeated under `onError`.
    pub retries: u64,
    /// Left out of a window that had closed.
    pub late: u64,
    /// Kafka messages without a value.
    pub tombstones: u64,
}

impl fmt::Display for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records read, {} written, {} skipped", self.read, self.written, self.skipped)?;
        if self.late > 0 { write!(f, ", {} late", self.late) } else { Ok(()) }
    }
}

impl std::iter::Sum for Records {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            read: a.read + b.read,
            written: a.written + b.written,
            skipped: a.skipped + b.skipped,
            skipped_reading: a.skipped_reading + b.skipped_reading,
            skipped_processing: a.skipped_processing + b.skipped_processing,
            skipped_writing: a.skipped_writing + b.skipped_writing,
            retries: a.retries + b.retries,
            late: a.late + b.late,
            tombstones: a.tombstones + b.tombstones,
        })
    }
}
