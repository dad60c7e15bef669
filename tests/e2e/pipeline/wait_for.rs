//! A source that is not read until others have their first snapshot.

use serde_json::{Value, json};

use super::{has_read, refusal, spec};
use crate::support::{kafka::Kafka, postgres::Postgres, run::Project};

/// The source `t` waits for `first`, and each row tells its source and when it was read.
fn job(mut first: Value, workers: u32) -> String {
    (first["name"], first["schema"]) = (json!("first"), json!("id INT"));
    let sql = "SELECT 't' AS source, CAST(now() AS BIGINT) AS at FROM t UNION ALL SELECT 'first', CAST(now() AS BIGINT) FROM first";
    let sources = json!([{"waitFor": "First", "file": {"watch": true}}, first]);
    spec(
        "id INT",
        sql,
        json!({"parallelism": workers, "pipeline": {"sources": sources, "sinks": [{"envelope": "Debezium"}]}}),
    )
}

fn csv(rows: u64) -> String {
    (0..rows).fold("id\n".to_owned(), |text, id| format!("{text}{id}\n"))
}

fn project(first: Value) -> Project {
    let project = Project::new(&job(first, 2));
    (0..6).for_each(|file| project.write(&format!("in/{file}.csv"), csv(1)));
    project
}

fn read_times(project: &Project, source: &str) -> Vec<i64> {
    let rows = project.published("out");
    let rows = rows.iter().map(|change| &change["after"]).filter(|row| row["source"] == source);
    rows.map(|row| row["at"].as_i64().unwrap()).collect()
}

/// Runs until `t` has been read, which must be after `rows` rows of `first`.
#[track_caller]
fn assert_comes_first(project: &Project, arguments: &[&str], rows: usize) {
    let mut run = project.start(arguments);
    run.until("all rows", has_read(rows as u64 + 6));
    run.stop();
    let (first, then) = (read_times(project, "first"), read_times(project, "t"));
    assert_eq!((first.len(), then.len()), (rows, 6));
    assert!(first.iter().max() <= then.iter().min());
}

#[test]
fn a_crash_and_a_rescale_during_the_snapshot_go_on_waiting_while_checkpoints_are_taken() {
    let paced = |rate: u32| json!({"file": {"path": "first", "rowsPerSecond": rate}});
    let project = project(paced(20));
    // Whichever worker has the short file is done long before the others.
    project.write("first/a.csv", csv(1));
    (0..3).for_each(|file| project.write(&format!("first/{file}.csv"), csv(1000)));
    let mut run = project.start(&[]);
    run.until("a part of the snapshot", has_read(10));
    run.kill_worker(0);
    run.until_checkpointed(2);
    run.stop();
    assert_eq!(read_times(&project, "t"), [0; 0]);
    project.set_spec(&job(paced(3000), 3));
    assert_comes_first(&project, &[], 3001);
}

#[test]
fn a_watched_folder_is_waited_for_once_and_not_again_after_a_restore() {
    let watched = json!({"file": {"path": "first", "watch": true, "rowsPerSecond": 20}});
    let project = project(watched.clone());
    project.write("first/a.csv", csv(10));
    assert_comes_first(&project, &[], 10);
    project.write("first/b.csv", csv(10_000));
    project.write("in/new.csv", csv(1));
    project.set_spec(&job(watched, 3));
    project.start(&[]).until("the new row", |_| read_times(&project, "t").len() == 7);
}

#[test]
fn a_table_is_waited_for_however_it_is_read_and_also_if_it_is_empty() {
    let Some(database) = Postgres::start() else { return };
    database.sql(
        "CREATE TABLE big (id int PRIMARY KEY); INSERT INTO big SELECT generate_series(1, 9000);
         CREATE TABLE empty (id int PRIMARY KEY)",
    );
    database.administer("ALTER ROLE app REPLICATION");
    let secret = format!("db={}", database.secret().display());
    for how in [json!({"changes": true}), json!({"cursorColumn": "id", "watch": true}), json!({})] {
        for (name, rows) in [("big", 9000), ("empty", 0)] {
            let mut table = how.clone();
            (table["url"], table["secretName"], table["table"]) = (json!(database.url()), json!("db"), json!(name));
            assert_comes_first(&project(json!({"postgres": table})), &["--secret", &secret], rows);
        }
    }
}

#[test]
fn a_topic_is_waited_for_up_to_its_ends_although_a_partition_is_empty() {
    let Some(mut kafka) = Kafka::start(2) else { return };
    kafka.send_all((0..20_000).map(|id| json!({"id": id}).to_string()));
    kafka.grow(3);
    assert_comes_first(&project(json!({"kafka": {"brokers": kafka.brokers, "topic": kafka.topic}})), &[], 20_000);
}

#[test]
fn an_unknown_name_a_cycle_and_a_lookup_table_are_refused() {
    for (mut first, problem) in [
        (json!({"waitFor": "nope"}), "sources[1].waitFor: no source is named `nope`; the sources are: t, first"),
        (json!({"waitFor": "t"}), "sources[0].waitFor: `t` waits for `first` waits for `t`, so it would never be read"),
        (json!({"waitFor": "first"}), "sources[1].waitFor: `first` waits for `first`, so"),
        (json!({"lookup": {}}), "sources[0].waitFor: `First` is a lookup table"),
    ] {
        first["file"] = json!({"path": "first"});
        let said = refusal(&job(first, 1));
        assert!(said.contains(problem), "{said}");
    }
}
