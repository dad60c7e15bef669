//! One job, as its page shows it. Each field is picked, so that nothing else of the spec or of `status.internal`
//! reaches the browser.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Serialize;
use streamjob_api::{Pipeline, Records, Timestamp};
use streamjob_control::recovery::Revision;

use super::{
    graph::{self, Node},
    summary::{Checkpoint, Row, Summary},
};
use crate::cli::kubectl::Job;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    #[serde(flatten)]
    row: Row,
    workload: &'static str,
    attempt: u32,
    suspended: bool,
    parallelism: u64,
    has_checkpointing: bool,
    has_pending_restore: bool,
    strategy: Option<String>,
    next_restart_time: Option<Timestamp>,
    load: Option<String>,
    records: Option<Records>,
    conditions: Vec<Condition>,
    graph: Vec<Node>,
    checkpoints: Vec<Checkpoint>,
}

impl Detail {
    pub fn of(job: &Job) -> Self {
        let (summary, status) = (Summary::of(job), &job.status);
        let load = status.load.as_ref().filter(|_| !summary.is_stale());
        let Summary { row, checkpoints, .. } = summary.current().into_owned();
        // The rates are those of what runs, which an edit that is refused or pending has not replaced.
        let pipeline = match Revision::applied(status) {
            Some(revision) => revision.spec.pipeline,
            None => serde_json::from_value::<Pipeline>(job.spec["pipeline"].clone()).ok(),
        };
        Self {
            row,
            workload: ["program", "flink"].into_iter().find(|kind| job.spec[kind].is_object()).unwrap_or("pipeline"),
            attempt: status.attempt,
            suspended: job.is_suspended(),
            parallelism: job.parallelism(),
            has_checkpointing: job.need_checkpointing().is_ok(),
            has_pending_restore: job.has_pending_restore(),
            strategy: status.restart_strategy.map(|strategy| strategy.to_string()),
            next_restart_time: status.next_restart_time,
            load: load.map(|load| load.summary.clone()),
            records: status.records,
            conditions: status.conditions.clone(),
            graph: pipeline.map(|pipeline| graph::nodes(&pipeline, load)).unwrap_or_default(),
            checkpoints,
        }
    }
}
