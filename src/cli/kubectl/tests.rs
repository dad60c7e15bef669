//! What the verbs print for given statuses.

use serde_json::{Value, json};
use streamjob_api::Timestamp;

use super::{
    change::{Goal, Outcome},
    checkpoints,
    job::Job,
    screen::screen,
    worker::Worker,
};

/// This many seconds after noon.
fn at(seconds: i64) -> Timestamp {
    Timestamp::constant(1_767_268_800 + seconds, 0)
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str, since: i64) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(since)})
}

fn checkpoint(id: u64, seconds: i64) -> Value {
    json!({"id": id, "time": at(seconds), "bytes": 2048, "duration": "40ms"})
}

fn failure(attempt: u32, seconds: i64, message: &str) -> Value {
    json!({"attempt": attempt, "time": at(seconds), "worker": 1, "reason": "Crashed", "message": message})
}

fn internal_status(budget: Value) -> Value {
    let storage = json!({"url": "s3://state/it's", "endpoint": "http://minio:9000"});
    let spec = json!({"parallelism": 2, "checkpointing": {"storage": storage}});
    json!({"applied": {"spec": spec, "image": "streamjob", "digest": "0"}, "budget": budget})
}

/// A job that runs, but for these fields of its status.
fn job(changes: Value) -> Job {
    let mut status = json!({
        "phase": "Running",
        "attempt": 1,
        "workers": 2,
        "observedGeneration": 1,
        "restartStrategy": {"type": "FixedDelay", "attempts": 3, "delay": "10s", "source": "Spec"},
        "conditions": [condition("Ready", true, "Running", "attempt 1 is running", 0)],
        "internal": internal_status(json!({})),
    });
    status.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let metadata = json!({"namespace": "shop", "name": "orders", "generation": 1});
    let object = json!({"metadata": metadata, "spec": {"parallelism": 5}, "status": status});
    Job::read(serde_json::from_value(object).unwrap()).unwrap()
}

fn worker(index: u32, state: &str) -> Worker {
    Worker { attempt: 4, index, pod: format!("orders-4-{index}"), state: state.into(), ..Worker::default() }
}

fn shown(changes: Value) -> String {
    screen(&job(changes), &Ok(Vec::new()), at(100))
}

#[test]
fn a_restarting_job_shows_its_budget_and_the_first_failure_since_its_last_checkpoint() {
    let job = job(json!({
        "phase": "Restarting", "attempt": 4, "restarts": 3, "workers": 1, "lag": 120,
        "nextRestartTime": at(108),
        "records": {"read": 900, "written": 850, "skipped": 2},
        "checkpoints": [checkpoint(40, 50), checkpoint(41, 60)],
        "lastCheckpoint": checkpoint(41, 60),
        "failures": [
            failure(1, -7200, "worker 1 was killed\nlong ago"),
            failure(2, 70, "worker 1 exited with code 3\nopening the table\nno such column"),
            failure(3, 98, "worker 1 exited with code 4\nlock is held"),
        ],
        "conditions": [condition("Ready", false, "Crashed", "restart 2 of 3 in 10s", 70)],
        "internal": internal_status(json!({"count": 2})),
    }));
    let workers = vec![Worker { node: Some("node1".into()), ..worker(0, "Running") }, worker(1, "Unschedulable")];
    let expected = "\
Job           shop/orders
Phase         Restarting, attempt 4
Health        Reconciling (Crashed): restart 2 of 3 in 10s
Workers       1 of 2 running
Records       900 read, 850 written, 2 skipped
Lag           120 records
Checkpoint    41, 40s ago
Strategy      FixedDelay (attempts 3, delay 10s), source Spec
Restarts      3 so far; the budget has 1 of 3 left
Next restart  in 8s, at 2026-01-01T12:01:48Z

WORKER  ATTEMPT  POD         NODE   STATE
0       4        orders-4-0  node1  Running
1       4        orders-4-1  -      Unschedulable

TIME                  AGO   EVENT
2026-01-01T10:00:00Z  2h1m  attempt 1 Crashed: worker 1 was killed
2026-01-01T12:00:50Z  50s   checkpoint 40: 2.0 KiB in 40ms
2026-01-01T12:01:00Z  40s   checkpoint 41: 2.0 KiB in 40ms
2026-01-01T12:01:10Z  30s   attempt 2 Crashed: worker 1 exited with code 3
2026-01-01T12:01:38Z  2s    attempt 3 Crashed: worker 1 exited with code 4

First cause (attempt 2): worker 1 exited with code 3
  | opening the table
  | no such column
";
    assert_eq!(screen(&job, &Ok(workers), at(100)), expected);
}

#[test]
fn a_running_job_says_what_limits_it_and_how_long_its_records_wait() {
    let summary = "falling behind by 2,000 rows/s: sink `orders` is blocked 92% of the time";
    let text = shown(json!({"phase": "Running", "lag": 180000, "load": {"summary": summary, "lagSeconds": 90}}));
    let fact = |name| text.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    assert_eq!([fact("Load"), fact("Lag")], [summary, "180000 records, the oldest for 1m30s"]);
}

