//! The pods that the operator builds.

mod builder;
mod container;
mod flink;
mod in_place;
mod merge;
mod names;
mod request;
mod rules;
mod sidecar;
mod workload;

pub use builder::PodBuilder;
pub use flink::service;
pub use names::{ATTEMPT_LABEL, JOB_LABEL, REVISION_LABEL, ROLE_LABEL, WORKER_LABEL, savepoint_pod_name, site};
pub use request::{create, refusal};
pub use rules::check_for_cluster;
pub use streamjob_api::containers::{MAIN, SIDECAR};
