//! The task that reconciles one Savepoint. A short-lived pod does the copying, with the job's own credentials,
//! since the operator opens no bucket.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::core::v1::Pod,
    apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference, Time},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, PostParams},
};
use streamjob_api as api;
use streamjob_api::{
    Hold, Phase, Savepoint, SavepointStatus, Timestamp,
    protocol::{Ending, SavepointTask},
};
use tokio::time::sleep;

use super::{
    context::Context,
    error::tolerate,
    observe::PodView,
    pod::{self, PodBuilder},
    resource::{CachedJob, Name, StoredJob},
};
use crate::recovery::{Process, Revision, SavepointState};

/// The reason of a Savepoint that will never be ready.
const FAILED: &str = "Failed";

enum Progress {
    Waiting(Hold),
    Failed(String),
    Ready(Hold, SavepointStatus),
}

pub fn is_finished(savepoint: &Savepoint) -> bool {
    let finished =
        |status: &SavepointStatus| status.url.is_some() || status.conditions.iter().any(|it| it.reason == FAILED);
    savepoint.status.as_ref().is_some_and(finished)
}

/// Where the Savepoint of this name stands, for a job that restores from it.
pub async fn state(client: &Client, namespace: &str, name: Option<&String>) -> kube::Result<SavepointState> {
    let Some(name) = name else { return Ok(SavepointState::Absent) };
    if name.contains('/') {
        return Ok(SavepointState::Ready(name.clone()));
    }
    Ok(match Api::<Savepoint>::namespaced(client.clone(), namespace).get_opt(name).await? {
        Some(savepoint) if !is_finished(&savepoint) => SavepointState::Pending,
        found => found.and_then(|it| it.status?.url).map_or(SavepointState::Absent, SavepointState::Ready),
    })
}

pub(super) async fn run(context: Arc<Context>, name: Name) {
    // This task is aborted once the Savepoint is finished. Each step is spawned, so that it still deletes the pod
    // after its last status write.
    loop {
        let step = tokio::spawn(step(context.clone(), name.clone()));
        if let Ok(Err(error)) = step.await {
            tracing::warn!(namespace = name.namespace, savepoint = name.name, %error, "trying again");
        }
        sleep(Duration::from_secs(1)).await;
    }
}

async fn step(context: Arc<Context>, name: Name) -> kube::Result<()> {
    let api = Api::<Savepoint>::namespaced(context.kube.clone(), &name.namespace);
    let Some(mut savepoint) = api.get_opt(&name.name).await?.filter(|it| !is_finished(it)) else { return Ok(()) };
    let Some(owner) = savepoint.controller_owner_ref(&()) else { return Ok(()) };
    let owner = OwnerReference { block_owner_deletion: None, ..owner };
    let pods = Api::<Pod>::namespaced(context.kube.clone(), &name.namespace);
    let pod_name = pod::savepoint_pod_name(&owner);
    let progress = match (&savepoint.spec.url, pods.get_opt(&pod_name).await?) {
        (Some(url), _) => {
            let why = Hold::new("Imported", "it is verified when a job restores from it");
            Progress::Ready(why, SavepointStatus { url: Some(url.clone()), ..SavepointStatus::default() })
        }
        (None, Some(pod)) => watch_copy(&pod),
        (None, None) => begin_copy(&context, &savepoint, &owner).await?,
    };
    let (holding, why, mut status) = match progress {
        Progress::Waiting(why) => ("Reconciling", why, SavepointStatus::default()),
        Progress::Failed(message) => {
            ("Stalled", Hold::new(FAILED, format!("{message}. Create another Savepoint.")), SavepointStatus::default())
        }
        Progress::Ready(why, status) => ("Ready", why, status),
    };
    status.observed_generation = savepoint.metadata.generation;
    status.conditions = Vec::from(["Ready", "Reconciling", "Stalled"].map(|kind| Condition {
        type_: kind.into(),
        status: if kind == holding { "True" } else { "False" }.into(),
        reason: why.reason.clone(),
        message: if kind == holding || kind == "Ready" { why.message.clone() } else { String::new() },
        observed_generation: savepoint.metadata.generation,
        last_transition_time: Time(Timestamp::now()),
    }));
    let old = savepoint.status.replace(status).and_then(|old| old.conditions.into_iter().next());
    if old.is_none_or(|old| old.message != why.message) {
        api.replace_status(&name.name, &PostParams::default(), &savepoint).await?;
    }
    if holding == "Ready" {
        tolerate(pods.delete(&pod_name, &DeleteParams::default()).await, &[404])?;
    }
    Ok(())
}

