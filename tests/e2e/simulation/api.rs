//! The API server's `StreamJob`: one object, with a UID, a generation and a `resourceVersion`.

use std::sync::Arc;

use streamjob::{
    api::{Phase, Status, protocol::JobId},
    recovery::{Job, SavepointState},
};

use super::{
    coverage::Seen,
    world::{RemovedGuard, World},
};

#[derive(Default)]
pub struct Api {
    pub job: Option<Arc<Job>>,
    pub version: u64,
    /// Each job of this name has the next number as its UID.
    pub uid: u32,
    last_writer: Option<usize>,
}

impl World {
    fn store_job(&mut self, job: Option<Job>) {
        self.api.job = job.map(Arc::new);
        self.api.version += 1;
        self.notify();
    }

    pub fn create_job(&mut self) {
        self.api.uid += 1;
        self.trace(format_args!("job {} is created", self.api.uid));
        self.history.job_created();
        self.store_job(Some(Job {
            id: JobId { namespace: "default".into(), name: "job".into(), uid: self.api.uid.to_string() },
            generation: 1,
            spec: self.manifest.validated(),
            suspend: self.manifest.spec.suspend == Some(true),
            restarted_at: self.manifest.restarted_at.clone(),
            status: Status::default(),
            savepoint: SavepointState::Absent,
            refusal: None,
        }));
    }

    /// Applies the manifest. `redeploys` says whether this change may cost an attempt.
    pub fn update_job(&mut self, redeploys: bool) {
        let Some(mut job) = self.api.job.as_deref().cloned() else { return };
        let (spec, flaw) = (&self.manifest.spec, self.manifest.flaw());
        self.trace(format_args!("edit {:?} {flaw:?} x{} {:?}", spec.pod_template, spec.parallelism, spec.restore));
        job.generation += i64::from(job.restarted_at == self.manifest.restarted_at);
        if job.restarted_at != self.manifest.restarted_at {
            self.history.restart_requested();
        }
        job.spec = self.manifest.validated();
        job.suspend = spec.suspend == Some(true);
        job.restarted_at.clone_from(&self.manifest.restarted_at);
        // Any new generation revives a failed job.
        if redeploys || job.status.phase != Phase::Running {
            self.history.changed();
        }
        self.store_job(Some(job));
    }

    pub fn delete_job(&mut self) {
        self.store_job(None);
        (0..self.pods.len()).for_each(|id| self.collect_if_orphan(id));
    }

    /// False for a conflict. As in Kubernetes, a write that changes nothing makes no new version.
    pub fn write_status(&mut self, operator: usize, uid: u32, version: u64, status: &Status) -> bool {
        let Some(job) = self.api.job.clone().filter(|_| uid == self.api.uid) else { return false };
        if version != self.api.version && self.removed != Some(RemovedGuard::NoGuard) {
            self.saw(Seen::StatusConflict);
            return false;
        }
        self.history.writes += 1;
        if *status != job.status {
            if self.api.last_writer.replace(operator) == Some(1 - operator) {
                self.seen.insert(Seen::TwoOperatorsWrote);
            }
            let Status { phase, attempt, restarts, conditions, .. } = status;
            let ready = &conditions[0].message;
            self.trace(format_args!("operator {operator}: {phase}, attempt {attempt}, {restarts} restarts: {ready}"));
            self.check_status(&job.status, status);
            self.store_job(Some(Job { status: status.clone(), ..Job::clone(&job) }));
        }
        true
    }
}
