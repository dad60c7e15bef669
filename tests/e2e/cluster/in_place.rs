//! Pods that serve one attempt after another.

use std::collections::BTreeMap;

use kube::ResourceExt;

use super::*;
use crate::support::{
    cluster::{self, BUSYBOX_IMAGE, Counter, Namespace, nodes},
    wait::{self, PATIENCE},
};

/// The UID of each worker's pod, once the selector in status finds exactly these.
#[track_caller]
fn pods(job: &Job) -> BTreeMap<String, String> {
    wait::until("the selector to find the workers", PATIENCE, || {
        let status = job.until_phase(Phase::Running);
        let pods = job.namespace.pods(&status.selector.unwrap());
        let pods = pods.iter().map(|pod| (pod.labels()["streamjob.dev/worker"].clone(), pod.uid().unwrap()));
        Some(BTreeMap::from_iter(pods)).filter(|pods| pods.len() == status.workers as usize)
    })
}

fn logs(job: &Job, options: &[&str]) -> String {
    let mut command = cluster::command(env!("CARGO_BIN_EXE_streamjob"));
    crate::support::output(command.args(["logs", &job.name, "-n", &job.namespace.name]).args(options))
}

#[track_caller]
fn until_nothing_runs(ns: &Namespace) {
    let is_over = |pod| matches!(json!(pod)["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    wait::until("all pods to end", PATIENCE, || ns.pods("").into_iter().all(is_over).then_some(()));
}

#[test]
fn a_killed_or_frozen_worker_keeps_every_pod_and_a_deleted_pod_alone_is_replaced() {
    let Some(ns) = Namespace::with_nodes("in-place") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"restartStrategy": fixed_delay(5, "0s")})));
    counter.assert_exact();
    let first = pods(&job);

    job.until_running_after(job.signal_worker(1, "KILL"));
    counter.assert_carries_on();
    assert_says(&job.status().failures[0].message, &["worker 1 was killed by signal 9", "\n", "attempt 1 has no"]);
    assert_eq!(pods(&job), first);
    assert_says(&nodes::worker_environment(&job.pod(2, 1)), &["STREAMJOB_ATTEMPT=2\0"]);
    let line_with = |logs: &str, text| logs.lines().find(|line| line.contains(text)).unwrap_or_default().to_owned();
    // This tail begins in the middle of the first attempt.
    let tail = (logs(&job, &["--worker", "0"]).lines().count() - 1).to_string();
    for options in [&["--worker", "0"][..], &["--worker", "0", "--tail", &tail]] {
        let logs = logs(&job, options);
        assert_says(&line_with(&logs, "worker 1 went away"), &["[attempt 1 worker 0]"]);
        assert_says(&line_with(&logs, "resumes from checkpoint"), &["[attempt 2 worker 0]"]);
    }

    job.until_running_after(job.signal_worker(0, "STOP"));
    counter.assert_carries_on();
    assert_eq!(pods(&job), first);
    let failed = logs(&job, &["--failed"]);
    assert!(failed.contains("resumes") && failed.lines().all(|it| it.starts_with("[attempt 2 worker 0]")), "{failed}");

    ns.kubectl(&["delete", "pod", &job.pod(3, 1).name_any(), "--wait=false"]);
    let status = job.until_running_after(3);
    counter.assert_carries_on();
    let last = pods(&job);
    assert!(last["0"] == first["0"] && last["1"] != first["1"], "{first:?} became {last:?}");
    assert_eq!(causes(&status), [(1, Reason::Crashed), (0, Reason::Unresponsive), (1, Reason::PodDeleted)]);

    job.patch(json!({"suspend": true}));
    wait::until("the pods to go", PATIENCE, || ns.pods("").is_empty().then_some(()));
}

#[test]
fn a_rescale_changes_only_the_difference_once_there_is_room_and_an_edit_of_the_sql_no_pod() {
    let Some(ns) = Namespace::with_nodes("in-place-edits") else { return };
    let counter = Counter::new(&ns, "count");
    let mut spec = counter.spec(json!({}));
    let job = ns.job("count", spec.clone());
    counter.assert_exact();
    let first = pods(&job);

    ns.kubectl(&["create", "quota", "few", "--hard", "pods=2"]);
    let is_enforced = || ns.kubectl(&["get", "quota", "few", "-o", "jsonpath={.status.used.pods}"]) == "2";
    wait::until("the quota to count the pods", PATIENCE, || is_enforced().then_some(()));
    job.patch(json!({"parallelism": 3}));
    assert_says(&job.until_reason(&["QuotaExceeded"]), &["an added worker cannot start", "attempt 1 is running on 2"]);
    counter.assert_carries_on();
    ns.kubectl(&["delete", "quota", "few"]);
    let attempt = job.until_running_after(1).attempt;
    let grown = pods(&job);
    assert_eq!((grown.len(), &grown["0"], &grown["1"]), (3, &first["0"], &first["1"]));
    assert_says(&nodes::worker_environment(&job.pod(attempt, 0)), &["STREAMJOB_PARALLELISM=3\0"]);
    counter.assert_carries_on();

    spec["pipeline"]["steps"][0]["sql"] = json!("SELECT k, count(*) AS n FROM events WHERE id >= 0 GROUP BY k");
    job.patch(spec.clone());
    job.until_running_after(attempt);
    assert_eq!(pods(&job), first);
    counter.assert_carries_on();
    assert_unharmed(&job);

    spec["pipeline"]["sources"][0]["file"]["watch"] = json!(false);
    job.patch(spec);
    job.until_phase(Phase::Completed);
    until_nothing_runs(&ns);
    assert_says(&logs(&job, &[]), &["ended: Completed"]);
}

