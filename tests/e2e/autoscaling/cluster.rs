use std::os::unix::process::CommandExt;

use serde_json::json;
use streamjob::api::{Phase, Status};

use super::{PARTITIONS, assert_exact, overload, spec};
use crate::support::{
    cluster::{self, Namespace, PYTHON_IMAGE, busybox, merged},
    kafka::{Brokers, Kafka},
    output,
    run::binary,
};

/// The job's pods can be scheduled only while this pod exists, and those that run are not affected when it goes.
fn make_room(namespace: &Namespace) {
    let spec = json!({
        "containers": [busybox("room", "sleep 3600")],
        "terminationGracePeriodSeconds": 0,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    });
    let metadata = json!({"name": "room", "labels": {"room": "true"}});
    namespace.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
}

#[test]
fn a_job_runs_on_without_room_then_scales_up_clears_its_backlog_and_scales_down() {
    let Some(namespace) = Namespace::new("autoscaling") else { return };
    let Some(brokers) = Brokers::shared(&cluster::host()) else { return };
    let kafka = Kafka::named(brokers, &namespace.name, PARTITIONS).created(&[]);
    make_room(&namespace);
    let near_room = json!({"labelSelector": {"matchLabels": {"room": "true"}}, "topologyKey": "kubernetes.io/os"});
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near_room]}});
    let mut spec =
        merged(spec(&kafka, namespace.file("out")), json!({"podTemplate": {"spec": {"affinity": affinity}}}));
    spec["pipeline"]["steps"][0]["function"]["image"] = PYTHON_IMAGE.into();
    let job = namespace.job("counts", spec);
    let first = job.until_phase(Phase::Running).attempt;
    namespace.kubectl(&["delete", "pod", "room"]);

    let mut most = 0;
    let sent = overload(&kafka, || {
        let is_withdrawn =
            |status: &Status| status.autoscaling.as_ref().is_some_and(|it| it.reason == "WorkersCannotStart");
        let status = job.until("the request to be withdrawn", is_withdrawn);
        assert_eq!((status.phase, status.attempt, status.workers), (Phase::Running, first, 1));
        assert!(job.until_event("staying at 1 worker").contains("affinity"));
        make_room(&namespace);
        most = job.until_running_after(first).workers;
    });
    job.until_event(&format!("from 1 to {most} workers"));
    job.until("the backlog to be cleared", |status| status.records.is_some_and(|records| records.written == sent));
    let status = job.until("fewer workers", |status| status.workers < most && status.phase == Phase::Running);
    job.until_event("which would have been enough for 10s");

    assert_eq!((status.restarts, status.failures), (0, Vec::new()));
    let written =
        namespace.kubectl(&["get", "sj", "counts", "-o", "jsonpath={.metadata.generation} {.spec.parallelism}"]);
    assert_eq!(written, "1 1");
    let mut plugin = cluster::command(binary());
    let screen = output(plugin.arg0("kubectl-streamjob").args(["status", "counts", "--namespace", &namespace.name]));
    assert!(screen.contains("1 to 3 workers; ScalingDown: from"), "{screen}");
    assert_exact(namespace.bucket.published(&namespace.key("out")), sent);
}
