//! Event time, windows and expiry.

use serde_json::{Value, json};

use super::{assert_failure, column, has_read, notices::until_notice, sorted, spec};
use crate::support::{
    kafka::Kafka,
    run::{Project, condition},
    wait,
};

const SCHEMA: &str = "k TEXT, seen TIMESTAMP";
const PER_MINUTE: &str = "SELECT extract(minute FROM tumble(seen, INTERVAL '1 minute')) AS minute, count(*) AS n
    FROM t GROUP BY tumble(seen, INTERVAL '1 minute')";

/// A row for each time, given as minutes and seconds.
fn csv(times: &[&str]) -> String {
    times.iter().fold("k,seen\n".to_owned(), |text, time| text + &format!("x,2025-01-01T00:{time}Z\n"))
}

fn timed(sql: &str, workers: u32, file: Value) -> String {
    let source = json!({"eventTime": {"column": "seen"}, "file": file});
    spec(SCHEMA, sql, json!({"parallelism": workers, "pipeline": {"sources": [source]}}))
}

fn counts(pairs: &[(u32, u32)]) -> Value {
    pairs.iter().map(|(minute, n)| json!({"minute": minute, "n": n})).collect()
}

#[test]
fn the_example_counts_by_the_minute_and_dead_letters_the_late_view() {
    let project = Project::example("windows/job.yaml");
    let records = &project.run(&[], 0).status()["records"];
    assert_eq!((&records["late"], &records["skipped"]), (&json!(1), &json!(0)));
    let row = |minute, page, views, slowest| json!({"minute": format!("2025-03-01T09:0{minute}:00Z"), "page": page, "views": views, "slowest": slowest});
    let expected = vec![
        row(0, "/home", 2, 120),
        row(0, "/cart", 2, 610),
        row(1, "/home", 2, 130),
        row(2, "/home", 1, 105),
        row(2, "/cart", 1, 280),
    ];
    assert_eq!(sorted(project.published("out/per-minute")), sorted(expected));
    let letters = project.published("out/late");
    assert_eq!(
        (column(&letters, "stage"), column(&letters, "position")),
        (json!(["late"]), json!(["views.jsonl line 8"]))
    );
}

#[test]
fn a_hop_counts_a_row_in_each_window_that_is_open_and_having_filters_them() {
    let sql = "SELECT extract(minute FROM start) AS minute, n FROM (
        SELECT hop(seen, INTERVAL '1 minute', INTERVAL '3 minutes') AS start, count(*) AS n FROM t GROUP BY 1 HAVING count(*) > 1)";
    let project = Project::new(&timed(sql, 2, json!({})));
    // The last row is too late for the window from minute 3, and in time for those from 4 and 5.
    project.write("in/a.csv", csv(&["03:00", "04:59.999", "06:00", "05:30"]));
    assert_eq!(project.run(&[], 0).status()["records"]["late"], 1);
    assert_eq!(sorted(project.published("out")), counts(&[(2, 2), (3, 2), (4, 3), (5, 2)]));
}

#[test]
fn the_slowest_partition_holds_a_window_open() {
    let project = Project::new(&timed(PER_MINUTE, 2, json!({"rowsPerSecond": 10})));
    for file in ["a", "b", "c"] {
        project.write(&format!("in/{file}.csv"), csv(&["00:10", "01:10", "09:00"]));
    }
    assert_eq!(project.run(&[], 0).status()["records"]["late"], 0);
    assert_eq!(sorted(project.published("out")), counts(&[(0, 3), (1, 3), (9, 3)]));
}

#[test]
fn a_closed_window_stays_closed_across_a_restart_and_a_rescale() {
    let project = Project::new(&timed(PER_MINUTE, 2, json!({"watch": true})));
    project.write("in/a.csv", csv(&["00:10", "00:20", "01:10"]));
    let mut run = project.start(&[]);
    wait::until("the first window", wait::PATIENCE, || project.published("out").pop());
    run.stop();
    assert_eq!(sorted(project.published("out")), counts(&[(0, 2)]));

    project.set_spec(&timed(PER_MINUTE, 3, json!({})));
    project.write("in/b.csv", csv(&["00:30", "01:20"]));
    assert_eq!(project.run(&[], 0).status()["records"]["late"], 1);
    assert_eq!(sorted(project.published("out")), counts(&[(0, 2), (1, 2)]));
}

