//! Manifests and records that cannot work.

use super::*;
use crate::support::{
    cluster::{Counter, Namespace, busybox},
    wait::{self, PATIENCE},
};

#[test]
fn kubectl_apply_refuses_an_invalid_manifest_with_the_field_and_the_fix() {
    let Some(ns) = Namespace::new("invalid") else { return };
    let counter = Counter::new(&ns, "count");
    let strategy = |strategy| json!({"restartStrategy": strategy});
    for (changes, parts) in [
        (json!({"paralelism": 2}), ["spec.paralelism", "unknown field"]),
        (json!({"parallelism": 33}), ["parallelism", "from 1 to 32"]),
        (json!({"pipeline": null}), ["spec", "exactly one of pipeline"]),
        (json!({"checkpointing": {"interval": "10"}}), ["spec.checkpointing.interval", "10s"]),
        (
            json!({"checkpointing": {"storage": {"url": "bucket"}}}),
            ["spec.checkpointing.storage.url", "s3://bucket/prefix"],
        ),
        (strategy(json!({"type": "Sometimes"})), ["spec.restartStrategy", "FixedDelay, FailureRate"]),
        (
            strategy(json!({"type": "fixed-delay", "jitter": 0.5})),
            ["spec.restartStrategy", "takes only attempts, delay"],
        ),
    ] {
        assert_says(&ns.try_job("count", counter.spec(changes)).err().unwrap(), &parts);
    }
    assert_says(&ns.try_job(&"n".repeat(64), counter.spec(json!({}))).err().unwrap(), &["63"]);
    assert_eq!(ns.kubectl(&["get", "sj", "--output", "name"]), "");
}

#[test]
fn bad_sql_and_a_malformed_record_fail_the_job_without_a_restart() {
    let Some(ns) = Namespace::new("fatal") else { return };
    let steps = json!([{"name": "counts", "sql": "SELECT colour, count(*) AS n FROM events GROUP BY colour"}]);
    let bad_sql = ns.job("sql", Counter::new(&ns, "sql").spec(json!({"pipeline": {"steps": steps}})));
    ns.bucket.put(&ns.key("record/in/bad.jsonl"), "{\"id\": 100, \"k\": 0}\n{\"id\": 101, \"k\": \"seven\"}\n");
    let bad_record = ns.job("record", Counter::new(&ns, "record").spec(json!({})));

    for (job, reason, parts) in [
        (bad_sql, "InvalidSpec", &["spec.pipeline.steps[0].sql", "colour"][..]),
        (bad_record, "BadRecord", &["bad.jsonl line 2", "column `k`", "seven", "skipLimit"]),
    ] {
        let status = job.until_phase(Phase::Failed);
        assert_eq!((&*ready(&status).reason, status.restarts), (reason, 0));
        assert_says(&ready(&status).message, parts);
    }
}

#[test]
fn a_long_report_reaches_the_pods_status_whole_among_many_containers() {
    let Some(ns) = Namespace::new("crowded") else { return };
    let steps = json!([{"name": "counts", "sql": format!("SELECT {} FROM events", "c".repeat(5000))}]);
    let others: Vec<_> = (0..5).map(|index| busybox(&format!("setup-{index}"), "true")).collect();
    let changes =
        json!({"parallelism": 1, "pipeline": {"steps": steps}, "podTemplate": {"spec": {"initContainers": others}}});
    let job = ns.job("crowded", Counter::new(&ns, "crowded").spec(changes));
    job.until_phase(Phase::Failed);
    // This is all that an operator finds that was down at the time.
    let message = wait::until("the worker's exit", PATIENCE, || {
        job.pod(1, 0).status?.container_statuses?.remove(0).state?.terminated?.message
    });
    let report: Value = serde_json::from_str(&message).unwrap();
    assert_says(&report["ending"]["Failed"].to_string(), &["InvalidSpec", "spec.pipeline.steps[0].sql", "c … c"]);
}

#[test]
fn long_names_that_differ_at_the_end_and_a_name_with_dots_all_run() {
    let Some(ns) = Namespace::new("names") else { return };
    let names = ["n".repeat(62) + "1", "n".repeat(62) + "2", "orders.eu.v2".into()];
    let counters = names.each_ref().map(|name| Counter::new(&ns, name));
    let jobs: Vec<_> =
        names.iter().zip(&counters).map(|(name, it)| ns.job(name, it.spec(json!({"parallelism": 1})))).collect();
    for (job, counter) in jobs.iter().zip(&counters) {
        counter.assert_exact();
        assert_unharmed(job);
    }
}
