//! The parts that containers are built from.

use serde_json::{Value, json};
use streamjob_api::{Companion, Program, protocol::env};

use super::merge::{LISTS, merge};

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

/// What every container has, so that it passes Pod Security `restricted` and, if it fails, leaves the end of its
/// log as its termination message.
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

/// A patch with which the kubelet pulls a container's image and resolves its variables, but runs nothing.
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
