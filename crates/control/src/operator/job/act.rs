//! Carrying out a plan whose status is written.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use k8s_openapi::{
    api::core::v1::{ObjectReference, Service},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Resource,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::events::{self, EventType, Recorder, Reporter},
};
use serde_json::json;
use streamjob_api::{Hold, StreamJob, Timestamp};

use super::Reconciler;
use crate::{
    operator::{
        error::{Error, tolerate},
        observe::ObservedPod,
        pod::{self, PodBuilder},
        resource::Name,
    },
    recovery::{Action, Event, Job, Revision, Role, Slot, Worker},
};

const REQUESTS_AT_ONCE: usize = 16;

impl Reconciler {
    fn owner(&self) -> OwnerReference {
        OwnerReference {
            api_version: StreamJob::api_version(&()).into(),
            kind: StreamJob::kind(&()).into(),
            name: self.name.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        }
    }

    /// Publishes in the background, so that events do not delay the recovery.
    pub(super) fn publish(&self, all: Vec<Event>) {
        if all.is_empty() {
            return;
        }
        let (Name { namespace, name }, owner) = (self.name.clone(), self.owner());
        let job = ObjectReference {
            api_version: Some(owner.api_version),
            kind: Some(owner.kind),
            name: Some(name.clone()),
            namespace: Some(namespace.clone()),
            uid: Some(owner.uid),
            ..ObjectReference::default()
        };
        let reporter =
            Reporter { controller: "streamjob".into(), instance: Some(self.context.config.identity.clone()) };
        // A recorder merges events of one reason whatever their text, so each step gets a new one.
        let recorder = Recorder::new(self.context.kube.clone(), reporter);
        tokio::spawn(async move {
            for Event { warning, reason, mut message } in all {
                tracing::info!(namespace, job = name, reason, "{message}");
                message.truncate(message.floor_char_boundary(1024));
                let type_ = if warning { EventType::Warning } else { EventType::Normal };
                let event =
                    events::Event { type_, reason, note: Some(message), action: "Reconcile".into(), secondary: None };
                if let Err(error) = recorder.publish(&event, &job).await {
                    tracing::warn!(namespace, job = name, %error, "cannot publish an event");
                }
            }
        });
    }

    /// Carries out the actions of a plan whose status has this `attempt`.
    pub(super) async fn act(
        &mut self,
        actions: Vec<Action>,
        attempt: u32,
        pods: &HashMap<String, ObservedPod>,
    ) -> Result<(), Error> {
        let work: Vec<_> = actions.into_iter().map(|action| self.carry_out(action, attempt, pods)).collect();
        let results: Vec<_> = stream::iter(work).buffer_unordered(REQUESTS_AT_ONCE).collect().await;
        let refusal = results.iter().find_map(|result| result.as_ref().ok()?.clone());
        self.creates.record(refusal.is_some());
        if refusal != self.refusal {
            self.context.cache.with(&self.name, |entry| entry.wake.notify_one());
        }
        self.refusal = refusal;
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    /// Returns the reason if the API server refused a pod.
    async fn carry_out(
        &self,
        action: Action,
        attempt: u32,
        pods: &HashMap<String, ObservedPod>,
    ) -> Result<Option<Hold>, Error> {
        match action {
            Action::Create { slots, revision, avoid_nodes } => {
                if let Err(error) = self.create(&slots, &revision, &avoid_nodes).await {
                    return Ok(Some(pod::refusal(&error).ok_or(error)?));
                }
            }
            Action::Delete { uid, at_once } => {
                let name = pods.get(&uid).map(|observed| observed.name.as_str()).unwrap_or_default();
                let params = DeleteParams {
                    // With 0 the pod would vanish before its processes do.
                    grace_period_seconds: at_once.then_some(1),
                    preconditions: Some(Preconditions { uid: Some(uid.clone()), resource_version: None }),
                    ..DeleteParams::default()
                };
                tolerate(self.pods.delete(name, &params).await, &[404, 409])?;
            }
            Action::Start { uid, mut order } => {
                order.site = pod::site(&order.spec);
                self.client.order(&uid, "start", &order).await?;
            }
            Action::Stop { uid, order } => self.client.order(&uid, &format!("stop?attempt={attempt}"), &order).await?,
        }
        Ok(None)
    }

    async fn create(&self, slots: &[Slot], revision: &Revision, avoid_nodes: &[String]) -> kube::Result<()> {
        let (context, owner) = (&self.context, self.owner());
        if revision.spec.takes_orders() || slots.iter().any(|slot| slot.role == Role::Check) {
            context.key.provide(&Api::namespaced(context.kube.clone(), &self.name.namespace), &owner).await?;
        }
        let token_secret = context.key.secret_name(&self.uid);
        let builder = PodBuilder { config: &context.config, owner: &owner, revision };
        if revision.spec.flink.is_some() {
            let service = serde_json::from_value(pod::service(&builder)).map_err(kube::Error::SerdeError)?;
            let services = Api::<Service>::namespaced(context.kube.clone(), &self.name.namespace);
            tolerate(services.create(&PostParams::default(), &service).await, &[409])?;
        }
        let manifests: Vec<_> = slots.iter().map(|slot| builder.worker(slot, &token_secret, avoid_nodes)).collect();
        let work: Vec<_> =
            manifests.iter().map(|manifest| pod::create(&context.kube, &self.name.namespace, manifest)).collect();
        stream::iter(work).buffer_unordered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// Annotates the pods of workers that wait out an outage, which a corrected Secret may end. The kubelet
    /// refreshes a pod's Secrets whenever the pod changes, and otherwise only about once a minute.
    pub(super) async fn refresh_secrets(
        &mut self,
        job: &Job,
        workers: &[Worker],
        pods: &HashMap<String, ObservedPod>,
    ) -> Result<(), Error> {
        let holds = |worker: &&Worker| worker.live_report().is_some_and(|report| report.hold.is_some());
        let holding: Vec<_> = workers.iter().filter(holds).filter_map(|worker| pods.get(&worker.uid)).collect();
        let has_secrets = || Revision::applied(&job.status).is_some_and(|it| !it.spec.secret_names().is_empty());
        let checks = || workers.iter().any(|worker| worker.slot.role == Role::Check);
        if holding.is_empty() || !has_secrets() && !checks() {
            self.refreshes.record(false);
        } else if self.refreshes.is_due() {
            self.refreshes.record(true);
            let touch = json!({"metadata": {"annotations": {"streamjob.dev/secrets-refreshed-at": Timestamp::now()}}});
            for observed in holding {
                tolerate(
                    self.pods.patch(&observed.name, &PatchParams::default(), &Patch::Merge(&touch)).await,
                    &[404],
                )?;
            }
        }
        Ok(())
    }
}
