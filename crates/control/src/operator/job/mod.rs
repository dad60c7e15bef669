//! The task that drives one job: observe, plan, write, act.

mod act;
mod backoff;
mod logs;
mod turns;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, ListParams, PostParams},
};
use serde_json::json;
use streamjob_api as api;
use streamjob_api::{Hold, Status, StreamJob, Timestamp, compact};
use tokio::time::{Instant, sleep, timeout};

use self::backoff::Backoff;
pub(super) use self::turns::Turns;
use super::{
    Error, JOB_LABEL, Shared,
    cache::Name,
    has_code,
    observe::{SLOW_START, Seen},
    resource::{self, Packed, Stored},
    savepoint,
};
use crate::{
    contact::{Bells, Contacts},
    recovery::{Action, Plan, Process, SavepointState, Worker, plan},
};

const STEP_WAIT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

pub(super) async fn drive(shared: Arc<Shared>, name: Name, uid: String) {
    let wake = shared.cache.with(&name, |entry| entry.wake.clone());
    let bells = Bells { news: wake.clone(), progress: Arc::default() };
    let mut driver = Driver::new(shared, name, uid, bells.clone());
    let mut turn = None;
    loop {
        // Boxed, so that a job at rest does not hold the memory of a step.
        let step = timeout(STEP_WAIT, Box::pin(driver.step(turn.is_some())));
        match turns::spend(turn.take(), step).await {
            Ok(Ok(Next::Within(wait))) => tokio::select! {
                _ = timeout(wait, wake.notified()) => {}
                () = bells.progress.notified(), if !driver.owes_progress => {}
            },
            Ok(Ok(Next::InTurn)) => turn = driver.shared.turns.for_decision().await,
            // Someone else has written the job. Plan again from what they wrote.
            Ok(Err(Error::Kube(error))) if has_code(&error, &[409]) => drop(timeout(RETRY, wake.notified()).await),
            failed => {
                let error = failed.map_or_else(
                    |late| late.to_string(),
                    |result| result.err().map(|it| it.to_string()).unwrap_or_default(),
                );
                tracing::warn!(namespace = driver.name.namespace, job = driver.name.name, error, "trying again");
                sleep(RETRY).await;
            }
        }
    }
}

/// When the next step is due.
enum Next {
    /// After this long, if nothing happens before.
    Within(Duration),
    InTurn,
}

struct Driver {
    shared: Arc<Shared>,
    name: Name,
    uid: String,
    jobs: Api<DynamicObject>,
    pods: Api<Pod>,
    contacts: Contacts,
    savepoint: SavepointState,
    refusal: Option<Hold>,
    /// Nothing tells us when a quota has room, or a Secret is mended.
    creates: Backoff,
    /// This step has put off creating pods that were just refused.
    deferred: bool,
    refreshes: Backoff,
    /// When this job may write its progress.
    progress_at: Option<Instant>,
    /// A step is due for progress that is not written yet, and will take in any that comes before.
    owes_progress: bool,
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.metrics.forget(&self.name);
    }
}

impl Driver {
    fn new(shared: Arc<Shared>, name: Name, uid: String, bells: Bells) -> Self {
        Self {
            jobs: resource::api(&shared.kube, Some(&name.namespace)),
            pods: Api::namespaced(shared.kube.clone(), &name.namespace),
            contacts: Contacts::new(shared.http.clone(), shared.key.token(&uid), bells),
            savepoint: SavepointState::Absent,
            refusal: None,
            deferred: false,
            progress_at: None,
            owes_progress: false,
            creates: Backoff::new(RETRY, Duration::from_secs(10)),
            refreshes: Backoff::new(Duration::from_secs(2), Duration::from_secs(20)),
            shared,
            name,
            uid,
        }
    }

