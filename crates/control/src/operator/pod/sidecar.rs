//! The containers of a program that checkpoints.
//!
//! Ours is a native sidecar. Its startup probe holds the program back until the state is restored,
//! and the program's liveness probe asks it too, so the kubelet stops a program that is no longer
//! wanted or has lost its sidecar. That works for any image and any user, and needs no privilege.

use serde_json::{Value, json};
use streamjob_api::{containers::KEEPER, protocol::ADMIN_PORT};
use streamjob_worker::sidecar;

use super::{
    MAIN,
    builder::PodBuilder,
    container::{base, variable},
    names::{SCRATCH_DIR, SCRATCH_VOLUME},
};

/// Between SIGTERM and SIGKILL. The sidecar waits a little longer before its last snapshot.
const STOP_SECONDS: u32 = 10;

/// The part of a pod's spec that runs `program` with `ours` as its native sidecar.
pub fn containers(builder: &PodBuilder, mut ours: Value, mut program: Value) -> Value {
    let lock = format!("{SCRATCH_DIR}/sidecar.lock");
    let probe = |failures: i32| {
        let request = json!({"path": sidecar::WANTED_PATH, "port": ADMIN_PORT});
        json!({"httpGet": request, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": failures})
    };

    let mut keeper = base(KEEPER, None);
    for field in ["image", "imagePullPolicy", "command", "securityContext"] {
        keeper[field] = ours[field].clone();
    }
    keeper["env"] = json!([variable(sidecar::KEEP, &lock), variable("TOKIO_WORKER_THREADS", 1)]);
    keeper["volumeMounts"] = json!([{"name": SCRATCH_VOLUME, "mountPath": SCRATCH_DIR, "readOnly": true}]);

    ours["restartPolicy"] = json!("Always");
    // A restore waits out any outage, so the kubelet must never give up on it.
    ours["startupProbe"] = probe(i32::MAX);
    append(&mut ours["env"], variable(sidecar::LOCK, &lock));
    // The sidecar runs as the program's user, or it could not read state files that only their owner may read.
    let template = builder.revision.spec.pod_template.as_ref().unwrap_or(&Value::Null);
    let patches = template["spec"]["containers"].as_array().into_iter().flatten();
    for patch in patches.filter(|patch| patch["name"] == MAIN) {
        for field in ["runAsUser", "runAsNonRoot"] {
            ours["securityContext"][field] = patch["securityContext"][field].clone();
        }
    }

    // Two failures, so that one lost request does not end a healthy program.
    program["livenessProbe"] = probe(2);
    program["livenessProbe"]["terminationGracePeriodSeconds"] = json!(STOP_SECONDS);
    append(&mut program["env"], variable(sidecar::STATE_DIR, sidecar::STATE_MOUNT));
    append(&mut program["env"], variable(sidecar::COMMITTED_DIR, sidecar::COMMITTED_MOUNT));
    for (folder, path, read_only) in [
        (sidecar::STATE_FOLDER, sidecar::STATE_MOUNT, false),
        (sidecar::COMMITTED_FOLDER, sidecar::COMMITTED_MOUNT, true),
        (sidecar::STARTED_FOLDER, sidecar::STARTED_MOUNT, true),
    ] {
        let mount = json!({"name": SCRATCH_VOLUME, "subPath": folder, "mountPath": path, "readOnly": read_only});
        append(&mut program["volumeMounts"], mount);
    }

    // The shared namespace is how the sidecar sees that the program's last process has gone.
    json!({"shareProcessNamespace": true, "initContainers": [ours], "containers": [program, keeper]})
}

fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
