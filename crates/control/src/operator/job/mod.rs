//! The task that reconciles one job: observe, plan, write the status, act.

mod act;
mod backoff;
mod logs;
mod reassign;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, ListParams, PostParams},
};
use serde_json::json;
use streamjob_api as api;
use streamjob_api::{Hold, Status, StreamJob, Timestamp, compact};
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use self::backoff::Backoff;
use super::{
    JOB_LABEL,
    context::Context,
    error::{Error, has_code},
    observe::{ObservedPod, SLOW_START},
    rate_limiter,
    resource::{self, CachedJob, Name, StoredJob},
    savepoint,
};
use crate::{
    recovery::{Action, Plan, Process, SavepointState, Worker, plan, pod_orders},
    worker_client::{Triggers, WorkerClient},
};

const STEP_WAIT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

pub(super) async fn run(context: Arc<Context>, name: Name, uid: String) {
    let wake = context.cache.with(&name, |entry| entry.wake.clone());
    let triggers = Triggers { decision: wake.clone(), progress: Arc::default() };
    let mut reconciler = Reconciler::new(context, name, uid, triggers.clone());
    let mut permit = None;
    loop {
        // Boxed, so that an idle job does not hold the memory of a step's future.
        let step = timeout(STEP_WAIT, Box::pin(reconciler.step(permit.is_some())));
        match rate_limiter::run_with_permit(permit.take(), step).await {
            Ok(Ok(Next::Within(wait))) => tokio::select! {
                _ = timeout(wait, wake.notified()) => {}
                () = triggers.progress.notified(), if !reconciler.has_unwritten_progress => {}
            },
            Ok(Ok(Next::WithPermit)) => permit = reconciler.context.rate_limiter.acquire_decision().await,
            // Someone else has written the job. Plan again from what they wrote.
            Ok(Err(Error::Kube(error))) if has_code(&error, &[409]) => drop(timeout(RETRY, wake.notified()).await),
            failed => {
                let error = failed.map_or_else(
                    |late| late.to_string(),
                    |result| result.err().map(|it| it.to_string()).unwrap_or_default(),
                );
                let Name { namespace, name } = &reconciler.name;
                tracing::warn!(namespace, job = name, error, "trying again");
                sleep(RETRY).await;
            }
        }
    }
}

/// When the next step is due.
enum Next {
    /// After this long, if nothing happens before.
    Within(Duration),
    /// Once the rate limiter has given a permit for a decision.
    WithPermit,
}

struct Reconciler {
    context: Arc<Context>,
    name: Name,
    uid: String,
    jobs: Api<DynamicObject>,
    pods: Api<Pod>,
    client: WorkerClient,
    savepoint: SavepointState,
    refusal: Option<Hold>,
    /// Refused pods are tried again on a timer, since no watch shows when a quota has room or a Secret is
    /// corrected.
    creates: Backoff,
    /// This step has put off creating pods that were just refused.
    deferred: bool,
    refreshes: Backoff,
    /// The task that last patched the labels of pods.
    labelling: Option<JoinHandle<()>>,
    /// When this job may write its progress.
    progress_at: Option<Instant>,
    /// A step is scheduled to write progress, so further progress need not wake the task.
    has_unwritten_progress: bool,
}

impl Drop for Reconciler {
    fn drop(&mut self) {
        self.context.metrics.forget(&self.name);
    }
}

impl Reconciler {
    fn new(context: Arc<Context>, name: Name, uid: String, triggers: Triggers) -> Self {
        Self {
            jobs: resource::api(&context.kube, Some(&name.namespace)),
            pods: Api::namespaced(context.kube.clone(), &name.namespace),
            client: WorkerClient::new(context.http.clone(), context.key.token(&uid), triggers),
            savepoint: SavepointState::Absent,
            refusal: None,
            deferred: false,
            labelling: None,
            progress_at: None,
            has_unwritten_progress: false,
            creates: Backoff::new(RETRY, Duration::from_secs(10)),
            refreshes: Backoff::new(Duration::from_secs(2), Duration::from_secs(20)),
            context,
            name,
            uid,
        }
    }

