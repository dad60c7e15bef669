//! The names of folders, and the rows that get none.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    job::{Job, feed_rows, start_with_bucket},
    output::{DuckDb, OUTPUT, download, files, folders_of, published},
};
use crate::{
    connectors::harness::assert_has,
    pipeline::assert_failure,
    support::{minio::Minio, run::Project},
};

const TEXTS: [(Option<&str>, &str); 17] = [
    (Some("plain"), "c=plain"),
    (Some("a/b: 50%"), "c=a%2Fb%3A 50%25"),
    (Some("\"#%'*/:=?[\\]^{"), "c=%22%23%25%27%2A%2F%3A%3D%3F%5B%5C%5D%5E%7B"),
    (Some("a\tb\nc\u{7f}"), "c=a%09b%0Ac%7F"),
    (None, "c=__HIVE_DEFAULT_PARTITION__"),
    (Some("NULL"), "c=%4EULL"),
    (Some("null"), "c=%6Eull"),
    (Some("__HIVE_DEFAULT_PARTITION__"), "c=%5F_HIVE_DEFAULT_PARTITION__"),
    (Some(""), "c="),
    (Some("Zürich 東京 🦀"), "c=Zürich 東京 🦀"),
    (Some(".."), "c=.."),
    (Some("../.."), "c=..%2F.."),
    (Some("a+b"), "c=a+b"),
    (Some("a b"), "c=a b"),
    (Some("%41"), "c=%2541"),
    (Some("A"), "c=A"),
    (Some("}~|<>&;`$@,"), "c=}~|<>&;`$@,"),
];

fn by_text() -> Job {
    Job::new(json!({"partitionBy": ["c"]})).schema("id INT, c TEXT").finite()
}

fn texts() -> Vec<Value> {
    TEXTS.iter().zip(0..).map(|((text, _), id)| json!({"id": id, "c": text})).collect()
}

#[track_caller]
fn assert_each_text_has_its_folder(duckdb: &DuckDb, project: &Project) {
    assert_eq!(folders_of(&files(&project.path("out"))), BTreeSet::from(TEXTS.map(|(_, folder)| folder)));
    let [rows] = duckdb.rows(project, [&format!("SELECT id, c FROM {OUTPUT} ORDER BY id")]);
    assert_eq!(rows, json!(texts()));
}

#[test]
fn any_text_names_a_folder_from_which_duckdb_reads_it_back() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = by_text().project();
    feed_rows(&project, "a", texts());
    project.run(&[], 0);
    assert_each_text_has_its_folder(&duckdb, &project);
}

#[test]
fn any_text_names_the_same_folder_in_a_bucket() {
    let Some((duckdb, minio)) = DuckDb::find().zip(Minio::start()) else { return };
    let project = by_text().in_bucket(&minio, &minio.endpoint()).project();
    feed_rows(&project, "a", texts());
    start_with_bucket(&project, &minio, &[]).finish(0);
    download(&minio, "out", &project);
    assert_each_text_has_its_folder(&duckdb, &project);
}

#[test]
fn each_partition_column_is_a_level_of_folders_and_is_left_out_of_the_files() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::new(json!({"partitionBy": ["day", "n", "ok", "price", "seen"]}))
        .schema("seen TIMESTAMP, price DECIMAL(10, 2), id INT, ok BOOLEAN, n BIGINT, day DATE")
        .finite()
        .project();
    let rows = [
        json!({"id": 0, "day": "2026-03-01", "n": 7, "ok": true, "price": 12.5, "seen": "2026-03-01T13:00:00+01:00"}),
        json!({"id": 1, "day": "1969-12-31", "n": -7, "ok": false, "price": -0.05, "seen": "1969-12-31T23:59:59.25Z"}),
        json!({"id": 2}),
    ];
    feed_rows(&project, "a", rows);
    project.run(&[], 0);

    let paths = published(&project);
    let nulls = ["day", "n", "ok", "price", "seen"].map(|name| format!("{name}=__HIVE_DEFAULT_PARTITION__")).join("/");
    assert!(
        folders_of(&paths).contains("day=2026-03-01/n=7/ok=true/price=12.50/seen=2026-03-01 12%3A00%3A00"),
        "{paths:?}"
    );
    assert!(folders_of(&paths).contains(nulls.as_str()), "{paths:?}");
    let types = "day: 'DATE', n: 'BIGINT', ok: 'BOOLEAN', price: 'DECIMAL(10, 2)', seen: 'TIMESTAMPTZ'";
    let columns = "SELECT id, day, n, ok, price, seen";
    duckdb.assert_same(
        &project,
        &format!("{columns} FROM read_parquet('out/**/*.parquet', hive_types = {{{types}}})"),
        &format!("{columns} FROM read_json('in/*', columns = {{id: 'INT', {types}}})"),
    );
    let [stored] = duckdb.rows(&project, ["SELECT DISTINCT path_in_schema FROM parquet_metadata('out/**/*.parquet')"]);
    assert_eq!(stored, json!([{"path_in_schema": "id"}]));
}

#[test]
fn a_row_whose_folders_are_too_long_fails_the_job_until_it_is_skipped() {
    let Some(duckdb) = DuckDb::find() else { return };
    let job = Job::new(json!({"partitionBy": ["a", "b", "c"], "rollAfter": "1h"}))
        .schema("id INT, a TEXT, b TEXT, c TEXT")
        .workers(1)
        .finite();
    let project = job.project();
    let row =
        |id, a: String, others: usize| json!({"id": id, "a": a, "b": "x".repeat(others), "c": "x".repeat(others)});
    let rows = [
        row(0, "x".repeat(253), 1),
        row(1, "x".repeat(254), 1),
        // What counts is bytes, after escaping.
        row(2, "é".repeat(127), 1),
        row(3, "/".repeat(85), 1),
        row(4, "x".repeat(230), 230),
        row(5, "x".repeat(235), 235),
    ];
    project.write("in/a.jsonl", rows.map(|row| format!("{row}\n")).concat());
    assert_failure(&project.run(&[], 1).status(), "BadRecord", &["a.jsonl line 2", "255"]);

    project.set_spec(&job.skipping().spec());
    assert_eq!(project.run(&[], 0).status()["records"]["skippedWriting"], 4);
    let [kept] = duckdb.rows(&project, [&format!("SELECT list(id ORDER BY id) AS ids FROM {OUTPUT}")]);
    assert_eq!(kept, json!([{"ids": [0, 4]}]));
    let mut letters = project.published("dead");
    letters.sort_by_key(|letter| letter["position"].to_string());
    assert_eq!(letters.len(), 4);
    for (letter, (line, limit)) in letters.iter().zip([(2, "255"), (3, "255"), (4, "255"), (6, "700")]) {
        assert_eq!(letter["position"], format!("a.jsonl line {line}"));
        assert_has(&letter["error"], limit);
    }
}
