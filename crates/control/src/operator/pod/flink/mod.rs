//! The pods and the Service of a Flink job.
//!
//! The Service is headless and each attempt's JobManager has a name of its own in it, so a
//! TaskManager can never join another attempt.

mod config;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};
use streamjob_api::{Flink, FlinkProcess, Program, Storage};
use streamjob_worker::{
    flink::{BUCKET_KEYS, HOST, LEAVING_FILE, OPTIONS_FILE, REFUSAL_FILE, REST_PORT},
    sidecar::LOCK,
};

use super::{
    MAIN,
    builder::PodBuilder,
    container::{self, variable},
    merge::merge,
    names::{JOB_LABEL, ROLE_LABEL, SCRATCH_DIR, SCRATCH_VOLUME, name_prefix},
};
use crate::recovery::Slot;

const START: &str = include_str!("start.sh");

/// A container of the job's image.
pub fn container(flink: &Flink) -> Value {
    container::base(MAIN, Some(&flink.image))
}

/// The part of a pod's spec that runs the JobManager with `ours` as its native sidecar.
pub fn job_manager(builder: &PodBuilder, flink: &Flink, mut ours: Value, slot: &Slot) -> Value {
    let lock = format!("{SCRATCH_DIR}/sidecar");
    let variables = [variable(LOCK, &lock), variable(HOST, address(builder, slot))];
    merge(&mut ours, &json!({"restartPolicy": "Always", "env": variables}));

    let mut arguments = vec!["standalone-job.sh".to_owned()];
    if let Some(jar) = &flink.jar {
        arguments.extend(["--jars".into(), if jar.starts_with('/') { format!("local://{jar}") } else { jar.clone() }]);
    }
    if let Some(class) = &flink.entry_class {
        arguments.extend(["--job-classname".into(), class.clone()]);
    }
    arguments.push("--".into());
    arguments.extend(flink.args.iter().flatten().cloned());

    let mut main = process(builder, flink, slot, arguments);
    // The kubelet sends a sidecar SIGTERM only once the JobManager is gone, too late for a savepoint. So a preStop
    // hook signals the sidecar through a file, and waits for it to end.
    let stop_first = format!("touch {SCRATCH_DIR}/{LEAVING_FILE}; flock -s {lock} true");
    let rest = json!({
        "env": [
            variable(LOCK, &lock),
            variable("STREAMJOB_FLINK_OPTIONS", format!("{SCRATCH_DIR}/{OPTIONS_FILE}")),
            variable("STREAMJOB_FLINK_REFUSAL", format!("{SCRATCH_DIR}/{REFUSAL_FILE}")),
        ],
        "ports": [{"name": "rest", "containerPort": REST_PORT}],
        "volumeMounts": [{"name": SCRATCH_VOLUME, "mountPath": SCRATCH_DIR}],
        "lifecycle": {"preStop": {"exec": {"command": ["bash", "-c", stop_first]}}},
        "resources": resources(flink.job_manager.as_ref(), config::memory(flink).0),
    });
    merge(&mut main, &rest);
    json!({
        "hostname": host_name(slot),
        "subdomain": service_name(builder),
        "initContainers": [ours],
        "containers": [main],
    })
}

/// The part of a pod's spec that runs a TaskManager.
pub fn task_manager(builder: &PodBuilder, flink: &Flink, slot: &Slot) -> Value {
    let mut main = process(builder, flink, slot, vec!["taskmanager.sh".into()]);
    let rest = json!({
        "env": [{"name": "STREAMJOB_POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "resources": resources(flink.task_manager.as_ref(), config::memory(flink).1),
    });
    merge(&mut main, &rest);
    // By default a pod on a lost node is evicted, and so replaced, only five minutes later.
    let leave = |taint| json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0});
    let tolerations = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"].map(leave);
    json!({"containers": [main], "tolerations": tolerations})
}

/// The Service by which TaskManagers find their JobManager.
pub fn service(builder: &PodBuilder) -> Value {
    let job = &builder.owner.name;
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": service_name(builder),
            "labels": {JOB_LABEL: job, "app.kubernetes.io/managed-by": "streamjob"},
            "ownerReferences": [builder.owner],
        },
        "spec": {
            "clusterIP": "None",
            // The name must still resolve while the pod is terminating, for the last savepoint.
            "publishNotReadyAddresses": true,
            "selector": {JOB_LABEL: job, ROLE_LABEL: "worker"},
            "ports": [{"name": "rest", "port": REST_PORT}],
        },
    })
}

fn service_name(builder: &PodBuilder) -> String {
    format!("flink-{}", name_prefix(builder.owner, ""))
}

fn host_name(slot: &Slot) -> String {
    format!("jobmanager-{}", slot.attempt)
}

fn address(builder: &PodBuilder, slot: &Slot) -> String {
    format!("{}.{}", host_name(slot), service_name(builder))
}

/// A container in which the image's entry point runs `start.sh` with `arguments`.
fn process(builder: &PodBuilder, flink: &Flink, slot: &Slot, arguments: Vec<String>) -> Value {
    let spec = &builder.revision.spec;
    let mut variables = vec![variable("STREAMJOB_FLINK_CONFIG", config::lines(spec, flink, &address(builder, slot)))];
    let storage = spec.storage().filter(|storage| storage.url.starts_with("s3://"));
    variables.extend(storage.into_iter().flat_map(bucket));
    let jar_scheme = flink.jar.as_ref().and_then(|jar| Some(jar.split_once("://")?.0));
    if storage.is_some() || matches!(jar_scheme, Some("s3" | "s3a" | "s3p")) {
        variables.push(variable("STREAMJOB_FLINK_S3", true));
    }
    let args = ["bash", "-c", START, "start.sh"].map(String::from).into_iter().chain(arguments).collect();
    let program = Program { image: Some(flink.image.clone()), args: Some(args), ..Program::default() };
    container::program(MAIN, &program, &variables)
}

/// Both of Flink's S3 plugins take keys from the environment, which keeps them out of its
/// configuration and so out of its REST API.
fn bucket(storage: &Storage) -> Vec<Value> {
    let keys = storage.secret_name.iter().flat_map(|secret| {
        BUCKET_KEYS.map(|key| {
            let source = json!({"name": secret, "key": key, "optional": key == "AWS_SESSION_TOKEN"});
            json!({"name": key, "valueFrom": {"secretKeyRef": source}})
        })
    });
    let region = storage.region.iter().map(|region| variable("AWS_REGION", region));
    keys.chain(region).collect()
}

fn resources(process: Option<&FlinkProcess>, mebibytes: u32) -> Value {
    let (memory, cpu) = (format!("{mebibytes}Mi"), process.and_then(FlinkProcess::millicores));
    json!({"requests": {"memory": memory, "cpu": cpu.map(|cpu| format!("{cpu}m"))}, "limits": {"memory": memory}})
}
