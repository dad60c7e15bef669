//! The only place that chooses by the kind of workload.

use std::sync::Arc;

use streamjob_api::{
    Duration, Failure, Reason, Spec,
    protocol::{Report, SavepointTask},
};
use streamjob_checkpoint::{Error, SavepointCopy};

use super::{
    coordinated::{self, Coordinated},
    flink::{self, FlinkJob},
    program::{self, Programs},
    runner::Runner,
};
use crate::{attempt::Attempt, coordinator::Capabilities, workload::Launcher};

/// What runs the attempt's workload. `pipelines` is absent in a build without them.
pub(crate) fn runner(attempt: &Attempt, pipelines: Option<Arc<dyn Launcher>>) -> Result<Box<dyn Runner>, Failure> {
    let spec = &attempt.order.spec;
    let launcher: Arc<dyn Launcher> = match (&spec.flink, &spec.program) {
        (Some(flink), _) => return Ok(Box::new(FlinkJob(flink.clone()))),
        (None, Some(_)) => Arc::new(Programs(attempt.state.clone())),
        (None, None) => pipelines.ok_or_else(|| {
            Failure::new(Reason::InvalidSpec, "this build of streamjob runs no pipelines. Use the full image.")
        })?,
    };
    Ok(Box::new(Coordinated { launcher, capabilities: capabilities(spec) }))
}

/// What the checkpoint protocol must know about the workload of `spec`.
pub fn capabilities(spec: &Spec) -> Capabilities {
    let none =
        Capabilities { exchanges_records: false, stages_output: false, stop_time: Duration::ZERO, warning: |_| None };
    match (&spec.pipeline, &spec.program) {
        (Some(_), _) => Capabilities { exchanges_records: true, stages_output: true, ..none },
        (None, Some(_)) => Capabilities { stop_time: program::STOP_TIME, warning: program::without_state, ..none },
        (None, None) => none,
    }
}

/// Takes a savepoint, in several tries if need be.
pub(crate) enum Saver<'a> {
    Flink(&'a SavepointTask),
    Coordinated(Box<SavepointCopy>),
}

impl<'a> Saver<'a> {
    pub fn new(task: &'a SavepointTask) -> Result<Self, Failure> {
        Ok(if task.flink { Self::Flink(task) } else { Self::Coordinated(Box::new(coordinated::savepoint_copy(task)?)) })
    }

    /// One try.
    pub async fn save(&mut self) -> Result<Report, Error> {
        match self {
            Self::Flink(task) => flink::save(task).await,
            Self::Coordinated(copy) => coordinated::save(copy).await,
        }
    }

    /// How many files the next try need not handle again.
    pub fn files_done(&self) -> usize {
        match self {
            Self::Flink(_) => 0,
            Self::Coordinated(copy) => copy.files_done(),
        }
    }
}