async fn begin_copy(context: &Context, savepoint: &Savepoint, owner: &OwnerReference) -> kube::Result<Progress> {
    let name = Name { name: savepoint.spec.job.clone().unwrap_or_default(), ..Name::of(savepoint) };
    let waiting = |reason, message: String| Ok(Progress::Waiting(Hold::new(reason, message)));
    let Some(StoredJob { job, .. }) =
        context.cache.with(&name, |entry| entry.stored.clone()).and_then(CachedJob::decode)
    else {
        return waiting("JobNotFound", format!("there is no StreamJob {} in this namespace", name.name));
    };
    let Some(revision) = Revision::applied(&job.status) else {
        return waiting("WaitingForCheckpoint", format!("{} has not started", name.name));
    };
    let Some(storage) = revision.spec.storage().cloned() else {
        return Ok(Progress::Failed(format!("{} has no checkpointing", name.name)));
    };
    if job.status.last_checkpoint.is_none() && job.status.phase == Phase::Failed {
        return Ok(Progress::Failed(format!("{} has failed before its first checkpoint", name.name)));
    }
    // The creation time is rounded down to whole seconds.
    let asked = savepoint.creation_timestamp().map_or(Timestamp::MIN, |time| api::Duration::from_secs(1).after(time.0));
    let advancing = job.status.phase == Phase::Running
        && job.status.condition("CheckpointHealthy").is_none_or(|it| it.status != "False");
    if job.status.last_checkpoint.is_none_or(|last| advancing && last.time < asked) {
        return waiting("WaitingForCheckpoint", format!("waiting for the next checkpoint of {}", name.name));
    }
    let unique = format!("{}-{}", owner.name, &owner.uid[..owner.uid.len().min(8)]);
    let task = SavepointTask {
        job: job.id,
        storage,
        name: unique,
        site: pod::site(&revision.spec),
        flink: revision.spec.flink.is_some(),
    };
    let manifest = PodBuilder { config: &context.config, owner, revision: &revision }.savepoint(&task);
    match pod::create(&context.kube, &name.namespace, &manifest).await {
        Ok(()) => Ok(copying()),
        Err(error) => pod::refusal(&error).map(Progress::Waiting).ok_or(error),
    }
}

fn watch_copy(pod: &Pod) -> Progress {
    let (process, report) = PodView(pod).process(true);
    let report = report.unwrap_or_default();
    match (report.ending, process) {
        (Some(Ending::Saved { url }), _) => {
            let why = Hold::new("Saved", format!("saved to {url}"));
            Progress::Ready(
                why,
                SavepointStatus { url: Some(url), checkpoint: report.last_checkpoint, ..SavepointStatus::default() },
            )
        }
        (Some(Ending::Failed(failure)), _) => Progress::Failed(failure.message.trim_end_matches('.').into()),
        // Whatever is taking the pod away, another is created once it is gone.
        _ if pod.metadata.deletion_timestamp.is_some() => copying(),
        (_, Process::Exited(_)) => Progress::Failed(format!("the pod {} failed; see its log", pod.name_any())),
        (_, Process::Waiting(Some(hold))) => Progress::Waiting(hold),
        _ => copying(),
    }
}

fn copying() -> Progress {
    Progress::Waiting(Hold::new("Copying", "a pod is copying the newest checkpoint; its log tells of any outage"))
}