#[test]
fn an_idle_source_stops_holding_windows_back() {
    let source = |name| json!({"name": name, "schema": SCHEMA, "eventTime": {"column": "seen", "idleAfter": "200ms"}, "file": {"path": name, "watch": true}});
    let sql = PER_MINUTE.replace("FROM t ", "FROM (SELECT * FROM t UNION ALL SELECT * FROM quiet) ");
    let project = Project::new(&spec(SCHEMA, &sql, json!({"pipeline": {"sources": [source("t"), source("quiet")]}})));
    project.write("t/a.csv", csv(&["00:10", "01:10"]));
    project.write("quiet/a.csv", csv(&[]));
    let _run = project.start(&[]);
    let first = wait::until("the first window", wait::PATIENCE, || project.published("out").pop());
    assert_eq!(json!([first]), counts(&[(0, 1)]));
}

fn from_kafka(kafka: &Kafka, event_time: Value) -> Project {
    let source =
        json!({"eventTime": event_time, "file": null, "kafka": {"brokers": kafka.brokers, "topic": kafka.topic}});
    Project::new(&spec(SCHEMA, PER_MINUTE, json!({"parallelism": 2, "pipeline": {"sources": [source]}})))
}

fn send(kafka: &Kafka, partition: i32, time: &str) {
    kafka.send(partition, "", Some(json!({"seen": format!("2025-01-01T00:{time}Z")}).to_string().as_bytes()), 1);
}

#[test]
fn a_silent_partitions_watermark_outlasts_a_crash() {
    let Some(kafka) = Kafka::start(2) else { return };
    let project = from_kafka(&kafka, json!({"column": "seen"}));
    [(0, "00:10"), (1, "05:00")].into_iter().for_each(|(partition, time)| send(&kafka, partition, time));
    let mut run = project.start(&[]);
    run.until("both records", has_read(2));
    run.kill_worker(0);
    run.until_checkpointed(2);
    assert_eq!(sorted(project.published("out")), counts(&[]));
    ["00:20", "01:00"].into_iter().for_each(|time| send(&kafka, 0, time));
    let first = wait::until("the first window", wait::PATIENCE, || project.published("out").pop());
    assert_eq!(json!([first]), counts(&[(0, 2)]));
}

#[test]
fn an_empty_partition_holds_windows_back_only_until_it_is_idle() {
    let Some(kafka) = Kafka::start(3) else { return };
    let project = from_kafka(&kafka, json!({"column": "seen", "idleAfter": "300ms"}));
    ["00:10", "01:00"].into_iter().for_each(|time| send(&kafka, 0, time));
    let _run = project.start(&[]);
    let first = wait::until("the first window", wait::PATIENCE, || project.published("out").pop());
    assert_eq!(json!([first]), counts(&[(0, 1)]));
}

#[test]
fn a_source_in_an_outage_is_not_idle() {
    let source = |name| {
        let file = json!({"path": name, "watch": true});
        json!({"name": name, "schema": SCHEMA, "eventTime": {"column": "seen", "idleAfter": "5s"}, "file": file})
    };
    let sql = PER_MINUTE.replace("FROM t ", "FROM (SELECT * FROM t UNION ALL SELECT * FROM away) ");
    let project = Project::new(&spec(SCHEMA, &sql, json!({"pipeline": {"sources": [source("t"), source("away")]}})));
    project.write("t/a.csv", csv(&["00:10", "01:10"]));
    project.write("away/a.csv", csv(&["00:20"]));
    let mut run = project.start(&[]);
    run.until("both files", has_read(3));
    // A link to itself cannot be listed.
    std::fs::rename(project.path("away"), project.path("back")).unwrap();
    std::os::unix::fs::symlink("away", project.path("away")).unwrap();
    assert_eq!(wait::at_most(std::time::Duration::from_secs(7), || project.published("out").pop()), None);
    project.write("back/b.csv", csv(&["00:30", "01:30"]));
    std::os::unix::fs::symlink("back", project.path("link")).unwrap();
    std::fs::rename(project.path("link"), project.path("away")).unwrap();
    let first = wait::until("the first window", wait::PATIENCE, || project.published("out").pop());
    assert_eq!(json!([first]), counts(&[(0, 3)]));
}

