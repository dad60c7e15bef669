//! Deaths that are easy to miss, or to blame on the wrong worker.

use super::*;
use crate::support::{
    cluster::{BUSYBOX_IMAGE, Counter, Namespace, busybox, host, nodes, s3_address},
    proxy::Proxy,
    wait::{self, PATIENCE},
};

/// Saves its attempt's number. In the first, worker 1 runs out of memory once that is committed.
const OUT_OF_MEMORY: &str = r#"
trap 'exit 0' TERM
cd "$STREAMJOB_STATE_DIR"
echo "found state: $(cat $STREAMJOB_WORKER)"
echo "$STREAMJOB_WORKER of attempt $STREAMJOB_ATTEMPT" >.new && mv .new $STREAMJOB_WORKER
until [ -e "$STREAMJOB_COMMITTED_DIR/$STREAMJOB_WORKER" ]; do sleep 0.2; done
[ $STREAMJOB_ATTEMPT.$STREAMJOB_WORKER = 1.1 ] && exec tail /dev/zero
sleep 600 & wait
"#;

#[test]
fn one_of_three_workers_out_of_memory_is_one_failure_that_names_it_and_its_limit() {
    let Some(ns) = Namespace::new("oom") else { return };
    let job = ns.job(
        "oom",
        json!({
            "parallelism": 3,
            "checkpointing": {"interval": "1s"},
            "restartStrategy": fixed_delay(3, "1s"),
            "program": {"image": BUSYBOX_IMAGE, "command": ["sh", "-c", OUT_OF_MEMORY]},
            "podTemplate": worker_container(json!({"resources": {"limits": {"memory": "32Mi"}}})),
        }),
    );
    let status = job.until_running_after(1);
    assert_eq!((status.restarts, causes(&status)), (1, vec![(1, Reason::OOMKilled)]));
    assert_says(&job.until_event("OOMKilled"), &["worker 1 was OOMKilled (limit 32Mi); restart 1 of 3 in 1s from"]);
    let restored = || job.log(2, 1).contains("found state: 1 of attempt 1").then_some(());
    wait::until("worker 1 to find its state", PATIENCE, restored);
}

#[test]
fn a_sidecar_that_never_exits_hides_neither_a_crash_nor_completion() {
    let Some(ns) = Namespace::with_nodes("sidecar") else { return };
    let counter = Counter::new(&ns, "count");
    let sidecar = busybox("mesh", "sleep 3600");
    let template = json!({"spec": {"containers": [sidecar], "terminationGracePeriodSeconds": 3}});
    let job = ns.job("count", counter.spec(json!({"podTemplate": template})));
    counter.assert_exact();
    job.until_phase(Phase::Running);
    job.until_running_after(job.kill(0));
    counter.assert_carries_on();

    let mut finite = counter.spec(json!({}));
    finite["pipeline"]["sources"][0]["file"]["watch"] = json!(false);
    job.patch(finite);
    let status = job.until_phase(Phase::Completed);
    assert_eq!((status.restarts, causes(&status)), (1, vec![(0, Reason::Crashed)]));
    assert_says(&ready(&status).message, &["200 records read"]);
    let running = || ns.pods("").iter().any(|pod| pod.status.as_ref().unwrap().phase.as_deref() == Some("Running"));
    wait::until("the sidecars to be stopped", PATIENCE, || (!running()).then_some(()));
    counter.assert_exact();
}

#[test]
fn a_pod_that_fails_with_no_container_status_is_a_failure_in_the_kubelets_words() {
    let Some(ns) = Namespace::with_nodes("rejected") else { return };
    let counter = Counter::new(&ns, "count");
    // `nodeName` bypasses the scheduler, so that it is the kubelet that rejects the pod.
    let mut template = worker_container(json!({"resources": {"requests": {"cpu": "1000"}}}));
    template["spec"]["nodeName"] = json!(nodes::NODES[0]);
    let changes = json!({"parallelism": 1, "restartStrategy": fixed_delay(1, "1s"), "podTemplate": template});
    let job = ns.job("count", counter.spec(changes));

    let status = job.until_phase(Phase::Failed);
    assert_eq!((&*ready(&status).reason, status.restarts), ("RestartsExhausted", 1));
    assert_says(&ready(&status).message, &["worker 0", "OutOfcpu"]);
    job.patch(json!({"podTemplate": null}));
    counter.assert_exact();
}

#[test]
fn a_worker_that_cannot_create_a_thread_is_the_cause_and_the_next_attempt_is_clean() {
    let Some(ns) = Namespace::with_nodes("threads") else { return };
    let proxy = Proxy::start(&format!("{}:0", host()), s3_address());
    // Holds the workers in the middle of their start.
    proxy.refuse();
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"checkpointing": {"storage": ns.storage(&proxy.endpoint())}})));
    job.until_reason(&["StorageUnavailable"]);
    nodes::forbid_threads(&job.pod(1, 1), "worker");
    proxy.forward();

    job.until_running_after(1);
    counter.assert_carries_on();
    let status = job.status();
    assert_eq!((status.restarts, causes(&status)), (1, vec![(1, Reason::Crashed)]));
    assert_says(&status.failures[0].message, &["worker 1", "thread", "Resource temporarily unavailable"]);
}
