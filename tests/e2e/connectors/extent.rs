//! A source that ends tells how much of it has been read, and any other tells nothing.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use streamjob::pipeline::connector::{Positions, Read};

use super::harness::Harness;
use crate::support::{kafka::Kafka, postgres::Postgres};

const ROWS: usize = 30_000;

/// Of one length, and hard to compress.
fn lines() -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..ROWS).map(move |_| json!({"id": random.u32(100_000_000..999_999_999)}).to_string())
}

/// Reads [`ROWS`] rows, with a restore on the way. Whenever there is an extent, it must be the share that is read.
#[track_caller]
fn check(harness: &Harness, source: Value) {
    let (mut positions, mut before) = (Positions::new(), 0);
    for enough in [ROWS / 4, usize::MAX] {
        let (mut input, mut checked) = (harness.source(source.clone(), "id INT", &positions), 0);
        while !input.seen.ended && input.seen.rows.len() < enough {
            let rows = input.seen.rows.len();
            let rows = before + input.until(|seen| seen.ended || seen.rows.len() > rows).unwrap().rows.len();
            let Some(extent) = input.reader.extent() else { continue };
            let (told, read) = (extent.done as f64 / extent.total as f64, rows as f64 / ROWS as f64);
            assert!((told - read).abs() < 0.03, "{source}: {extent:?} after {rows} rows");
            checked += 1;
        }
        assert!(checked > 0, "{source} told nothing");
        (positions, before) = (input.seen.positions.clone(), input.seen.rows.len());
    }
}

#[track_caller]
fn check_none(harness: &Harness, source: Value) {
    let mut input = harness.source(source.clone(), "id INT", &Positions::new());
    input.until(|seen| !seen.rows.is_empty()).unwrap();
    assert_eq!(input.reader.extent(), None, "{source}");
}

#[test]
fn files_of_any_format_and_generated_rows_tell_their_share_also_after_a_restore() {
    let (harness, lines) = (Harness::new(), Vec::from_iter(lines().map(|line| line + "\n")));
    let project = &harness.project;
    for (part, lines) in lines.chunks(ROWS / 6).enumerate() {
        project.write(&format!("plain/{part}.jsonl"), lines.concat());
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(lines.concat().as_bytes()).unwrap();
    project.write("packed/all.jsonl.gz", packed.finish().unwrap());
    let sinks = ["Parquet", "Avro"].map(|it| json!({"name": it.to_lowercase(), "file": {"path": it, "format": it}}));
    let sources = [json!({"name": "t", "schema": "id INT", "file": {"path": "plain"}})];
    project.set_spec(
        &json!({"checkpointing": {"interval": "1h"}, "pipeline": {"sources": sources, "sinks": sinks}}).to_string(),
    );
    project.run(&[], 0);
    for path in ["plain", "packed", "Parquet", "Avro"] {
        check(&harness, json!({"file": {"path": path}}));
    }
    check(&harness, json!({"datagen": {"numberOfRows": ROWS, "rowsPerSecond": 1_000_000}}));
    check_none(&harness, json!({"file": {"path": "plain", "watch": true}}));
    check_none(&harness, json!({"datagen": {}}));
}

#[test]
fn a_small_table_that_is_read_once_tells_its_share_on_this_machine() {
    let Some(database) = Postgres::start() else { return };
    database.sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, {ROWS}); CREATE VIEW v AS TABLE t"
    ));
    let harness = Harness::with_secret(database.secret());
    let source = |mut more: Value| {
        (more["url"], more["secretName"]) = (json!(database.url()), json!("keys"));
        json!({"postgres": more})
    };
    check(&harness, source(json!({"table": "t"})));
    check(&harness, source(json!({"table": "t", "cursorColumn": "id"})));
    check_none(&harness, source(json!({"table": "t", "cursorColumn": "id", "watch": true})));
    check_none(&harness, source(json!({"table": "v"})));
    check_none(&Harness { is_local: false, ..harness }, source(json!({"table": "t"})));
}

#[test]
fn a_topic_that_stops_at_its_latest_offsets_tells_how_many_have_been_taken() {
    let Some(kafka) = Kafka::start(2) else { return };
    kafka.send_all(lines().take(100));
    let source = |stop: Value| json!({"kafka": {"brokers": kafka.brokers, "topic": kafka.topic, "stopAt": stop}});
    let (harness, mut positions) = (Harness::new(), Positions::new());
    for expected in [[0, 100], [100, 100]] {
        let mut input = harness.source(source(json!("Latest")), "id INT", &positions);
        let lag = input.reader.lag_meter().unwrap();
        let told = [false, true].map(|to_end| {
            let seen = input.until(|seen| if to_end { seen.ended } else { seen.announced }).unwrap();
            positions = seen.positions.clone();
            lag.note_taken(&Read::Assigned(positions.clone()));
            input.reader.extent().map(|extent| (extent.done, extent.total))
        });
        assert_eq!(told, expected.map(|done| Some((done, 100))));
    }
    check_none(&harness, source(Value::Null));
    check_none(&harness, source(json!("2100-01-01")));
}