#[test]
fn windows_roll_up_into_longer_ones() {
    let steps = json!([
        {"sql": "SELECT tumble(seen, INTERVAL '3 minutes') AS start, k, count(*) AS n FROM t GROUP BY 1, 2"},
        {"name": "longer", "sql": "SELECT tumble(start, INTERVAL '4 minutes') AS start, sum(n) AS n FROM result GROUP BY tumble(start, INTERVAL '4 minutes')"},
    ]);
    let source = json!({"eventTime": {"column": "seen"}, "file": {"rowsPerSecond": 10}});
    let project =
        Project::new(&spec(SCHEMA, "", json!({"parallelism": 2, "pipeline": {"sources": [source], "steps": steps}})));
    // The window from minute 3 comes out only at minute 6, and still belongs to the one that ends at 4.
    project.write("in/a.csv", csv(&["00:00", "03:30", "04:30", "05:30", "06:00", "09:00"]));
    assert_eq!(project.run(&[], 0).status()["records"]["late"], 0);
    let mut rows = project.published("out");
    rows.sort_by_key(|row| row["start"].to_string());
    assert_eq!(column(&rows, "n"), json!([4, 1, 1]));
}

#[test]
fn a_mistyped_year_makes_no_other_row_late() {
    let project = Project::new(&timed(PER_MINUTE, 1, json!({})));
    project.write(
        "in/a.csv",
        csv(&["00:10", "07:00", "00:20", "01:00", "00:30"]).replace("2025-01-01T00:07", "2205-01-01T00:07"),
    );
    let run = project.run(&[], 0);
    assert_eq!(sorted(project.published("out")), counts(&[(0, 2), (1, 1), (7, 1)]));
    for warning in ["a.csv line 3 is more than 24h ahead", "a.csv line 6 is late"] {
        assert!(run.stderr().contains(warning), "{warning}");
    }
}

#[test]
fn a_far_future_row_makes_no_row_late_after_a_completed_job_is_revived() {
    let project = Project::new(&timed(PER_MINUTE, 1, json!({})));
    project.write("in/a.csv", csv(&["07:00", "00:10", "01:10"]).replace("2025-01-01T00:07", "2205-01-01T00:07"));
    project.run(&[], 0);
    project.set_spec(&timed(PER_MINUTE, 2, json!({})));
    // The window of minute 1 has been emitted, and stays closed.
    project.write("in/b.csv", csv(&["01:20", "02:00", "03:00"]));
    assert_eq!(project.run(&[], 0).status()["records"]["late"], 1);
    assert_eq!(sorted(project.published("out")), counts(&[(0, 1), (1, 1), (2, 1), (3, 1), (7, 1)]));
}

#[test]
fn a_fast_clock_makes_most_rows_late_which_is_told_and_max_ahead_prevents() {
    let input = csv(&["50:00", "00:10", "01:10", "51:00", "02:10", "03:10", "04:10", "05:10"]);
    let project = Project::new(&timed(PER_MINUTE, 1, json!({})));
    project.write("in/a.csv", &input);
    until_notice(&mut project.run(&[], 0), "MostRowsLate", &["6 of the last 8 rows", "eventTime.maxAhead"]);

    let source = json!({"eventTime": {"column": "seen", "maxAhead": "10m"}, "file": {"watch": true}});
    let project = Project::new(&spec(SCHEMA, PER_MINUTE, json!({"pipeline": {"sources": [source]}})));
    project.write("in/a.csv", &input);
    let mut run = project.start(&[]);
    let closed =
        |count| wait::until("windows", wait::PATIENCE, || (project.published("out").len() >= count).then_some(()));
    closed(5);
    assert_eq!(sorted(project.published("out")), counts(&[(0, 1), (1, 1), (2, 1), (3, 1), (4, 1)]));
    // After a real gap, time moves on.
    project.write("in/b.csv", csv(&[["30:00"; 4], ["36:00"; 4], ["42:00"; 4]].concat()));
    closed(7);
    let status = run.stop();
    assert_eq!((&status["records"]["late"], condition(&status, "MostRowsLate")), (&json!(0), Value::Null));
}

