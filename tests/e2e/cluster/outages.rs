//! The bucket goes away.

use super::*;
use crate::support::{
    cluster::{Counter, Namespace, host, nodes, s3_address},
    proxy::Proxy,
};

#[test]
fn a_minute_without_the_bucket_spends_no_restart_during_a_run_or_a_restore() {
    let Some(ns) = Namespace::with_nodes("outage") else { return };
    let proxy = Proxy::start(&format!("{}:0", host()), s3_address());
    // Input keeps coming while nothing can be saved or published, which is the worst case for memory.
    let start = |name| {
        let counter = Counter::new(&ns, name);
        let mut spec = counter.spec(json!({"checkpointing": {"storage": ns.storage(&proxy.endpoint())}}));
        for sink in spec["pipeline"]["sinks"].as_array_mut().unwrap() {
            sink["file"]["endpoint"] = json!(proxy.endpoint());
        }
        (ns.job(name, spec), counter)
    };
    let [(running, running_counter), (restoring, restoring_counter)] = ["running", "restoring"].map(start);
    for (job, counter) in [(&running, &running_counter), (&restoring, &restoring_counter)] {
        counter.assert_exact();
        job.until_phase(Phase::Running);
    }
    let memory = || [0, 1].map(|worker| nodes::memory(&running.pod(1, worker), "worker")).iter().sum::<u64>();
    let before = memory();

    proxy.refuse();
    restoring.kill(1);
    running_counter.feed_rows(50_000);
    restoring.until("a second attempt", |status| status.attempt == 2);
    let newest = restoring.log_entries().last().unwrap()["history"]["resume"].as_u64();
    for job in [&running, &restoring] {
        assert_says(
            &job.until_reason(&["StorageUnavailable", "SinkUnavailable"]),
            &["s3://checkpoints/", "no restart is spent"],
        );
    }
    // A hold becomes Stalled after a minute.
    for job in [&running, &restoring] {
        job.until("Stalled", |status| status.condition("Stalled").unwrap().status == "True");
    }
    assert_eq!(restoring.status().condition("CheckpointHealthy").unwrap().status, "False");
    let after = memory();
    assert!(after < before + (64 << 20), "memory grew from {before} to {after} bytes");

    proxy.forward();
    running_counter.assert_carries_on();
    assert_eq!(assert_unharmed(&running).attempt, 1);
    let status = restoring.until_running_after(1);
    assert_eq!((status.attempt, status.restarts, status.restored_from.map(|from| from.id)), (2, 1, newest));
    restoring_counter.assert_carries_on();
}
