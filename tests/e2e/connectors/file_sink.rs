//! Files are published once, in order, whichever attempt publishes them.

use std::fs;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;
use streamjob::api::Reason;

use super::harness::{Harness, Output, assert_has, batch, finish, ids, ids_of};
use crate::support::{minio::Minio, run::Project};

fn open(harness: &Harness, path: &str) -> Output {
    harness.sink(json!({"file": {"path": path}}), "id INT")
}

fn names(harness: &Harness) -> Vec<String> {
    let entries = fs::read_dir(harness.project.path("out")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn files_appear_only_when_published_in_commit_order_and_never_empty() {
    let harness = Harness::new();
    let mut sink = open(&harness, "out");
    let staged = sink.stage(2, ids(0..2));
    assert_eq!(names(&harness), ["_a1-0000000001-0000000002-out-00-000000.jsonl.staged"]);
    sink.publish(&staged).unwrap();
    sink.write(ids(0..0));
    assert_eq!(sink.barrier(3), None);
    sink.commit(10, ids(2..3));
    open(&harness.next_attempt(), "out").commit(12, ids(3..4));
    open(&Harness { lineage: "a2", ..harness.clone() }, "out").commit(2, ids(4..5));
    assert_eq!((names(&harness).len(), ids_of(&harness.project.published("out"))), (4, vec![0, 1, 2, 3, 4]));
}

#[test]
fn a_file_that_a_consumer_took_away_is_not_published_again() {
    let harness = Harness::new();
    let mut sink = open(&harness, "out");
    let staged = sink.stage(2, ids(0..2));
    sink.publish(&staged).unwrap();
    fs::remove_file(harness.project.path("out").join(&names(&harness)[0])).unwrap();
    open(&harness.next_attempt(), "out").publish(&staged).unwrap();
    assert!(names(&harness).is_empty());
}

#[test]
fn a_fenced_attempt_changes_nothing_and_its_files_are_swept() {
    let harness = Harness::new();
    let mut fenced = open(&harness, "out");
    let committed = fenced.stage(2, ids(0..1));
    let other_job = open(&Harness { lineage: "a0", ..harness.clone() }, "out").stage(2, ids(7..8));
    let mut current = open(&harness.next_attempt(), "out");
    current.publish(&committed).unwrap();
    let staged = current.stage(12, ids(1..2));
    fenced.publish(&committed).unwrap();
    fenced.stage(12, ids(99..100));
    finish(fenced.0.sweep());
    finish(current.0.sweep());
    current.publish(&staged).unwrap();
    current.publish(&other_job).unwrap();
    assert_eq!((names(&harness).len(), ids_of(&harness.project.published("out"))), (3, vec![7, 0, 1]));
}

#[test]
fn staged_files_go_where_they_were_staged_after_the_sink_was_edited() {
    let harness = Harness::new();
    let staged = open(&harness, "old place/é").stage(2, ids(0..2));
    let elsewhere = Harness { lineage: "b1", ..Harness::new() };
    open(&elsewhere, "old place/é").publish(&staged).unwrap();
    elsewhere.sink(json!({"stdout": {}}), "id INT").publish(&staged).unwrap();
    assert_eq!(ids_of(&harness.project.published("old place/é")), [0, 1]);
    assert!(elsewhere.project.published("old place/é").is_empty());
}

#[test]
fn a_bucket_gets_each_file_once_and_output_that_cannot_be_reached_is_not_dropped() {
    let Some(minio) = Minio::start() else { return };
    let harness = Harness::with_secret(minio.secret());
    let spec = json!({"file": {"path": minio.url("out"), "endpoint": minio.endpoint(), "secretName": "keys"}});
    let mut first = harness.sink(spec.clone(), "id INT");
    let staged = first.stage(2, ids(0..2));
    first.stage(3, ids(9..10));
    assert!(minio.published("out").is_empty());

    let without_secret = Harness::new();
    let failure = open(&without_secret, "out").publish(&staged).unwrap_err();
    assert_eq!(failure.reason, Reason::IncompatibleState);
    assert_has(failure, "needs the Secret keys");
    open(&without_secret.allowing_data_loss(), "out").publish(&staged).unwrap();

    let mut second = harness.next_attempt().sink(spec, "id INT");
    second.publish(&staged).unwrap();
    second.publish(&staged).unwrap();
    finish(second.0.sweep());
    assert_eq!((minio.list("out").len(), ids_of(&minio.published("out"))), (1, vec![0, 1]));
    minio.delete(&minio.list("out")[0]);
    first.publish(&staged).unwrap();
    assert!(minio.list("out").is_empty());
}

#[test]
fn at_least_once_files_appear_before_the_checkpoint() {
    let harness = Harness::new();
    let mut sink = harness.sink(json!({"file": {"path": "out"}, "delivery": "AtLeastOnce"}), "id INT");
    sink.write(ids(0..2));
    assert_eq!((ids_of(&harness.project.published("out")), sink.barrier(2)), (vec![0, 1], None));
}

#[test]
fn parquet_keeps_values_and_types() {
    let (harness, columns) = (Harness::new(), "id INT, price DECIMAL, day DATE, at TIMESTAMP, name TEXT, raw BYTEA");
    let rows = [
        json!({"id": 1, "price": 1.25, "day": "2024-03-01", "at": "2024-03-01T10:00:00Z", "name": "é", "raw": "AP8="}),
        json!({}),
    ];
    harness
        .sink(json!({"file": {"path": "out", "format": "Parquet"}}), columns)
        .commit(2, batch(columns, rows.clone()));
    assert!(names(&harness)[0].ends_with(".parquet"));
    let file = fs::File::open(harness.project.path("out").join(&names(&harness)[0])).unwrap();
    let read = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap().next().unwrap().unwrap();
    let format = streamjob::pipeline::connector::format::portable;
    assert_eq!(read, format(&batch(columns, rows).project(&[0, 1, 2, 3, 4, 5]).unwrap()).unwrap());
}

#[test]
fn workers_that_print_at_once_never_mix_their_lines() {
    let project = Project::new(
        "parallelism: 2\npipeline:\n  sources: [{name: a, schema: 'id INT, note TEXT', file: {path: in}}]\n  \
         sinks: [{name: b, stdout: {}}]",
    );
    for file in 0..8 {
        let lines = (0..500).map(|line| format!("{{\"id\":{}}}\n", file * 500 + line));
        project.write(&format!("in/{file}.jsonl"), lines.collect::<String>());
    }
    let printed = project.run(&[], 0).stdout();
    assert!(printed.contains("{\"id\":7,\"note\":null}\n"));
    let mut ids = ids_of(&printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>());
    ids.sort();
    assert_eq!(ids, Vec::from_iter(0..4000));
}