#[test]
fn under_max_ahead_small_files_move_time_and_a_file_from_a_fast_clock_does_not() {
    let job = |watch: bool| {
        let source = json!({"eventTime": {"column": "seen", "maxAhead": "10m"}, "file": {"watch": watch}});
        spec(SCHEMA, PER_MINUTE, json!({"pipeline": {"sources": [source]}}))
    };
    let project = Project::new(&job(false));
    project.write("in/a.csv", csv(&["00:10", "01:10"]));
    project.run(&[], 0);
    project.set_spec(&job(true));
    let mut run = project.start(&[]);
    let mut read = 2;
    for times in [&["00:20"][..], &["50:00", "50:01", "50:02"], &["02:00"], &["03:00"], &["04:00"]] {
        project.write(&format!("in/b{read}.csv"), csv(times));
        read += times.len() as u64;
        run.until("the file", has_read(read));
    }
    wait::until("windows", wait::PATIENCE, || (project.published("out").len() >= 4).then_some(()));
    assert_eq!(run.stop()["records"]["late"], 1);
    assert_eq!(sorted(project.published("out")), counts(&[(0, 1), (1, 1), (2, 1), (3, 1)]));
}

#[test]
fn a_partition_or_source_that_holds_windows_open_is_named_until_it_has_caught_up() {
    let Some(kafka) = Kafka::start(3) else { return };
    let project = from_kafka(&kafka, json!({"column": "seen"}));
    [(0, "05:00"), (1, "00:10")].into_iter().for_each(|(partition, time)| send(&kafka, partition, time));
    let mut run = project.start(&[]);

    let source = |name| json!({"name": name, "schema": SCHEMA, "eventTime": {"column": "seen"}, "file": {"path": name, "watch": true}});
    let sql = PER_MINUTE.replace("FROM t ", "FROM (SELECT * FROM t UNION ALL SELECT * FROM quiet) ");
    let changes = json!({"checkpointing": {"interval": "1h"}, "pipeline": {"sources": [source("t"), source("quiet")]}});
    let folders = Project::new(&spec(SCHEMA, &sql, changes));
    folders.write("t/a.csv", csv(&["00:10", "01:10"]));
    folders.write("quiet/a.csv", csv(&[]));
    until_notice(&mut folders.start(&[]), "WatermarkHeld", &["source `quiet` holds windows open: it has no new file"]);

    let held = |status: &Value| condition(status, "WatermarkHeld")["message"].to_string();
    let status = run.until("both partitions", |status| {
        ["partition 1 has had no new record", "partition 2 has had no record"]
            .iter()
            .all(|it| held(status).contains(it))
    });
    assert!(held(&status).contains("eventTime.idleAfter") && !held(&status).contains("partition 0"), "{status}");
    assert!(condition(&status, "Ready")["message"].to_string().contains("WatermarkHeld"));
    [1, 2].into_iter().for_each(|partition| send(&kafka, partition, "05:00"));
    run.until("the condition to clear", |status| condition(status, "WatermarkHeld")["status"] == "False");
}

#[test]
fn a_row_without_a_time_is_a_bad_record() {
    let project = Project::new(&timed(PER_MINUTE, 1, json!({})));
    project.write("in/a.csv", csv(&["00:10"]) + "x,\n");
    assert_failure(&project.run(&[], 1).status(), "BadRecord", &["a.csv line 3", "event time `seen` is NULL"]);
}

#[test]
fn a_key_that_outlived_its_ttl_starts_again() {
    let changes = json!({"pipeline": {"sources": [{"file": {"watch": true}}], "steps": [{"stateTtl": "1ms"}]}});
    let project = Project::new(&spec(SCHEMA, "SELECT k, count(*) AS n FROM t GROUP BY k", changes));
    project.write("in/a.csv", csv(&["00:00", "00:00"]));
    let mut run = project.start(&[]);
    run.until("the first file", has_read(2));
    project.write("in/b.csv", csv(&["00:00"]));
    run.until("the second file", has_read(3));
    run.stop();
    assert_eq!(column(&project.published("out"), "n"), json!([2, 1]));
}
