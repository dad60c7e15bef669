//! The main job on real input.

use std::collections::BTreeSet;

use kube::ResourceExt;
use streamjob::api::Timestamp;

use super::*;
use crate::support::{
    cluster::{Namespace, merged},
    repository,
};

#[test]
fn flights_are_counted_exactly_although_a_pod_is_force_deleted() {
    let Some(ns) = Namespace::new("flights") else { return };
    let data = |name| std::fs::read(repository(&format!("tests/data/flights-2013-q1.{name}"))).unwrap();
    ns.bucket.put(&ns.key("flights.csv.gz"), data("csv.gz"));
    let file = merged(ns.file("flights.csv.gz"), json!({"nullValue": "NA", "rowsPerSecond": 4000}));
    let sql = "SELECT carrier, count(*) AS late, sum(dep_delay) AS minutes, max(dep_delay) AS worst \
               FROM flights WHERE dep_delay > 15 GROUP BY carrier";
    let pipeline = json!({
        "sources": [{"name": "flights", "schema": "carrier TEXT NOT NULL, dep_delay INT", "file": file}],
        "steps": [{"name": "late", "sql": sql}],
        "sinks": [{"name": "report", "file": ns.file("out")}],
    });
    let checkpointing = json!({"interval": "2s", "retain": 100});
    let job = ns.job("late-flights", json!({"parallelism": 2, "checkpointing": checkpointing, "pipeline": pipeline}));
    job.until("some flights in a checkpoint", |status| status.records.is_some_and(|records| records.read > 0));
    println!("{}", ns.kubectl(&["get", "sj"]));

    let deleted = Timestamp::now();
    ns.kubectl(&["delete", "pod", &job.pod(1, 1).name_any(), "--force", "--grace-period", "0"]);
    let resumed = job.until_running_after(1);
    println!("{}", ns.kubectl(&["get", "sj"]));
    assert!(resumed.restored_from.is_some());
    assert_says(&job.until_event("was deleted"), &["worker 1 was deleted; restart 1 in", "from checkpoint"]);

    let status = job.until_phase(Phase::Completed);
    assert_eq!((status.restarts, causes(&status)), (1, vec![(1, Reason::PodDeleted)]));
    assert_eq!(status.records.unwrap().read, 80_789);
    let mut carriers = BTreeSet::new();
    let rows = ns.bucket.published(&ns.key("out"));
    let latest = rows.iter().rev().filter(|row| carriers.insert(row["carrier"].as_str().unwrap()));
    let line = |row: &Value| {
        format!("{},{},{},{}", row["carrier"].as_str().unwrap(), row["late"], row["minutes"], row["worst"])
    };
    let expected = String::from_utf8(data("late-by-carrier.csv")).unwrap();
    assert_eq!(latest.map(line).collect::<BTreeSet<_>>(), expected.lines().skip(1).map(String::from).collect());

    let table = ns.kubectl(&["get", "sj"]);
    assert_says(&table, &["PHASE", "READY", "WORKERS", "RESTARTS", "CHECKPOINT", "AGE", "Completed"]);
    println!("{}", ns.kubectl(&["describe", "sj", "late-flights"]));
    let is_commit = |entry: &&Value| entry["writer"]["attempt"] == 2 && entry["checkpoint"].is_object();
    let next: Timestamp = job.log_entries().iter().find(is_commit).unwrap()["time"].as_str().unwrap().parse().unwrap();
    println!("from the deletion to attempt 2's first checkpoint: {:#}", next.duration_since(deleted));
}
