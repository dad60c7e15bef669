//! Deleting a job loses nothing, and never hangs.

use super::*;
use crate::support::{
    cluster::{Counter, Namespace, host, s3_address},
    proxy::Proxy,
};

#[test]
fn a_job_applied_again_resumes_from_the_bucket_and_its_namespace_goes_with_the_bucket_down() {
    let Some(ns) = Namespace::new("deletion") else { return };
    let proxy = Proxy::start(&format!("{}:0", host()), s3_address());
    let counter = Counter::new(&ns, "count");
    let spec = counter.spec(json!({"checkpointing": {"storage": ns.storage(&proxy.endpoint())}}));
    let job = ns.job("count", spec.clone());
    counter.assert_exact();
    ns.kubectl(&["delete", "sj", "count"]);

    ns.job("count", spec);
    let status = assert_unharmed(&job);
    assert_says(&ready(&status).message, &["attempt 1 is running", "resumed from checkpoint"]);
    counter.assert_carries_on();

    proxy.refuse();
    job.until_reason(&["StorageUnavailable"]);
    ns.kubectl(&["delete", "namespace", &ns.name, "--timeout", "120s"]);
    assert!(!job.log_entries().is_empty());
}
