//! One StreamJob, as its user sees it.

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{
    ResourceExt,
    api::{Api, ApiResource, DynamicObject},
};
use serde_json::Value;
use streamjob::api::{Phase, Status, StreamJob};

use super::{CLIENT, Namespace, RUNTIME, nodes};
use crate::support::wait::{self, PATIENCE};

pub struct Job<'a> {
    pub namespace: &'a Namespace,
    pub name: String,
}

/// The `Ready` condition, whose reason and message always tell the present state.
pub fn ready(status: &Status) -> &Condition {
    status.condition("Ready").unwrap()
}

impl Job<'_> {
    /// The status, once it answers the present spec.
    pub fn try_status(&self) -> Option<Status> {
        let resource = ApiResource::erase::<StreamJob>(&());
        let jobs = Api::<DynamicObject>::namespaced_with(CLIENT.clone(), &self.namespace.name, &resource);
        let job = RUNTIME.block_on(jobs.get(&self.name)).unwrap();
        let status: Status = serde_json::from_value(job.data.get("status")?.clone()).unwrap();
        (status.observed_generation == job.metadata.generation).then_some(status)
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.until("a status", |_| true)
    }

    /// Waits for a status for which `holds` is true.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        wait::until(&format!("{}: {what}", self.name), PATIENCE, || self.try_status().filter(&holds))
    }

    #[track_caller]
    pub fn until_phase(&self, phase: Phase) -> Status {
        self.until(&format!("phase {phase}"), |status| status.phase == phase)
    }

    /// Waits for `Ready` to give one of these reasons, and returns its message.
    #[track_caller]
    pub fn until_reason(&self, reasons: &[&str]) -> String {
        let status = self.until(&format!("one of {reasons:?}"), |status| reasons.contains(&&*ready(status).reason));
        ready(&status).message.clone()
    }

    /// Waits for an attempt later than `attempt` to run.
    #[track_caller]
    pub fn until_running_after(&self, attempt: u32) -> Status {
        let what = format!("an attempt after {attempt} to run");
        self.until(&what, |status| status.phase == Phase::Running && status.attempt > attempt)
    }

    /// Merges `spec` into the job's.
    pub fn patch(&self, spec: Value) {
        let patch = serde_json::json!({"spec": spec}).to_string();
        self.namespace.kubectl(&["patch", "streamjob", &self.name, "--type", "merge", "--patch", &patch]);
    }

    /// Deletes the job and waits for its pods to go.
    pub fn delete(&self) {
        self.namespace.kubectl(&["delete", "streamjob", &self.name]);
        wait::until("the job's pods to go", PATIENCE, || self.pods("streamjob.dev/job").is_empty().then_some(()));
    }

    /// The job's pods that also match `selector`.
    pub fn pods(&self, selector: &str) -> Vec<Pod> {
        self.namespace.pods(&format!("streamjob.dev/job={},{selector}", self.name))
    }

    /// The pod of one worker of one attempt, once there is one.
    #[track_caller]
    pub fn pod(&self, attempt: u32, worker: u32) -> Pod {
        let selector =
            format!("streamjob.dev/role=worker,streamjob.dev/attempt={attempt},streamjob.dev/worker={worker}");
        // A standby that was not needed has the same labels until it is gone.
        let find = || self.pods(&selector).into_iter().max_by_key(|pod| pod.metadata.deletion_timestamp.is_none());
        wait::until(&format!("{}: a pod with {selector}", self.name), PATIENCE, find)
    }

    /// `kill -9` for the container of a worker of the current attempt. Returns that attempt.
    pub fn kill(&self, worker: u32) -> u32 {
        let attempt = self.status().attempt;
        nodes::signal(&self.pod(attempt, worker), "worker", "SIGKILL");
        attempt
    }

    /// Signals the process of a worker of the current attempt, and not its supervisor. Returns that attempt.
    pub fn signal_worker(&self, worker: u32, signal: &str) -> u32 {
        let attempt = self.status().attempt;
        nodes::signal_worker(&self.pod(attempt, worker), signal);
        attempt
    }

    pub fn log(&self, attempt: u32, worker: u32) -> String {
        let pod = self.pod(attempt, worker).name_any();
        let log = || self.namespace.try_kubectl(&["logs", &pod, "--all-containers"]).ok();
        wait::until(&format!("all containers of {pod} to have started"), PATIENCE, log)
    }

    /// Waits for a Kubernetes event about the job that holds `text`, and returns its message.
    #[track_caller]
    pub fn until_event(&self, text: &str) -> String {
        let about = format!("involvedObject.kind=StreamJob,involvedObject.name={}", self.name);
        let events = Api::<k8s_openapi::api::core::v1::Event>::namespaced(CLIENT.clone(), &self.namespace.name);
        wait::until(&format!("{}: an event with {text:?}", self.name), PATIENCE, || {
            let events = RUNTIME.block_on(events.list(&kube::api::ListParams::default().fields(&about))).unwrap();
            events.into_iter().filter_map(|event| event.message).find(|message| message.contains(text))
        })
    }

    /// Waits for status to show a checkpoint that the current attempt committed.
    #[track_caller]
    pub fn until_checkpointed(&self) -> Status {
        self.until("a checkpoint of this attempt", |status| {
            let newest = status.last_checkpoint.map(|checkpoint| checkpoint.id);
            status.phase == Phase::Running && newest > status.restored_from.map(|checkpoint| checkpoint.id)
        })
    }

    /// The entries of the job's log that the shared bucket holds, oldest first.
    pub fn log_entries(&self) -> Vec<Value> {
        let bucket = &self.namespace.bucket;
        let keys = bucket.list(&format!("{}/log", self.checkpoint_prefix()));
        let texts = keys.iter().filter_map(|key| String::from_utf8(bucket.get(key)?).ok());
        texts.filter_map(|text| serde_json::from_str(text.split_once('\n')?.1).ok()).collect()
    }

    /// Asks for a restart.
    pub fn restart(&self) {
        let annotation = format!("{}={}", streamjob::api::RESTARTED_AT, fastrand::u64(..));
        self.namespace.kubectl(&["annotate", "--overwrite", "streamjob", &self.name, &annotation]);
    }

    /// Where the job's log is in the shared bucket, under the operator's default storage.
    pub fn checkpoint_prefix(&self) -> String {
        format!("default/{}/{}", self.namespace.name, self.name)
    }
}
