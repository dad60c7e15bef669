//! Event time that moves on by the clock while a source is silent.

use serde_json::{Value, json};

use super::{column, has_read, spec};
use crate::support::{
    kafka::Kafka,
    postgres::{self, Postgres},
    proxy::Proxy,
    run::{Project, Run, condition},
};

const PER_MINUTE: &str = "SELECT tumble(seen, INTERVAL '1 minute') AS minute, count(*) AS n FROM t GROUP BY 1";
/// Its window closes a tenth of a second later.
const LAST: &str = "2025-01-01T00:00:59.9Z";

fn job(mut source: Value, advance_after: Option<&str>, workers: u32) -> String {
    source["eventTime"] = json!({"column": "seen", "advanceAfter": advance_after});
    spec("id INT, seen TIMESTAMP", PER_MINUTE, json!({"parallelism": workers, "pipeline": {"sources": [source]}}))
}

fn line(seen: &str) -> String {
    json!({"id": 1, "seen": seen}).to_string()
}

#[track_caller]
fn until_counts(project: &Project, run: &mut Run, counts: Value) {
    run.until("the windows", |_| project.published("out").len() >= counts.as_array().unwrap().len());
    assert_eq!(column(&project.published("out"), "n"), counts);
}

fn pass_checkpoints(run: &mut Run, count: u64) {
    let now = run.status()["lastCheckpoint"]["id"].as_u64().unwrap();
    run.until("more checkpoints", |status| status["lastCheckpoint"]["id"].as_u64() >= Some(now + count));
}

#[test]
fn the_last_window_closes_after_the_backlog_and_stays_closed_over_a_restore() {
    // Each row comes after a longer silence than `advanceAfter`.
    let slow = json!({"file": {"watch": true, "rowsPerSecond": 1}});
    let project = Project::new(&job(slow.clone(), Some("200ms"), 2));
    project.write("in/a.jsonl", [LAST; 3].map(line).join("\n"));
    let mut run = project.start(&[]);
    until_counts(&project, &mut run, json!([3]));
    run.stop();

    project.set_spec(&job(slow, None, 3));
    project.write("in/b.jsonl", [LAST, "2025-01-01T00:30:00Z", "2025-01-01T00:31:00Z"].map(line).join("\n"));
    let mut run = project.start(&[]);
    until_counts(&project, &mut run, json!([3, 1]));
    assert_eq!(run.stop()["records"]["late"], 1);
}

#[test]
fn a_topic_moves_on_only_once_all_partitions_are_silent_and_an_empty_one_holds_nothing() {
    let Some(kafka) = Kafka::start(3) else { return };
    let source = json!({"file": null, "kafka": {"brokers": kafka.brokers, "topic": kafka.topic}});
    let project = Project::new(&job(source, Some("4s"), 2));
    let send = |partition| kafka.send(partition, "", Some(line(LAST).as_bytes()), 1);
    let mut run = project.start(&[]);
    run.until_checkpointed(1);
    send(0);
    // The other worker has records for longer than `advanceAfter`.
    let (began, mut sent) = (std::time::Instant::now(), 1);
    while began.elapsed().as_secs() < 6 {
        send(1);
        sent += 1;
        pass_checkpoints(&mut run, 1);
    }
    until_counts(&project, &mut run, json!([sent]));
}

#[test]
fn a_table_does_not_move_on_during_an_outage() {
    let Some(database) = Postgres::start() else { return };
    let insert = |id: u32| database.sql(&format!("INSERT INTO t VALUES ({id}, '{LAST}')"));
    database.sql("CREATE TABLE t (id int PRIMARY KEY, seen timestamptz)");
    insert(1);
    let proxy = Proxy::start("127.0.0.1:0", database.address());
    let url = postgres::url_at(proxy.address());
    let table = json!({"url": url, "secretName": "db", "table": "t", "cursorColumn": "id", "watch": true});
    let project = Project::new(&job(json!({"file": null, "postgres": table}), Some("4s"), 2));
    let mut run = project.start(&["--secret", &format!("db={}", database.secret().display()), "--wait", "10m"]);
    run.until("the first row", has_read(1));
    pass_checkpoints(&mut run, 2);
    proxy.refuse();
    run.until("the outage", |status| condition(status, "Ready")["reason"] == "SourceUnavailable");
    insert(2);
    let began = std::time::Instant::now();
    run.until("a long outage", |_| began.elapsed().as_secs() >= 5);
    proxy.forward();
    until_counts(&project, &mut run, json!([2]));
}

#[test]
fn a_tables_changes_are_silent_while_only_other_tables_are_written() {
    let Some(database) = Postgres::start() else { return };
    database.sql("CREATE TABLE t (id int PRIMARY KEY, seen timestamptz); CREATE TABLE other (n int)");
    database.sql(&format!("INSERT INTO t VALUES (1, '{LAST}')"));
    database.administer("ALTER ROLE app REPLICATION");
    let table = json!({"url": database.url(), "secretName": "db", "table": "t", "changes": true});
    let source = json!({"file": null, "postgres": table, "eventTime": {"column": "seen", "advanceAfter": "1s"}});
    let sql = "SELECT count(*) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(seen), INTERVAL '1' MINUTE)) \
        GROUP BY window_start, window_end";
    let pipeline = json!({"dialect": "Flink", "sources": [source]});
    let project = Project::new(&spec("id INT, seen TIMESTAMP_LTZ(3)", sql, json!({"pipeline": pipeline})));
    let mut run = project.start(&["--secret", &format!("db={}", database.secret().display())]);
    run.until("the window", |_| {
        database.sql("INSERT INTO other VALUES (1)");
        !project.published("out").is_empty()
    });
    assert_eq!(column(&project.published("out"), "n"), json!([1]));
}
