//! The containers of a pod: ours and the user's.

use serde_json::{Value, json};
use streamjob_api::{
    Companion, Program, compact,
    protocol::{ADMIN_PORT, CONTROL_PORT, SavepointTask, env},
};

use super::{
    Blueprint, MAIN, SCRATCH_DIR, SCRATCH_VOLUME, SIDECAR,
    merge::{LISTS, merge},
    site,
};
use crate::operator::token;

/// The kubelet expands `$(NAME)` in commands and variables, and reads `$$` as `$`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub fn variable(name: &str, value: impl ToString) -> Value {
    json!({"name": name, "value": literal(&value.to_string())})
}

/// The variables that tell a process which worker it is.
pub fn identity(worker: u32, parallelism: u32, attempt: u32) -> [Value; 3] {
    [variable(env::WORKER, worker), variable(env::PARALLELISM, parallelism), variable(env::ATTEMPT, attempt)]
}

pub fn secret_volume(index: usize) -> String {
    format!("streamjob-secret-{index}")
}

/// What every container has, so as to pass Pod Security `restricted` and leave its last words.
pub fn base(name: &str, image: Option<&str>) -> Value {
    json!({
        "name": name,
        "image": image,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    })
}

pub fn program(name: &str, program: &Program, variables: &[Value]) -> Value {
    let words = |words: &Option<Vec<String>>| {
        json!(words.as_ref().map(|words| words.iter().map(|word| literal(word)).collect::<Vec<_>>()))
    };
    let own = program
        .env()
        .iter()
        .map(|var| json!({"name": var.name, "value": var.value.as_deref().map(literal), "valueFrom": var.value_from}));
    let mut container = base(name, program.image.as_deref());
    let env: Vec<_> = variables.iter().cloned().chain(own).collect();
    merge(&mut container, &json!({"command": words(&program.command), "args": words(&program.args), "env": env}));
    container
}

/// A native sidecar, so that it outlives the worker's last checkpoint and then ends.
pub fn function(companion: &Companion, identity: &[Value]) -> Value {
    let variables = [identity, &[variable(env::FUNCTION_PORT, companion.port)]].concat();
    let mut container = program(&companion.container_name(), &companion.program, &variables);
    container["restartPolicy"] = json!("Always");
    container
}

/// Laid over a container, has the kubelet pull its image and resolve its variables, but run nothing.
pub fn pull_only(container: &Value) -> Value {
    json!({"name": container["name"], "command": ["/streamjob-only-checks-this-image"], "args": [], "restartPolicy": null})
}

/// Tells our container how long its report may be. The kubelet shares 12 KiB of termination messages
/// evenly among a pod's containers, and cuts off the rest.
pub fn limit_report(pod: &mut Value) {
    const POD_BYTES: usize = 12 * 1024;
    /// Room for the containers that a webhook or `kubectl debug` adds.
    const ADDED: usize = 3;
    let count: usize = LISTS.iter().filter_map(|list| pod.pointer(list)?.as_array()).map(Vec::len).sum();
    for list in LISTS {
        let containers = pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for variables in containers.filter_map(|container| container.get_mut("env")?.as_array_mut()) {
            if variables.iter().any(|variable| variable["name"] == env::REPORT_FILE) {
                variables.push(variable(env::REPORT_LIMIT, POD_BYTES / (count + ADDED)));
            }
        }
    }
}

impl Blueprint<'_> {
    /// `streamjob worker`, serving the control port.
    pub(super) fn server(&self, identity: &[Value], token_secret: &str) -> Value {
        let variables = [
            json!({"name": env::TOKEN, "valueFrom": {"secretKeyRef": {"name": token_secret, "key": token::ENTRY}}}),
            // Without a limit of its own, this is the node's memory.
            json!({"name": env::MEMORY_LIMIT, "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}),
            variable(env::LISTEN, self.any_address(CONTROL_PORT)),
            variable(env::ADMIN_LISTEN, self.any_address(ADMIN_PORT)),
        ];
        let mut container = self.ours(&[identity, &variables].concat());
        container["ports"] = json!([{"name": "control", "containerPort": CONTROL_PORT}, {"name": "metrics", "containerPort": ADMIN_PORT}]);
        container
    }

    pub(super) fn saver(&self, task: &SavepointTask) -> Value {
        self.ours(&[variable(env::SAVEPOINT_TASK, compact(task))])
    }

    /// Pods have an address of the same family as the API server's Service.
    fn any_address(&self, port: u16) -> String {
        let v6 = std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| host.contains(':'));
        format!("{}:{port}", if v6 { "[::]" } else { "0.0.0.0" })
    }

    fn ours(&self, variables: &[Value]) -> Value {
        let spec = &self.revision.spec;
        let secrets = site(spec).secrets.into_values().enumerate();
        let secrets =
            secrets.map(|(index, path)| json!({"name": secret_volume(index), "mountPath": path, "readOnly": true}));
        let mounts: Vec<_> = secrets.chain([json!({"name": SCRATCH_VOLUME, "mountPath": SCRATCH_DIR})]).collect();
        let log_format = std::env::var("STREAMJOB_LOG_FORMAT").map(|format| variable("STREAMJOB_LOG_FORMAT", format));
        let own = [variable(env::REPORT_FILE, "/dev/termination-log"), variable("TMPDIR", SCRATCH_DIR)];
        let env: Vec<_> = variables.iter().cloned().chain(own).chain(log_format).collect();
        let mut container = base(if spec.pipeline.is_none() { SIDECAR } else { MAIN }, Some(&self.revision.image));
        let rest = json!({
            "imagePullPolicy": self.config.worker_pull_policy,
            "command": ["/usr/local/bin/streamjob", "worker"],
            "env": env,
            "volumeMounts": mounts,
            "securityContext": {"readOnlyRootFilesystem": true},
        });
        merge(&mut container, &rest);
        container
    }
}