    async fn step(&mut self, has_turn: bool) -> Result<Next, Error> {
        let (stored, mut pods) = self.shared.cache.with(&self.name, |entry| (entry.stored.clone(), entry.pods.clone()));
        let Some(mut stored) = stored.filter(|stored| stored.uid == self.uid).and_then(Packed::unpack) else {
            return Ok(Next::Within(STEP_WAIT));
        };
        self.deferred = false;
        let (mut plan, mut workers) = self.plan(&mut stored, &pods);
        if plan.decisive || self.savepoint == SavepointState::Pending {
            if !has_turn {
                return Ok(Next::InTurn);
            }
            let Some(live) = self.read_live(&mut pods).await? else { return Ok(Next::Within(STEP_WAIT)) };
            stored = live;
            (plan, workers) = self.plan(&mut stored, &pods);
        }
        let progress_in = (!plan.decisive && plan.status != stored.job.status).then(|| {
            let booked = self.progress_at.get_or_insert_with(|| self.shared.turns.for_progress());
            booked.saturating_duration_since(Instant::now())
        });
        // Even an unchanged status is written before acting: the guard proves that the pods were
        // listed while the job was as we read it.
        if plan.decisive || progress_in == Some(Duration::ZERO) {
            // A booking that is still ahead is kept, so that no job ever holds two.
            self.progress_at.take_if(|booked| *booked <= Instant::now());
            self.write(&stored, &plan.status).await?;
        }
        let interval = stored.job.spec.as_ref().ok().and_then(|spec| Some(spec.checkpointing.as_ref()?.interval()));
        self.shared.metrics.observe(&self.name, &stored.job.status, &plan.status, interval);
        self.publish(plan.events);
        if !self.deferred {
            self.act(plan.actions, &pods).await?;
        }
        self.refresh_secrets(&stored.job, &workers, &pods).await?;

        let progress_in = progress_in.filter(|wait| !wait.is_zero());
        self.owes_progress = plan.defers_progress || progress_in.is_some();
        let waiting = workers.iter().any(|worker| !worker.gone && worker.process == Process::Waiting(None));
        let timers = [
            plan.wake.map(|time| api::Duration::between(Timestamp::now(), time).std() + Duration::from_millis(1)),
            (self.savepoint == SavepointState::Pending).then_some(RETRY),
            progress_in,
            self.creates.remaining(),
            self.refreshes.remaining(),
            waiting.then_some(SLOW_START.std() / 4),
        ];
        Ok(Next::Within(timers.into_iter().flatten().min().unwrap_or(Duration::MAX)))
    }

    fn plan(&mut self, stored: &mut Stored, pods: &HashMap<String, Seen>) -> (Plan, Vec<Worker>) {
        let now = Timestamp::now();
        let mut workers: Vec<_> =
            pods.values().map(|seen| seen.worker(&self.uid, &self.shared.cache.kubelets, now)).collect();
        workers.sort_by(|a, b| a.slot.cmp(&b.slot));
        self.contacts.inform(&mut workers);
        for worker in &mut workers {
            pods.get(&worker.uid).inspect(|seen| seen.end_if_crash_looping(worker, &stored.job.status, now));
        }
        (stored.job.savepoint, stored.job.refusal) = (self.savepoint.clone(), self.refusal.clone());
        let mut plan = plan(&stored.job, &workers, &self.shared.settings, now);
        let only_creates = plan.actions.iter().all(|action| matches!(action, Action::Create { .. }));
        if plan.status == stored.job.status && only_creates && !plan.actions.is_empty() && !self.creates.is_due() {
            (plan.decisive, plan.actions) = (false, Vec::new());
            self.deferred = true;
        }
        (plan, workers)
    }

    /// Reads the job, and then brings `pods` up to date. What is gone stays as it was last seen.
    async fn read_live(&mut self, pods: &mut HashMap<String, Seen>) -> Result<Option<Stored>, Error> {
        let object = self.jobs.get_opt(&self.name.name).await?;
        let Some(stored) = object.as_ref().and_then(Stored::read).filter(|stored| stored.job.id.uid == self.uid) else {
            return Ok(None);
        };
        let listed = self.pods.list(&ListParams::default().labels(&format!("{JOB_LABEL}={}", self.name.name))).await?;
        let live = listed.iter().filter_map(|pod| Some((pod.metadata.uid.clone()?, Seen::of(pod)?)));
        let live: HashMap<_, _> = live.collect();
        self.shared.cache.with(&self.name, |entry| {
            for (uid, seen) in entry.pods.iter_mut().filter(|(uid, _)| !live.contains_key(*uid)) {
                // One that the cache learned of only just now may be younger than the listing.
                if pods.contains_key(uid) || seen.gone_at.is_some() {
                    seen.bury();
                    pods.insert(uid.clone(), seen.clone());
                }
            }
            for (uid, seen) in &live {
                entry.pods.entry(uid.clone()).or_insert_with(|| seen.clone());
            }
        });
        pods.extend(live);
        self.read_function_logs(&stored.job.status, pods).await;
        let restore = stored.job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref()?.savepoint.as_ref());
        self.savepoint = savepoint::state(&self.shared.kube, &self.name.namespace, restore).await?;
        Ok(Some(stored))
    }

    async fn write(&self, stored: &Stored, status: &Status) -> Result<(), Error> {
        let mut object = DynamicObject::new(&self.name.name, &ApiResource::erase::<StreamJob>(&()));
        object.metadata.resource_version = Some(stored.version.clone());
        object.metadata.uid = Some(self.uid.clone());
        object.data = json!({"status": compact(status)});
        let written = self.jobs.replace_status(&self.name.name, &PostParams::default(), &object).await?;
        self.shared.cache.with(&self.name, |entry| {
            if entry.stored.as_ref().is_some_and(|cached| cached.version == stored.version) {
                entry.stored = Packed::of(&written);
            }
        });
        Ok(())
    }
}
