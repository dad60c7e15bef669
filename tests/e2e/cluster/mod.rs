//! The operator, installed with Helm, on real kubelets.

mod alone;
mod cache;
mod crashes;
mod damage;
mod deletion;
mod flights;
mod holds;
mod in_place;
mod memory;
#[cfg(feature = "pipeline")]
mod monitoring;
mod outages;
mod policy;
mod ports;
mod refusals;
mod standby;
mod strategies;

use serde_json::{Value, json};
use streamjob::api::{Phase, Reason, Status};

use crate::support::cluster::{Job, ready};

fn fixed_delay(attempts: u32, delay: &str) -> Value {
    json!({"type": "FixedDelay", "attempts": attempts, "delay": delay})
}

/// A pod template that sets fields of the container `worker`.
fn worker_container(fields: Value) -> Value {
    json!({"spec": {"containers": [crate::support::cluster::merged(json!({"name": "worker"}), fields)]}})
}

/// Who failed and why, oldest first.
fn causes(status: &Status) -> Vec<(u32, Reason)> {
    status.failures.iter().map(|failure| (failure.worker.unwrap(), failure.reason)).collect()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    // Shown with `RUST_TEST_NOCAPTURE=1`, to read what users read.
    println!("says: {message}");
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

/// The job runs, and nothing was ever counted against it.
#[track_caller]
fn assert_unharmed(job: &Job) -> Status {
    let status = job.until("Ready", |status| ready(status).status == "True");
    assert_eq!((status.phase, status.restarts, causes(&status)), (Phase::Running, 0, vec![]), "{}", job.name);
    status
}