#[test]
fn the_budget_follows_the_strategy_and_the_clock() {
    let restarts = |strategy: Value, internal: Value| {
        let text = shown(json!({"restartStrategy": strategy, "internal": internal}));
        text.lines().find_map(|line| line.strip_prefix("Restarts")).unwrap().trim().to_owned()
    };
    let rate = json!({"type": "FailureRate", "maxFailures": 2, "interval": "1m", "delay": "1s", "source": "Spec"});
    let recent = internal_status(json!({"recent": [at(30).as_millisecond(), at(90).as_millisecond()]}));
    assert_eq!(restarts(rate.clone(), recent), "0 so far; the budget has 1 of 2 left");
    let fixed = json!({"type": "FixedDelay", "attempts": 1, "delay": "1s", "source": "Spec"});
    assert_eq!(restarts(fixed, internal_status(json!({"count": 2}))), "0 so far; the budget has 0 of 1 left");
    let endless = json!(streamjob_api::StrategyInForce::choose(None, None, true).unwrap());
    assert_eq!(restarts(endless, internal_status(json!({"count": 9}))), "0 so far; the budget has no limit");
    assert_eq!(restarts(rate, json!({"applied": "of a later release"})), "0 so far");
}

#[test]
fn a_status_that_answers_an_older_spec_is_not_called_ready() {
    assert!(shown(json!({})).contains("Ready: attempt 1 is running"));
    assert!(shown(json!({"observedGeneration": -1})).contains("Unknown: the operator has yet to answer"));
}

#[test]
fn the_largest_job_fits_a_screen_and_shows_its_one_bad_worker() {
    let log: String = (0..200).map(|line| format!("\nline {line}")).collect();
    let job = job(json!({
        "checkpoints": Vec::from_iter((0..10).map(|id| checkpoint(id, 0))),
        "failures": Vec::from_iter((1..=10).map(|attempt| failure(attempt, 1, &format!("{}{log}", "é".repeat(500))))),
    }));
    let workers = (0..256).map(|index| worker(index, if index == 200 { "ImagePullBackOff" } else { "Running" }));
    let text = screen(&job, &Ok(workers.collect()), at(100));
    assert!(text.lines().count() <= 40, "{text}");
    for part in ["orders-4-200", "and 250 more", "attempt 1 Crashed", "attempt 10 Crashed", "checkpoint 9", "line 199"]
    {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn checkpoints_are_listed_once_with_a_command_that_a_shell_reads_rightly() {
    let job = job(json!({"checkpoints": [checkpoint(7, 0), checkpoint(9, 90)], "lastCheckpoint": checkpoint(9, 90)}));
    let expected = r"ID  TIME                  AGO    SIZE     TOOK
7   2026-01-01T12:00:00Z  1m40s  2.0 KiB  40ms
9   2026-01-01T12:01:30Z  10s    2.0 KiB  40ms

To verify them: streamjob inspect 's3://state/it'\''s/shop/orders' --endpoint http://minio:9000
";
    assert_eq!(checkpoints::listing(&job, at(100)), expected);
}

#[test]
fn the_last_checkpoint_is_retained_unless_flink_has_finished() {
    let flink = json!({"applied": {"spec": {"flink": {"image": "flink"}}, "image": "streamjob", "digest": "0"}});
    for (phase, internal, count) in
        [("Completed", internal_status(json!({})), 1), ("Suspended", flink.clone(), 1), ("Completed", flink, 0)]
    {
        let job = job(json!({"phase": phase, "internal": internal, "lastCheckpoint": checkpoint(9, 90)}));
        assert_eq!(checkpoints::retained(&job.status).len(), count, "{:?}", job.status);
    }
}

#[test]
fn a_restart_is_judged_by_what_followed_it_and_not_by_an_earlier_stall() {
    let state = |phase: &str, attempt: u32, health: &str, since: i64| {
        job(json!({"phase": phase, "attempt": attempt, "conditions": [condition(health, true, "", "", since)]}))
    };
    let (running, failed) = (state("Running", 1, "Ready", 0), state("Failed", 1, "Stalled", 0));
    for (patched, job, outcome) in [
        (&running, running.clone(), Outcome::Open),
        (&running, state("Restarting", 2, "Reconciling", 1), Outcome::Open),
        // It crashed and came back while the edit was still being checked.
        (&running, state("Running", 2, "Reconciling", 1), Outcome::Open),
        (&running, state("Running", 2, "Ready", 1), Outcome::Reached),
        (&running, Job { generation: 2, ..state("Running", 2, "Ready", 1) }, Outcome::Open),
        (&running, state("Running", 1, "Stalled", 1), Outcome::Missed),
        (&running, Job { spec: json!({"suspend": true}), ..running.clone() }, Outcome::Missed),
        (&failed, failed.clone(), Outcome::Open),
        (&failed, state("Failed", 2, "Stalled", 0), Outcome::Missed),
        (&failed, state("Completed", 2, "Ready", 1), Outcome::Reached),
    ] {
        assert_eq!(Goal::Replaced.judge(patched, &job), outcome, "{:?} after {}", job.status, patched.status.phase);
    }
}

#[test]
fn a_pod_is_told_by_its_worker_container_and_has_a_log_for_each_that_started() {
    let container = |name: &str, state: Value| json!({"name": name, "state": state});
    let pod = json!({
        "metadata": {"name": "p", "labels": {"streamjob.dev/attempt": "2", "streamjob.dev/worker": "1"}},
        "status": {
            "phase": "Running",
            "initContainerStatuses": [container("streamjob", json!({"running": {}}))],
            "containerStatuses": [
                container("proxy", json!({"waiting": {"reason": "ErrImagePull"}})),
                container("worker", json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}})),
            ],
        },
    });
    let worker = Worker::of(&serde_json::from_value(pod).unwrap()).unwrap();
    assert_eq!((worker.attempt, worker.index, worker.state.as_str()), (2, 1, "OOMKilled (exit code 137)"));
    assert_eq!(worker.containers, [("streamjob".into(), false), ("worker".into(), true)]);
}
