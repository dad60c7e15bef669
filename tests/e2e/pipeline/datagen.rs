//! Generated rows, and the sink that discards rows.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{column, has_read, refusal, spec};
use crate::support::run::Project;

fn generated(schema: &str, sql: &str, datagen: Value, workers: u32) -> String {
    spec(schema, sql, json!({"parallelism": workers, "pipeline": {"sources": [{"file": null, "datagen": datagen}]}}))
}

fn sequence(start: i64, end: i64) -> Value {
    json!({"kind": "Sequence", "start": start, "end": end})
}

#[test]
fn each_option_shapes_its_column_and_the_shortest_sequence_ends_the_source() {
    let schema = "id INT, label TEXT, n TINYINT, x DOUBLE, price DECIMAL(5, 2), word TEXT, plain TEXT, raw BYTEA, \
        maybe BOOLEAN, seen TIMESTAMP, day DATE, device ROW<os TEXT, version INT>, tags ARRAY<INT>, extra MAP<INT, TEXT>";
    let fields = json!({
        "id": sequence(-1, 998), "label": sequence(5, 5000), "n": {"min": -2, "max": 2}, "x": {"min": 0.5, "max": 1},
        "price": {"min": 9.98, "max": "10.01"}, "word": {"length": 3, "varLen": true}, "raw": {"length": 3},
        "maybe": {"nullRate": 0.25}, "seen": {"maxPast": "1h"}, "device.os": {"length": 2}, "Device.Version": {"min": 7, "max": 7},
        "tags": {"length": 2}, "tags.element": {"min": 0, "max": 1}, "extra.key": {"min": 1, "max": 2}, "extra.value": {"length": 0},
    });
    let sql = "SELECT *, extract(epoch FROM now()) - extract(epoch FROM seen) AS age FROM t";
    let project = Project::new(&generated(schema, sql, json!({"numberOfRows": 2000, "fields": fields}), 2));
    project.run(&[], 0);
    let rows = project.published("out");
    let distinct = |of: &dyn Fn(&Value) -> String| Vec::from_iter(BTreeSet::from_iter(rows.iter().map(of))).join(" ");
    let values = |path: &str| distinct(&|row| row.pointer(path).unwrap().to_string());
    let lengths = |path: &str| distinct(&|row| row.pointer(path).unwrap().as_str().unwrap().len().to_string());
    assert_eq!(column(&rows, "id"), Value::from_iter(-1..=998));
    assert_eq!(column(&rows, "label"), Value::from_iter((5..1005).map(|n| n.to_string())));
    assert_eq!(["/n", "/price", "/device/version"].map(values), ["-1 -2 0 1 2", "10.0 10.01 9.98 9.99", "7"]);
    assert_eq!(["/word", "/plain", "/raw", "/device/os", "/day"].map(lengths), ["1 2 3", "100", "4", "2", "10"]);
    assert_eq!(["/tags", "/maybe"].map(values), ["[0,0] [0,1] [1,0] [1,1]", "false null true"]);
    assert_eq!(distinct(&|row| row["extra"].as_object().unwrap().len().to_string()), "1 2");
    assert!((200..300).contains(&rows.iter().filter(|row| row["maybe"].is_null()).count()));
    assert!(rows.iter().all(|row| (0.5..=1.0).contains(&row["x"].as_f64().unwrap())));
    let ages = || rows.iter().map(|row| row["age"].as_f64().unwrap());
    assert!(ages().all(|age| (-1.0..3700.0).contains(&age)) && ages().any(|age| age > 3000.0));
}

#[test]
fn a_crash_and_a_rescale_give_the_rows_of_an_undisturbed_run_whichever_columns_are_read() {
    let job = |sql, rate: u32, workers| {
        let datagen = json!({"rowsPerSecond": rate, "numberOfRows": 3000, "fields": {"id": sequence(1, 9999)}});
        generated("id INT, other TEXT, n BIGINT", sql, datagen, workers)
    };
    let undisturbed = Project::new(&job("SELECT id, n FROM t WHERE other <> ''", 1_000_000, 1));
    undisturbed.run(&[], 0);
    let project = Project::new(&job("SELECT id, n FROM t", 20, 2));
    let mut run = project.start(&[]);
    let read = run.until("some rows", has_read(5))["records"]["read"].as_u64().unwrap();
    run.kill_worker(1);
    run.until_checkpointed(2);
    run.until("more rows", has_read(read + 5));
    assert!(run.stop()["records"]["read"].as_u64() < Some(3000));
    project.set_spec(&job("SELECT id, n FROM t", 1_000_000, 3));
    project.run(&[], 0);
    assert_eq!(column(&project.published("out"), "id"), Value::from_iter(1..=3000));
    assert_eq!(project.published("out"), undisturbed.published("out"));
}

#[test]
fn an_option_that_its_column_cannot_follow_is_refused() {
    for (fields, problem) in [
        (json!({"nope": {}}), "fields.nope: names no column that is generated; write one of: n, s, a, a.element"),
        (json!({"n": {"max": 128}}), "fields.n.max: the column's type cannot hold 128"),
        (json!({"n": {"min": 2, "max": 1}}), "fields.n.min: must be set to no more than `max`"),
        (json!({"n": {"nullRate": 0.5}}), "fields.n.nullRate: the column is NOT NULL"),
        (json!({"n": sequence(0, 128)}), "must be from -128 to 127"),
        (json!({"n": sequence(2, 1)}), "a sequence needs a `start`"),
        (json!({"n": {"start": 1}}), "go with `kind: Sequence`"),
        (json!({"s": {"min": 1}}), "fields.s.min: does not apply to the column's type"),
        (json!({"a": sequence(1, 2)}), "fields.a.kind: a sequence needs a column of numbers or text"),
        (json!({"a": {"length": 1_000_000}}), "longer than the limit of 4 MiB"),
    ] {
        let job =
            generated("n TINYINT NOT NULL, s TEXT, a ARRAY<TEXT>", "SELECT * FROM t", json!({"fields": fields}), 1);
        assert!(refusal(&job).contains(problem), "{}", refusal(&job));
    }
}

#[test]
fn a_blackhole_takes_appends_updates_and_deletes() {
    let sinks =
        ["t", "result", "changes"].map(|from| json!({"name": from, "from": from, "file": null, "blackhole": {}}));
    let changes = json!({"name": "changes", "schema": "id INT", "envelope": "Debezium", "primaryKey": "id", "file": {"path": "c"}});
    let pipeline = json!({"pipeline": {"sources": [{}, changes], "sinks": sinks}});
    let project = Project::new(&spec("k TEXT", "SELECT k, count(*) FROM t GROUP BY k", pipeline));
    project.write("in/a.csv", "k\na\nb\n");
    project.write("c/a.jsonl", "{\"op\": \"c\", \"after\": {\"id\": 1}}\n{\"op\": \"d\", \"before\": {\"id\": 1}}\n");
    let run = project.run(&[], 0);
    assert_eq!((&run.status()["records"]["written"], run.stdout()), (&json!(6), String::new()));
}
