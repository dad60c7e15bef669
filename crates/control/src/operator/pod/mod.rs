//! The pods that the operator builds.

mod container;
mod flink;
mod merge;
mod request;
mod rules;
mod sidecar;

use std::path::Path;

pub use flink::service;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
pub use request::{create, refusal};
pub use rules::check_for_cluster;
use serde_json::{Value, json};
pub use streamjob_api::containers::{MAIN, SIDECAR};
use streamjob_api::{
    Pipeline, Spec, compact,
    protocol::{SavepointTask, Site},
};
use xxhash_rust::xxh3::xxh3_64;

use super::Config;
use crate::recovery::{Revision, Role, Slot};

pub const JOB_LABEL: &str = "streamjob.dev/job";
pub const ATTEMPT_LABEL: &str = "streamjob.dev/attempt";
pub const WORKER_LABEL: &str = "streamjob.dev/worker";
pub const ROLE_LABEL: &str = "streamjob.dev/role";
pub const REVISION_LABEL: &str = "streamjob.dev/revision";

const SECRETS_DIR: &str = "/var/run/streamjob/secrets";
const SCRATCH_DIR: &str = "/var/run/streamjob/scratch";
const SCRATCH_VOLUME: &str = "streamjob-scratch";
const USER: u32 = 65532;
/// The user of the official Flink image. Ours beside it must be the same, to share its folders.
const FLINK_USER: u32 = 9999;

/// Where a worker finds things in its pod.
pub fn site(spec: &Spec) -> Site {
    let secrets = spec.secret_names().into_iter().map(|name| (name.into(), Path::new(SECRETS_DIR).join(name)));
    Site { base_dir: "/".into(), scratch_dir: SCRATCH_DIR.into(), secrets: secrets.collect(), local: false }
}

pub fn savepoint_pod_name(savepoint: &OwnerReference) -> String {
    format!("{}-save", stem(savepoint, ""))
}

/// The start of a pod's name. The digest keeps apart long names that differ only at the end, a
/// job from its namesake that was just deleted, and one revision from another.
fn stem(owner: &OwnerReference, revision: &str) -> String {
    let name: String = owner.name.chars().take(36).map(|letter| if letter == '.' { '-' } else { letter }).collect();
    format!("{name}-{:08x}", xxh3_64(format!("{} {revision}", owner.uid).as_bytes()) >> 32)
}

/// What all pods of one revision are built from.
pub struct Blueprint<'a> {
    pub config: &'a Config,
    pub owner: &'a OwnerReference,
    pub revision: &'a Revision,
}