#[test]
fn a_pipeline_out_of_memory_is_named_so_and_loses_its_pod() {
    let Some(ns) = Namespace::new("in-place-memory") else { return };
    let counter = Counter::new(&ns, "count");
    let template = worker_container(json!({"resources": {"limits": {"memory": "100Mi"}}}));
    let changes = json!({"parallelism": 1, "restartStrategy": fixed_delay(1, "0s"), "podTemplate": template});
    let mut spec = counter.spec(changes);
    spec["pipeline"]["steps"][0]["sql"] = json!("SELECT k, md5(repeat('x', 2000000 + id)) AS n FROM events");
    let job = ns.job("count", spec);
    let status = job.until_phase(Phase::Failed);
    assert_eq!(causes(&status), [(0, Reason::OOMKilled); 2]);
    assert_says(&status.failures[0].message, &["limit 100Mi"]);
    assert!(job.pod(2, 0).name_any().ends_with("-2-0"));
}

/// Leaves a file and a daemon in its container, and fails once its state is committed. From attempt 3 on it fails
/// sooner than any checkpoint comes.
const LEAVES_FILES: &str = r#"
echo $STREAMJOB_ATTEMPT >>/tmp/attempts
echo "$GREETING$SSL_CERT_FILE in $PWD of $AWS_REGION: attempts" $(cat /tmp/attempts), state $(cat $STREAMJOB_STATE_DIR/0), $(pidof sleep | wc -w) daemons
[ $STREAMJOB_ATTEMPT -ge 3 ] && echo "gave up" >&2 && exit 4
setsid sleep 600 &
cd $STREAMJOB_STATE_DIR; echo $STREAMJOB_ATTEMPT >.0; mv .0 0
until [ "$(cat $STREAMJOB_COMMITTED_DIR/0)" = $STREAMJOB_ATTEMPT ]; do usleep 100000; done 2>/dev/null
exit 3
"#;

#[test]
fn a_program_that_asks_for_it_keeps_its_files_until_it_has_failed_three_times_without_a_checkpoint() {
    let Some(ns) = Namespace::new("in-place-program") else { return };
    let (command, env) = (json!(["sh", "-c", LEAVES_FILES]), json!([{"name": "GREETING", "value": "hello"}]));
    let spec = json!({
        "checkpointing": {"interval": "3s"},
        "restartStrategy": fixed_delay(5, "0s"),
        "program": {"image": BUSYBOX_IMAGE, "command": command, "env": env, "restartInPlace": true},
        "podTemplate": {"spec": {"containers": [
            {"name": "worker", "workingDir": "/tmp"},
            {"name": "streamjob", "env": [{"name": "AWS_REGION", "value": "us-east-1"}]},
        ]}},
    });
    let refusal = ns.try_job("files", cluster::merged(spec.clone(), json!({"checkpointing": null}))).err().unwrap();
    assert_says(&refusal, &["restartInPlace needs checkpointing"]);
    let job = ns.job("files", spec);
    let follow = logs(&job, &["--follow"]);
    assert_says(
        &follow,
        &[
            "[attempt 2 worker 0] hello in /tmp of us-east-1: attempts 1 2, state 1, 0 daemons",
            "[attempt 4 worker 0] hello in /tmp of us-east-1: attempts 1 2 3 4, state 2, 0 daemons",
            "[attempt 6 worker 0] hello in /tmp of us-east-1: attempts 5 6, state 2, 0 daemons",
        ],
    );
    let status = job.until_phase(Phase::Failed);
    assert_eq!((status.restarts, causes(&status)), (5, vec![(0, Reason::Crashed); 6]));
    assert_says(&status.failures[5].message, &["the program exited with code 4", "gave up"]);
    until_nothing_runs(&ns);
    let failed = logs(&job, &["--failed"]);
    assert!(failed.contains("attempts 5 6,") && !failed.contains("[attempt 5"), "{failed}");
}
