//! `checkpoints`: the retained ones, from the job's status, so that no access to the bucket is needed.

use streamjob_api::{CheckpointSummary, Phase, Status, Timestamp};
use streamjob_checkpoint::store;
use streamjob_control::recovery::{Capabilities, Revision};

use super::{
    cluster::word,
    job::{Job, Target},
};
use crate::cli::{
    error::Error,
    output::{moment, print, print_stderr, size, span, table},
};

pub async fn checkpoints(target: Target) -> Result<(), Error> {
    let (_, job) = target.open().await?;
    let checkpoints = retained(&job.status);
    if checkpoints.is_empty() {
        job.need_checkpointing()?;
        print_stderr(&format!("{} lists no checkpoint: {}", job.name, job.message()));
    }
    print(&target.output.choose(&checkpoints, &listing(&job, Timestamp::now())))
}

/// Oldest first.
pub fn retained(status: &Status) -> Vec<CheckpointSummary> {
    let deletes = |applied: Revision| Capabilities::of(&applied.spec).deletes_checkpoints_on_completion;
    let is_deleted = status.phase == Phase::Completed && Revision::applied(status).is_some_and(deletes);
    let last = status.last_checkpoint.filter(|_| !is_deleted);
    let mut all: Vec<_> = status.checkpoints.iter().copied().chain(last).collect();
    all.sort_by_key(|checkpoint| checkpoint.id);
    all.dedup_by_key(|checkpoint| checkpoint.id);
    all
}

pub fn listing(job: &Job, now: Timestamp) -> String {
    let header = ["ID", "TIME", "AGO", "SIZE", "TOOK"].map(String::from);
    let rows = retained(&job.status)
        .into_iter()
        .map(|it| [it.id.to_string(), moment(it.time), span(it.time, now), size(it.bytes), it.duration.to_string()]);
    table([header].into_iter().chain(rows)) + &how_to_verify(job).unwrap_or_default()
}

fn how_to_verify(job: &Job) -> Option<String> {
    let spec = Some(Revision::applied(&job.status)?.spec).filter(|spec| spec.flink.is_none())?;
    let storage = store::below(spec.storage()?, &format!("{}/{}", job.namespace, job.name));
    let options = [("endpoint", storage.endpoint), ("region", storage.region)];
    let options: String =
        options.into_iter().filter_map(|(name, it)| Some(format!(" --{name} {}", word(&it?)))).collect();
    Some(format!("\nTo verify them: streamjob inspect {}{options}\n", word(&storage.url)))
}