    async fn step(&mut self, has_permit: bool) -> Result<Next, Error> {
        let (stored, mut pods) =
            self.context.cache.with(&self.name, |entry| (entry.stored.clone(), entry.pods.clone()));
        let Some(mut stored) = stored.filter(|stored| stored.uid == self.uid).and_then(CachedJob::decode) else {
            return Ok(Next::Within(STEP_WAIT));
        };
        self.deferred = false;
        let (mut plan, mut workers) = self.plan(&mut stored, &pods);
        if plan.decisive || self.savepoint == SavepointState::Pending {
            if !has_permit {
                return Ok(Next::WithPermit);
            }
            let Some(live) = self.read_live(&mut pods).await? else { return Ok(Next::Within(STEP_WAIT)) };
            stored = live;
            (plan, workers) = self.plan(&mut stored, &pods);
        }
        let progress_in = (!plan.decisive && plan.status != stored.job.status).then(|| {
            let reserved = self.progress_at.get_or_insert_with(|| self.context.rate_limiter.reserve_progress_write());
            reserved.saturating_duration_since(Instant::now())
        });
        // Even an unchanged status is written before acting. The write is conditional on `resourceVersion`, so it
        // proves that the job did not change while its pods were listed.
        if plan.decisive || progress_in == Some(Duration::ZERO) {
            // A reservation that is still ahead is kept, so that no job ever holds two.
            self.progress_at.take_if(|reserved| *reserved <= Instant::now());
            self.write(&stored, &plan.status).await?;
        }
        let interval = stored.job.spec.as_ref().ok().and_then(|spec| Some(spec.checkpointing.as_ref()?.interval()));
        self.context.metrics.observe(&self.name, &stored.job.status, &plan.status, interval);
        self.publish(plan.events);
        let orders = pod_orders(&plan.status, &workers);
        let is_reassigning = !orders.is_empty();
        self.reassign(orders, &pods).await;
        if !self.deferred {
            self.act(plan.actions, plan.status.attempt, &pods).await?;
        }
        self.refresh_secrets(&stored.job, &workers, &pods).await?;

        let progress_in = progress_in.filter(|wait| !wait.is_zero());
        self.has_unwritten_progress = plan.defers_progress || progress_in.is_some();
        let waiting = workers.iter().any(|worker| !worker.gone && worker.process == Process::Waiting(None));
        let timers = [
            plan.wake.map(|time| api::Duration::between(Timestamp::now(), time).std() + Duration::from_millis(1)),
            (self.savepoint == SavepointState::Pending || is_reassigning).then_some(RETRY),
            progress_in,
            self.creates.remaining(),
            self.refreshes.remaining(),
            waiting.then_some(SLOW_START.std() / 4),
        ];
        Ok(Next::Within(timers.into_iter().flatten().min().unwrap_or(Duration::MAX)))
    }

    fn plan(&mut self, stored: &mut StoredJob, pods: &HashMap<String, ObservedPod>) -> (Plan, Vec<Worker>) {
        let now = Timestamp::now();
        let mut workers: Vec<_> =
            pods.values().map(|observed| observed.worker(&self.uid, &self.context.cache.kubelets, now)).collect();
        workers.sort_by(|a, b| a.slot.cmp(&b.slot));
        self.client.add_poll_results(&mut workers);
        for worker in &mut workers {
            pods.get(&worker.uid).inspect(|observed| observed.end_if_crash_looping(worker, &stored.job.status, now));
        }
        (stored.job.savepoint, stored.job.refusal) = (self.savepoint.clone(), self.refusal.clone());
        let mut plan = plan(&stored.job, &workers, &self.context.settings, now);
        let only_creates = plan.actions.iter().all(|action| matches!(action, Action::Create { .. }));
        if plan.status == stored.job.status && only_creates && !plan.actions.is_empty() && !self.creates.is_due() {
            (plan.decisive, plan.actions) = (false, Vec::new());
            self.deferred = true;
        }
        (plan, workers)
    }

    /// Reads the job, and then brings `pods` up to date. What is gone stays as it was last seen.
    async fn read_live(&mut self, pods: &mut HashMap<String, ObservedPod>) -> Result<Option<StoredJob>, Error> {
        let object = self.jobs.get_opt(&self.name.name).await?;
        let Some(stored) = object.as_ref().and_then(StoredJob::read).filter(|stored| stored.job.id.uid == self.uid)
        else {
            return Ok(None);
        };
        let listed = self.pods.list(&ListParams::default().labels(&format!("{JOB_LABEL}={}", self.name.name))).await?;
        let live = listed.iter().filter_map(|pod| Some((pod.metadata.uid.clone()?, ObservedPod::of(pod)?)));
        let live: HashMap<_, _> = live.collect();
        self.context.cache.with(&self.name, |entry| {
            for (uid, observed) in entry.pods.iter_mut().filter(|(uid, _)| !live.contains_key(*uid)) {
                // A pod that entered the cache during this step may be newer than the listing, and so is not gone.
                if pods.contains_key(uid) || observed.gone_at.is_some() {
                    observed.mark_gone();
                    pods.insert(uid.clone(), observed.clone());
                }
            }
            for (uid, observed) in &live {
                entry.pods.entry(uid.clone()).or_insert_with(|| observed.clone());
            }
        });
        pods.extend(live);
        self.read_function_logs(&stored.job.status, pods).await;
        let restore = stored.job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref()?.savepoint.as_ref());
        self.savepoint = savepoint::state(&self.context.kube, &self.name.namespace, restore).await?;
        Ok(Some(stored))
    }

    async fn write(&self, stored: &StoredJob, status: &Status) -> Result<(), Error> {
        let mut object = DynamicObject::new(&self.name.name, &ApiResource::erase::<StreamJob>(&()));
        object.metadata.resource_version = Some(stored.version.clone());
        object.metadata.uid = Some(self.uid.clone());
        object.data = json!({"status": compact(status)});
        let written = self.jobs.replace_status(&self.name.name, &PostParams::default(), &object).await?;
        self.context.cache.with(&self.name, |entry| {
            if entry.stored.as_ref().is_some_and(|cached| cached.version == stored.version) {
                entry.stored = CachedJob::of(&written);
            }
        });
        Ok(())
    }
}
