//! The names, labels and paths of the pods that the operator builds.

use std::path::Path;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use streamjob_api::{Spec, protocol::Site};
use xxhash_rust::xxh3::xxh3_64;

pub const JOB_LABEL: &str = "streamjob.dev/job";
pub const ATTEMPT_LABEL: &str = "streamjob.dev/attempt";
pub const WORKER_LABEL: &str = "streamjob.dev/worker";
pub const ROLE_LABEL: &str = "streamjob.dev/role";
pub const REVISION_LABEL: &str = "streamjob.dev/revision";

const SECRETS_DIR: &str = "/var/run/streamjob/secrets";
pub const SCRATCH_DIR: &str = "/var/run/streamjob/scratch";
pub const SCRATCH_VOLUME: &str = "streamjob-scratch";
pub const CACHE_DIR: &str = "/var/run/streamjob/cache";
pub const CACHE_VOLUME: &str = "streamjob-cache";

/// Where a worker finds things in its pod.
pub fn site(spec: &Spec) -> Site {
    let secrets = spec.secret_names().into_iter().map(|name| (name.into(), Path::new(SECRETS_DIR).join(name)));
    // A program that our worker starts runs in its image's working directory.
    let base_dir = if spec.program.is_some() && spec.restarts_in_place() { "." } else { "/" };
    Site { base_dir: base_dir.into(), scratch_dir: SCRATCH_DIR.into(), secrets: secrets.collect(), local: false }
}

pub fn savepoint_pod_name(savepoint: &OwnerReference) -> String {
    format!("{}-save", name_prefix(savepoint, ""))
}

/// The start of a pod's name. The hash keeps apart long names that differ only at the end, a job and a just deleted
/// one of the same name, and one revision and another.
pub fn name_prefix(owner: &OwnerReference, revision: &str) -> String {
    let name: String = owner.name.chars().take(36).map(|letter| if letter == '.' { '-' } else { letter }).collect();
    format!("{name}-{:08x}", xxh3_64(format!("{} {revision}", owner.uid).as_bytes()) >> 32)
}
