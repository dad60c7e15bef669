//! The configuration that a JobManager and its TaskManagers share.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use streamjob_api::{Flink, Spec};
use streamjob_worker::flink::REST_PORT;

const HUNDRED_DAYS: &str = "8640000000";

/// What `config` may change. Flink 1.19 reads most of these times only as bare milliseconds.
const DEFAULTS: [(&str, &str); 5] = [
    // A TaskManager that is slow to come, or to be replaced, is waited for and spends no budget.
    ("resourcemanager.standalone.start-up-time", "0"),
    ("slot.request.timeout", HUNDRED_DAYS),
    // TaskManagers start before their JobManager listens, and would try again only every 10 s.
    ("cluster.registration.error-delay", "1000"),
    // Or a TaskManager would exit, and so spend a restart, while the JobManager waits out an outage.
    ("taskmanager.registration.timeout", HUNDRED_DAYS),
    // The REST API answers from a cache of this age.
    ("web.refresh-interval", "1000"),
];

const FIXED: [(&str, &str); 13] = [
    ("jobmanager.bind-host", "0.0.0.0"),
    ("taskmanager.bind-host", "0.0.0.0"),
    ("rest.bind-address", "0.0.0.0"),
    ("taskmanager.data.port", "6121"),
    ("taskmanager.rpc.port", "6122"),
    ("jobmanager.rpc.port", "6123"),
    ("blob.server.port", "6124"),
    ("metrics.internal.query-service.port", "6126"),
    ("high-availability.type", "NONE"),
    ("web.submit.enable", "false"),
    ("web.cancel.enable", "false"),
    // The JobManager stays until the sidecar has read how the job ended, also if `main` threw.
    ("execution.shutdown-on-application-finish", "false"),
    ("execution.submit-failed-job-on-application-error", "true"),
];

/// Options that Flink 1.20 renamed, with the names that 1.19 knows. Both are set.
const RENAMED: [(&str, &str); 4] = [
    ("execution.checkpointing.num-retained", "state.checkpoints.num-retained"),
    ("execution.checkpointing.storage", "state.checkpoint-storage"),
    ("execution.checkpointing.create-subdir", "state.checkpoints.create-subdir"),
    ("execution.state-recovery.claim-mode", "execution.savepoint-restore-mode"),
];

/// The JobManager's and a TaskManager's memory, in MiB. The defaults are Flink's.
pub fn memory(flink: &Flink) -> (u32, u32) {
    let (job_manager, task_manager) = (flink.job_manager.as_ref(), flink.task_manager.as_ref());
    (
        job_manager.and_then(|process| process.mebibytes()).unwrap_or(1600),
        task_manager.and_then(|process| process.mebibytes()).unwrap_or(1728),
    )
}

/// The lines that override the image's configuration. `start.sh` expects each to start with its key in double
/// quotes.
pub fn lines(spec: &Spec, flink: &Flink, job_manager: &str) -> String {
    let mut options: BTreeMap<String, Value> = DEFAULTS.map(|(key, value)| (key.into(), value.into())).into();
    if flink.jar.as_ref().is_some_and(|jar| jar.starts_with("http://")) {
        options.insert("user.artifacts.raw-http-enabled".into(), "true".into());
    }
    options.extend(flink.options());
    let mut set = |key: &str, value: &dyn ToString| options.insert(key.into(), value.to_string().into());
    for (key, value) in FIXED {
        set(key, &value);
    }
    set("rest.port", &REST_PORT);
    set("jobmanager.rpc.address", &job_manager);
    set("parallelism.default", &spec.parallelism);
    set("taskmanager.numberOfTaskSlots", &flink.slots());
    set("jobmanager.memory.process.size", &format!("{}m", memory(flink).0));
    set("taskmanager.memory.process.size", &format!("{}m", memory(flink).1));
    if let Some(checkpointing) = &spec.checkpointing {
        set("execution.checkpointing.interval", &format!("{}ms", checkpointing.interval().millis()));
        set("execution.checkpointing.timeout", &format!("{}ms", checkpointing.timeout().millis().max(10)));
        set("execution.checkpointing.num-retained", &checkpointing.retain());
        set("execution.checkpointing.storage", &"filesystem");
        set("execution.checkpointing.create-subdir", &true);
        set("execution.checkpointing.externalized-checkpoint-retention", &"RETAIN_ON_CANCELLATION");
        // The first checkpoint is then a full one, so no run needs the files of an earlier one.
        set("execution.state-recovery.claim-mode", &"NO_CLAIM");
    }
    if let Some(storage) = spec.storage().filter(|storage| storage.url.starts_with("s3://")) {
        if let Some(endpoint) = &storage.endpoint {
            set("s3.endpoint", endpoint);
            set("s3.path.style.access", &true);
        }
        if let Some(region) = &storage.region {
            set("s3.endpoint.region", region);
        }
    }
    for (name, former) in RENAMED {
        options.extend(options.get(name).map(|value| (former.into(), value.clone())));
    }
    // JSON is YAML, and keeps any text on one line.
    options.iter().map(|(key, value)| format!("{}: {value}\n", json!(key))).collect()
}
