//! The pod for each role of each kind of workload.

use serde_json::{Value, json};
use streamjob_api::{
    Pipeline, compact,
    containers::MAIN,
    protocol::{SavepointTask, env},
};

use super::{
    builder::PodBuilder,
    container, flink, in_place, merge,
    names::{ATTEMPT_LABEL, JOB_LABEL, REVISION_LABEL, ROLE_LABEL, WORKER_LABEL, name_prefix, savepoint_pod_name},
    sidecar,
};
use crate::recovery::{Role, Slot};

impl PodBuilder<'_> {
    pub fn worker(&self, slot: &Slot, token_secret: &str, avoid_nodes: &[String]) -> Value {
        let (spec, prefix) = (&self.revision.spec, name_prefix(self.owner, &slot.revision));
        let (name, role, index) = match slot.role {
            Role::Worker(index) => (format!("{prefix}-{}-{index}", slot.attempt), "worker", index),
            Role::TaskManager(index) => (format!("{prefix}-{}-tm{index}", slot.attempt), "taskmanager", index),
            Role::Check => (format!("{prefix}-check"), "check", 0),
        };
        let identity = container::identity(index, spec.workers(), slot.attempt);
        let supervise =
            (spec.restarts_in_place() && slot.role != Role::Check).then(|| container::variable(env::SUPERVISE, 1));
        let ours = self.server_container(&Vec::from_iter(identity.iter().cloned().chain(supervise)), token_secret);
        let functions =
            spec.pipeline.iter().flat_map(Pipeline::companions).map(|it| container::function(&it, &identity));
        let program = spec.program.as_ref().map(|program| container::program(MAIN, program, &identity));
        let mut pod = match (slot.role, program) {
            _ if spec.pipeline.is_some() => self.pipeline(ours, functions.collect()),
            (Role::Check, _) => self.task_pod(ours),
            (Role::TaskManager(_), _) if let Some(job) = &spec.flink => self.pod(flink::task_manager(self, job, slot)),
            _ if let Some(job) = &spec.flink => self.pod(flink::job_manager(self, job, ours, slot)),
            (_, Some(program)) if spec.restarts_in_place() => self.pod(in_place::containers(self, ours, program)),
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
        let mut pod = self.task_pod(self.savepoint_container(task));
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

    /// A pod for a check or a savepoint. The user's container is there to have its image pulled, but does not run,
    /// whatever command the template gives it.
    fn task_pod(&self, ours: Value) -> Value {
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
}

/// Has the scheduler avoid `nodes`. It is a preference and not a rule, since such a node may be the only one.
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
