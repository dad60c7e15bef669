//! The jobs of a cluster, as far as the caller's own kubeconfig may see and change them.

mod actions;
mod job_list;
mod logs;
mod watch;

use async_trait::async_trait;
use k8s_openapi::api::core::v1 as core;
use kube::{Api, ResourceExt, api::ListParams};
use streamjob_api as api;

use self::{job_list::JobList, logs::BadRecordSearch};
use super::{
    backend::{Action, ActionResult, Backend, Event, Listing, LogLine, Mode, Savepoint, Session, Worker},
    error::ApiError,
};
use crate::cli::kubectl::{self, Cluster, Job};

pub struct ClusterBackend {
    cluster: Cluster,
    list: JobList,
    bad_records: BadRecordSearch,
}

impl ClusterBackend {
    /// With `one_namespace`, the list has only the jobs of the cluster's namespace.
    pub fn new(cluster: Cluster, one_namespace: bool) -> Self {
        Self { list: JobList::new(cluster.clone(), one_namespace), cluster, bad_records: BadRecordSearch::default() }
    }

    fn of(&self, job: &Job) -> Cluster {
        self.cluster.in_namespace(&job.namespace)
    }
}

#[async_trait]
impl Backend for ClusterBackend {
    fn session(&self) -> Session {
        Session { mode: Mode::Cluster, name: self.cluster.context.clone() }
    }

    async fn jobs(&self) -> Result<Listing, ApiError> {
        self.list.read().await
    }

    async fn job(&self, namespace: &str, name: &str) -> Result<Job, ApiError> {
        Ok(Job::get(&self.cluster.in_namespace(namespace), name).await?)
    }

    async fn events(&self, job: &Job) -> Result<Vec<Event>, ApiError> {
        let selector = ListParams::default().fields(&format!("involvedObject.uid={}", job.uid));
        let events = Api::<core::Event>::namespaced(self.cluster.client.clone(), &job.namespace).list(&selector).await;
        let events =
            events.map_err(|error| self.of(job).explain(&format!("list the events of {}", job.name), &error))?;
        Ok(events.into_iter().filter_map(event).collect())
    }

    async fn workers(&self, job: &Job) -> Result<Vec<Worker>, ApiError> {
        let workers = kubectl::Worker::list(&self.of(job), job).await?.into_iter();
        Ok(workers
            .map(|it| Worker { index: it.index, attempt: it.attempt, name: it.pod, node: it.node, state: it.state })
            .collect())
    }

    async fn logs(&self, job: &Job, worker: Option<u32>) -> Result<Vec<LogLine>, ApiError> {
        logs::tail(&self.of(job), job, worker).await
    }

    async fn bad_record_lines(&self, job: &Job) -> Result<Vec<LogLine>, ApiError> {
        self.bad_records.lines(&self.of(job), job).await
    }

    async fn savepoints(&self, job: &Job) -> Result<Vec<Savepoint>, ApiError> {
        let savepoints = Api::<api::Savepoint>::namespaced(self.cluster.client.clone(), &job.namespace);
        let all = savepoints.list(&ListParams::default()).await;
        let all = all.map_err(|error| self.of(job).explain("list Savepoints", &error))?;
        Ok(all.into_iter().filter(|it| it.spec.job.as_ref() == Some(&job.name)).map(savepoint).collect())
    }

    async fn act(&self, job: &Job, action: Action, dry_run: bool) -> Result<ActionResult, ApiError> {
        Ok(actions::act(&self.of(job), job, action, dry_run).await?)
    }
}

fn event(event: core::Event) -> Option<Event> {
    let time =
        event.event_time.map(|it| it.0).or(event.last_timestamp.or(event.metadata.creation_timestamp).map(|it| it.0));
    Some(Event { time: time?, reason: event.reason?, message: event.message.unwrap_or_default() })
}

fn savepoint(savepoint: api::Savepoint) -> Savepoint {
    let (name, created) = (savepoint.name_any(), savepoint.creation_timestamp().map(|it| it.0));
    let status = savepoint.status.unwrap_or_default();
    let state = status.conditions.iter().find(|condition| condition.status == "True");
    let message = state.map_or("waiting for the operator", |it| &it.message);
    Savepoint {
        name,
        created,
        ready: state.is_some_and(|it| it.type_ == "Ready"),
        message: Some(message.into()),
        url: status.url,
    }
}
