//! What the pods of every workload have in common: our container, and the pod around the containers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};
use streamjob_api::{
    compact,
    containers::{MAIN, SIDECAR},
    protocol::{ADMIN_PORT, CONTROL_PORT, SavepointTask, env},
};

use super::{
    container::{self, base, secret_volume, variable},
    merge,
    names::{CACHE_DIR, CACHE_VOLUME, SCRATCH_DIR, SCRATCH_VOLUME, site},
};
use crate::{
    operator::{Config, token},
    recovery::Revision,
};

const USER: u32 = 65532;
/// The user of the official Flink image. Ours beside it must be the same, to share its folders.
const FLINK_USER: u32 = 9999;

/// What all pods of one revision are built from.
pub struct PodBuilder<'a> {
    pub config: &'a Config,
    pub owner: &'a OwnerReference,
    pub revision: &'a Revision,
}

impl PodBuilder<'_> {
    /// A pod with these containers: our defaults, then the user's template, and last the fields that recovery
    /// depends on.
    pub(super) fn pod(&self, containers: Value) -> Value {
        let spec = &self.revision.spec;
        let secrets = spec.secret_names().into_iter().enumerate().map(|(index, name)| {
            // Optional, so that the worker starts and can say which Secret is missing.
            json!({"name": secret_volume(index), "secret": {"secretName": name, "optional": true, "defaultMode": 0o444}})
        });
        let cache = json!({"name": CACHE_VOLUME, "emptyDir": {"sizeLimit": spec.cache_volume_size()}});
        let scratch = json!({"name": SCRATCH_VOLUME, "emptyDir": {}});
        let volumes: Vec<_> = secrets.chain([scratch]).chain(spec.pipeline.is_some().then_some(cache)).collect();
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

    /// `streamjob worker`, serving the control port.
    pub(super) fn server_container(&self, identity: &[Value], token_secret: &str) -> Value {
        let variables = [
            json!({"name": env::TOKEN, "valueFrom": {"secretKeyRef": {"name": token_secret, "key": token::ENTRY}}}),
            // Without a limit of its own, this is the node's memory.
            json!({"name": env::MEMORY_LIMIT, "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}),
            variable(env::LISTEN, self.any_address(CONTROL_PORT)),
            variable(env::ADMIN_LISTEN, self.any_address(ADMIN_PORT)),
        ];
        let mut container = self.our_container(&[identity, &variables].concat());
        container["ports"] = json!([{"name": "control", "containerPort": CONTROL_PORT}, {"name": "metrics", "containerPort": ADMIN_PORT}]);
        container
    }

    pub(super) fn savepoint_container(&self, task: &SavepointTask) -> Value {
        self.our_container(&[variable(env::SAVEPOINT_TASK, compact(task))])
    }

    /// Pods have an address of the same family as the API server's Service.
    fn any_address(&self, port: u16) -> String {
        let v6 = std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| host.contains(':'));
        format!("{}:{port}", if v6 { "[::]" } else { "0.0.0.0" })
    }

    pub(super) fn our_container(&self, variables: &[Value]) -> Value {
        let spec = &self.revision.spec;
        let secrets = site(spec).secrets.into_values().enumerate();
        let secrets =
            secrets.map(|(index, path)| json!({"name": secret_volume(index), "mountPath": path, "readOnly": true}));
        let mut mounts: Vec<_> = secrets.chain([json!({"name": SCRATCH_VOLUME, "mountPath": SCRATCH_DIR})]).collect();
        let log_format = std::env::var(env::LOG_FORMAT).map(|format| variable(env::LOG_FORMAT, format));
        let own = [variable(env::REPORT_FILE, "/dev/termination-log"), variable("TMPDIR", SCRATCH_DIR)];
        let mut env: Vec<_> = variables.iter().cloned().chain(own).chain(log_format).collect();
        if spec.pipeline.is_some() {
            mounts.push(json!({"name": CACHE_VOLUME, "mountPath": CACHE_DIR}));
            env.push(variable(env::CACHE_DIR, CACHE_DIR));
        }
        let mut container = base(if spec.pipeline.is_none() { SIDECAR } else { MAIN }, Some(&self.revision.image));
        let rest = json!({
            "imagePullPolicy": self.config.worker_pull_policy,
            "command": ["/usr/local/bin/streamjob", "worker"],
            "env": env,
            "volumeMounts": mounts,
            "securityContext": {"readOnlyRootFilesystem": true},
        });
        merge::merge(&mut container, &rest);
        container
    }
}
