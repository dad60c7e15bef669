//! Nodes that are drained or lost.

use std::time::{Duration, Instant};

use kube::ResourceExt;

use crate::{
    cluster::*,
    support::{
        cluster::{
            Counter, Namespace,
            nodes::{self, NODES},
            operator, try_kubectl,
        },
        wait::{self, PATIENCE},
    },
};

#[test]
fn a_drain_and_repeated_evictions_leave_a_budget_of_one_untouched() {
    let Some(ns) = Namespace::alone("drain") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"restartStrategy": fixed_delay(1, "1s")})));
    counter.assert_exact();
    job.until_phase(Phase::Running);

    let node = nodes::of(&job.pod(1, 0)).to_owned();
    let cordon = nodes::cordon(&node);
    counter.feed();
    ns.kubectl(&["drain", &node, "--delete-emptydir-data", "--ignore-daemonsets", "--force", "--timeout", "90s"]);
    let mut status = job.until_running_after(1);
    assert!((0..2).all(|worker| nodes::of(&job.pod(status.attempt, worker)) != node));
    drop(cordon);
    for worker in [0, 1] {
        counter.feed();
        let name = job.pod(status.attempt, worker).name_any();
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        let path = format!("/api/v1/namespaces/{}/pods/{name}/eviction", ns.name);
        try_kubectl(&["create", "--raw", &path, "--filename", "-"], &eviction.to_string()).unwrap();
        status = job.until_running_after(status.attempt);
    }
    let reasons: Vec<_> = status.failures.iter().map(|failure| failure.reason).collect();
    assert_eq!((status.restarts, reasons), (0, vec![Reason::Disrupted; 3]));
    assert_says(&job.until_event("was disrupted"), &["EvictionByEvictionAPI", "spends no budget"]);

    assert_eq!(job.until_running_after(job.kill(0)).restarts, 1);
    counter.assert_carries_on();
    operator::until_available();
}

#[test]
fn jobs_leave_an_unplugged_node_within_15_seconds_and_its_workers_commit_nothing() {
    let Some(ns) = Namespace::alone("unplugged") else { return };
    let leader = operator::leader();
    let (safe, lost) = (nodes::of(&leader), NODES.into_iter().find(|node| *node != nodes::of(&leader)).unwrap());
    let start = |name, template| {
        let counter = Counter::new(&ns, name);
        let job = ns.job(name, counter.spec(json!({"checkpointing": {"retain": 1000}, "podTemplate": template})));
        counter.assert_exact();
        job.until_phase(Phase::Running);
        (job, counter)
    };
    // Both workers of this job are on the lost node and still reach each other, so only the log can fence them.
    let cordon = nodes::cordon(safe);
    let whole = start("whole", json!(null));
    drop(cordon);
    let spread = json!({
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"streamjob.dev/job": "split", "streamjob.dev/attempt": "1"}},
    });
    let jobs = [whole, start("split", json!({"spec": {"topologySpreadConstraints": [spread]}}))];

    let cut = nodes::cut(lost);
    let since = Instant::now();
    let statuses = jobs.each_ref().map(|(job, _)| job.until_running_after(1));
    let took = since.elapsed();
    println!("running elsewhere after {took:?}");
    for ((job, counter), status) in jobs.iter().zip(&statuses) {
        assert!((0..2).all(|worker| nodes::of(&job.pod(status.attempt, worker)) == safe));
        let failure = &status.failures[0];
        assert_eq!((failure.reason, nodes::of(&job.pod(1, failure.worker.unwrap()))), (Reason::Unresponsive, lost));
        assert_says(&job.until_event("restart 1 in"), &["worker", "from checkpoint"]);
        counter.assert_carries_on();
    }

    drop(cut);
    for (job, counter) in &jobs {
        wait::until("the old pods to go", PATIENCE, || job.pods("streamjob.dev/attempt=1").is_empty().then_some(()));
        counter.assert_carries_on();
        let writers: Vec<_> = job.log_entries().iter().map(|entry| entry["writer"]["attempt"].as_u64()).collect();
        assert!(writers.is_sorted() && writers[0] == Some(1), "{writers:?}");
        let status = job.status();
        assert_eq!((status.phase, status.restarts, status.failures.len()), (Phase::Running, 1, 1));
    }
    operator::until_available();
    assert!(took < Duration::from_secs(15), "it took {took:?}");
}
