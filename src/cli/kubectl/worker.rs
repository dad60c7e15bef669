//! A job's worker pods, reduced to what is shown of them.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::{Api, ResourceExt, api::ListParams};
use serde::Serialize;
use streamjob_api::protocol::env;
use streamjob_control::operator::{ATTEMPT_LABEL, JOB_LABEL, MAIN, ROLE_LABEL, WORKER_LABEL};

use super::{cluster::Cluster, job::Job};
use crate::cli::error::Error;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Worker {
    pub attempt: u32,
    /// The attempt that its pod was created for.
    #[serde(skip)]
    pub first_attempt: u32,
    pub index: u32,
    pub pod: String,
    pub node: Option<String>,
    /// In Kubernetes' words, such as Running, ImagePullBackOff or OOMKilled.
    pub state: String,
    /// The containers that have a log, and whether each has ended.
    #[serde(skip)]
    pub containers: Vec<(String, bool)>,
}

impl Worker {
    /// The workers of every attempt that still has pods, in order.
    pub async fn list(cluster: &Cluster, job: &Job) -> Result<Vec<Self>, Error> {
        let selector = ListParams::default().labels(&format!("{JOB_LABEL}={},{ROLE_LABEL}=worker", job.name));
        let pods = Api::<Pod>::namespaced(cluster.client.clone(), &cluster.namespace).list(&selector).await;
        let pods = pods.map_err(|error| cluster.explain(&format!("list the pods of {}", job.name), &error))?;
        // A job of the same name that was just deleted may have left pods.
        let own = pods.iter().filter(|pod| pod.owner_references().iter().any(|owner| owner.uid == job.uid));
        let mut workers: Vec<_> = own.filter_map(Self::of).collect();
        workers.sort_by_key(|worker| (worker.attempt, worker.index));
        Ok(workers)
    }

    pub fn of(pod: &Pod) -> Option<Self> {
        let number = |label| pod.labels().get(label)?.parse().ok();
        let status = pod.status.clone().unwrap_or_default();
        let all: Vec<_> = status.init_container_statuses.iter().chain(&status.container_statuses).flatten().collect();
        let waits = |it: &&ContainerStatus| it.state.as_ref()?.waiting.as_ref()?.reason.clone();
        let ended = |it: &&ContainerStatus| {
            let end = it.state.as_ref()?.terminated.as_ref()?;
            Some(format!("{} (exit code {})", end.reason.as_deref().unwrap_or("Ended"), end.exit_code))
        };
        let unplaced = status.conditions.iter().flatten().find(|it| it.type_ == "PodScheduled" && it.status == "False");
        let state = (pod.metadata.deletion_timestamp.as_ref().map(|_| "Terminating".into()))
            .or(status.reason.clone())
            .or(all.iter().filter(|it| it.name == MAIN).find_map(ended))
            .or(all.iter().find_map(waits))
            .or(unplaced.and_then(|it| it.reason.clone()))
            .or(status.phase.clone());
        let started = all.iter().filter(|it| it.state.as_ref().is_some_and(|state| state.waiting.is_none()));
        let containers = pod.spec.iter().flat_map(|spec| &spec.containers).filter(|it| it.name == MAIN);
        let variable = containers.flat_map(|it| it.env.iter().flatten()).find(|it| it.name == env::ATTEMPT);
        let attempt = number(ATTEMPT_LABEL)?;
        Some(Self {
            attempt,
            first_attempt: variable.and_then(|it| it.value.as_ref()?.parse().ok()).unwrap_or(attempt),
            index: number(WORKER_LABEL)?,
            pod: pod.name_any(),
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
            state: state.unwrap_or_else(|| "Pending".into()),
            containers: started.map(|it| (it.name.clone(), ended(it).is_some())).collect(),
        })
    }
}
