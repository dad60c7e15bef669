//! A source that runs far ahead of another in event time.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use super::{has_read, merged, pressure::scrape};
use crate::support::{port::Port, run::Project, wait};

const FAST_ROWS: u64 = 300_000;
/// A row of `slow` spans as much time as this many of `fast`.
const STEP: u64 = 100;
const UNLIMITED: u64 = 1_000_000_000;

/// Each row is a group of its own in a window, so the state is as large as the number of rows that wait.
fn job(fast_rate: u64, slow_rate: u64, changes: Value) -> String {
    let source = |name: &str, step: u64, rate: u64| {
        let fields = json!({"id": {"kind": "Sequence", "start": 1, "end": FAST_ROWS / step}});
        json!({
            "name": name, "schema": format!("id BIGINT, k TEXT, seen AS to_timestamp_millis(id * {step})"),
            "eventTime": {"column": "seen"}, "datagen": {"rowsPerSecond": rate, "fields": fields},
        })
    };
    let groups = "SELECT tumble(seen, INTERVAL '1 second') AS start, k, count(*) AS n
        FROM (SELECT k, seen FROM fast UNION ALL SELECT k, seen FROM slow) GROUP BY 1, 2";
    let pipeline = json!({
        "sources": [source("fast", 1, fast_rate), source("slow", STEP, slow_rate)],
        "steps": [{"name": "groups", "sql": groups}],
        "sinks": [{"name": "out", "blackhole": {}}],
    });
    merged(json!({"checkpointing": {"interval": "500ms"}, "pipeline": pipeline}), changes)
}

#[test]
fn the_state_stays_small_while_the_slower_source_catches_up_and_no_row_is_lost() {
    // It takes a few epochs to learn that the state is large. The rate bounds the rows of those on any machine.
    let project = Project::new(&job(40_000, 20, json!({})));
    let port = Port::reserve("127.0.0.1:0");
    let address = port.address.to_string();
    let mut run = project.start_with(&[], &[("STREAMJOB_ADMIN_LISTEN", &address)]);
    run.until("the fast source to be ahead", has_read(60_000));
    let metric = |name: &str| scrape(&address).lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
    let read = |source: &str| metric(&format!("streamjob_step_records_total{{step=\"{source}\"}} ")).unwrap();
    let slow = read("slow");
    wait::until("the slow source to go on", wait::PATIENCE, || (read("slow") > slow + 100).then_some(()));
    assert!(read("fast") < read("slow") * STEP + 120_000, "{} rows were read", read("fast"));
    assert!(metric("streamjob_state_bytes{step=\"groups\"} ").unwrap() < 120_000 * 150);
    run.stop();

    project.set_spec(&job(UNLIMITED, 2000, json!({"parallelism": 2})));
    let records = &project.run(&[], 0).status()["records"];
    assert_eq!((&records["written"], &records["late"]), (&json!(FAST_ROWS + FAST_ROWS / STEP), &json!(0)));
}

#[test]
fn a_slower_source_without_input_or_with_a_stuck_time_holds_nothing_back() {
    let silent = json!({"schema": "k TEXT, seen TIMESTAMP", "datagen": null, "file": {"path": "in", "watch": true}});
    let stuck = json!({"schema": "id BIGINT, k TEXT, seen AS to_timestamp_millis(id * 0)"});
    for slow in [silent, stuck] {
        let sources = json!([{"datagen": {"numberOfRows": 150_000}}, slow]);
        let project = Project::new(&job(UNLIMITED, 1, json!({"pipeline": {"sources": sources}})));
        project.write("in/a.csv", "k,seen\na,1970-01-01T00:00:00Z\n");
        project.start(&[]).until("all of the fast source", has_read(150_000));
    }
}
