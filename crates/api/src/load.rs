//! How hard a pipeline's sources, steps and sinks work, and whether the job keeps up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one worker has measured over the last few seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkerLoad {
    /// How many seconds the measurements cover.
    pub seconds: f64,
    /// The share of the time, from 0 to 1, that work which more workers would share has kept this worker busy. Time
    /// spent waiting for a sink's destination is not in it.
    pub busy: f64,
    /// The sources, then the steps in the order of the plan, then the sinks.
    pub operators: Vec<OperatorLoad>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum OperatorKind {
    #[default]
    Source,
    Step,
    Sink,
}

impl OperatorKind {
    /// As in sentences and in the labels of metrics.
    pub fn word(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Step => "step",
            Self::Sink => "sink",
        }
    }
}

/// One source, step or sink on one worker. Rates are per second, and shares of time are from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct OperatorLoad {
    pub kind: OperatorKind,
    pub name: String,
    pub rows_in: f64,
    pub rows_out: f64,
    /// The rows that it gets because this worker owns their keys. A hot key makes them differ between workers.
    pub keyed_rows: f64,
    pub busy: f64,
    /// A source or a step waits for what comes after it, and a sink for its destination.
    pub blocked: f64,
    /// The records that wait in this worker's partitions of a source that can tell.
    pub lag: Option<u64>,
    /// How long the oldest of them has waited.
    pub lag_seconds: Option<f64>,
    /// How fast records are added to those partitions.
    pub arrivals: Option<f64>,
    /// How fast the lag grows. It is negative while the worker catches up.
    pub lag_growth: Option<f64>,
    /// How many partitions of a source this worker reads, if their number limits the workers that can read it.
    pub partitions: Option<u32>,
    /// How far this worker is with its part of a source that ends, if the source can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extent: Option<Extent>,
}

/// How much of a bounded input has been read, by this attempt and earlier ones. The unit is the source's own: bytes for
/// files, and otherwise records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    pub done: u64,
    pub total: u64,
}

impl std::iter::Sum for Extent {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            done: a.done.saturating_add(b.done),
            total: a.total.saturating_add(b.total),
        })
    }
}

/// Whether the job keeps up with its input, and what limits it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Load {
    /// One sentence, which names the bottleneck if there is one.
    pub summary: String,
    /// How long the oldest record that waits in a source has waited, where the sources can tell.
    pub lag_seconds: Option<u64>,
    /// How much of its time the busiest worker spends on work that more workers would share.
    pub busy_percent: u32,
    /// What limits the job. Absent while it keeps up.
    pub bottleneck: Option<Bottleneck>,
    /// The sources, then the steps, then the sinks.
    pub operators: Vec<OperatorRates>,
}

/// One source, step or sink, over all workers and about the last five seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OperatorRates {
    /// `Source`, `Step` or `Sink`.
    pub kind: OperatorKind,
    /// Its name in the pipeline.
    pub name: String,
    /// The rows that it takes in a second, to two digits.
    pub rows_in: f64,
    /// The rows that it hands on or writes in a second, to two digits.
    pub rows_out: f64,
    /// How much of the time it works, on the worker where that is most.
    pub busy_percent: u32,
    /// How much of the time it waits for what comes after it, on the worker where that is most.
    pub blocked_percent: u32,
}

/// The source, step or sink that limits a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Bottleneck {
    /// `Source`, `Step` or `Sink`.
    pub kind: OperatorKind,
    /// Its name in the pipeline.
    pub name: String,
    /// `Busy`: it needs more workers or more CPU. `Blocked`: a sink waits for its destination. `Skewed`: one worker
    /// has most of its rows.
    pub cause: BottleneckCause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BottleneckCause {
    #[default]
    Busy,
    Blocked,
    Skewed,
}