impl Blueprint<'_> {
    pub fn worker(&self, slot: &Slot, token_secret: &str, avoid_nodes: &[String]) -> Value {
        let (spec, stem) = (&self.revision.spec, stem(self.owner, &slot.revision));
        let (name, role, index) = match slot.role {
            Role::Worker(index) => (format!("{stem}-{}-{index}", slot.attempt), "worker", index),
            Role::TaskManager(index) => (format!("{stem}-{}-tm{index}", slot.attempt), "taskmanager", index),
            Role::Check => (format!("{stem}-check"), "check", 0),
        };
        let identity = container::identity(index, spec.workers(), slot.attempt);
        let ours = self.server(&identity, token_secret);
        let functions =
            spec.pipeline.iter().flat_map(Pipeline::companions).map(|it| container::function(&it, &identity));
        let program = spec.program.as_ref().map(|program| container::program(MAIN, program, &identity));
        let mut pod = match (slot.role, program) {
            _ if spec.pipeline.is_some() => self.pipeline(ours, functions.collect()),
            (Role::Check, _) => self.errand(ours),
            (Role::TaskManager(_), _) if let Some(job) = &spec.flink => self.pod(flink::task_manager(self, job, slot)),
            _ if let Some(job) = &spec.flink => self.pod(flink::job_manager(self, job, ours, slot)),
            (_, Some(program)) if spec.checkpointing.is_some() => self.pod(sidecar::containers(self, ours, program)),
            (_, program) => self.pod(json!({"containers": [program]})),
        };
        let labels = json!({
            JOB_LABEL: self.owner.name,
            ROLE_LABEL: role,
            REVISION_LABEL: slot.revision,
            ATTEMPT_LABEL: slot.attempt.to_string(),
            WORKER_LABEL: index.to_string(),
        });
        merge::merge(&mut pod, &json!({"metadata": {"name": name, "labels": labels}}));
        avoid(&mut pod, avoid_nodes);
        pod
    }

    pub fn savepoint(&self, task: &SavepointTask) -> Value {
        let mut pod = self.errand(self.saver(task));
        merge::merge(
            &mut pod,
            &json!({"metadata": {"name": savepoint_pod_name(self.owner), "labels": {ROLE_LABEL: "savepoint"}}}),
        );
        pod
    }

    /// A pipeline's worker or its check, which starts the functions too, to see that they listen.
    fn pipeline(&self, ours: Value, functions: Vec<Value>) -> Value {
        let count = functions.len();
        let mut pod = self.pod(json!({"containers": [ours], "initContainers": functions}));
        // Functions start last, since they may need what the template's init containers fetch or serve.
        if let Some(Value::Array(containers)) = pod.pointer_mut("/spec/initContainers") {
            let count = count.min(containers.len());
            containers.rotate_left(count);
        }
        pod
    }

    /// A pod in which the user's container does not run, whatever the template gives it to do.
    fn errand(&self, ours: Value) -> Value {
        let users = Vec::from_iter(self.users_container());
        let idle: Vec<_> = users.iter().map(container::pull_only).collect();
        let mut pod = self.pod(json!({"containers": ([vec![ours], users].concat())}));
        merge::merge(&mut pod, &json!({"spec": {"containers": idle}}));
        compact(&pod)
    }

    /// The container `worker`, where it is not ours.
    fn users_container(&self) -> Option<Value> {
        let spec = &self.revision.spec;
        spec.program
            .as_ref()
            .map(|program| container::program(MAIN, program, &[]))
            .or(spec.flink.as_ref().map(flink::container))
    }

    /// A pod with these containers: our defaults, the user's template over them, and over that
    /// what recovery depends on.
    fn pod(&self, containers: Value) -> Value {
        let spec = &self.revision.spec;
        let secrets = spec.secret_names().into_iter().enumerate().map(|(index, name)| {
            // Optional, so that the worker starts and can say which Secret is missing.
            json!({"name": container::secret_volume(index), "secret": {"secretName": name, "optional": true, "defaultMode": 0o444}})
        });
        let volumes: Vec<_> = secrets.chain([json!({"name": SCRATCH_VOLUME, "emptyDir": {}})]).collect();
        let pull_secrets: Vec<_> = self.config.worker_pull_secrets.iter().map(|name| json!({"name": name})).collect();
        let user = if spec.flink.is_some() { FLINK_USER } else { USER };
        let mut pod = json!({
            "metadata": {"annotations": {"kubectl.kubernetes.io/default-container": MAIN}},
            "spec": {
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "imagePullSecrets": pull_secrets,
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": user,
                    "runAsGroup": user,
                    "fsGroup": user,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "volumes": volumes,
            },
        });
        merge::merge(&mut pod["spec"], &containers);
        merge::template(&mut pod, spec.pod_template.as_ref());
        let fixed = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"labels": {"app.kubernetes.io/managed-by": "streamjob"}, "ownerReferences": [self.owner]},
            "spec": {"restartPolicy": "Never"},
        });
        merge::merge(&mut pod, &fixed);
        container::limit_report(&mut pod);
        compact(&pod)
    }
}

/// A preference and not a rule, since the node may be the only one.
fn avoid(pod: &mut Value, nodes: &[String]) {
    if nodes.is_empty() {
        return;
    }
    let fields: Vec<_> =
        nodes.iter().map(|node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]})).collect();
    const TERMS: &str = "preferredDuringSchedulingIgnoredDuringExecution";
    let mut terms =
        pod["spec"]["affinity"]["nodeAffinity"].get(TERMS).and_then(Value::as_array).cloned().unwrap_or_default();
    terms.push(json!({"weight": 100, "preference": {"matchFields": fields}}));
    merge::merge(pod, &json!({"spec": {"affinity": {"nodeAffinity": {TERMS: terms}}}}));
}
