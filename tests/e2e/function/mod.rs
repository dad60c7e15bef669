//! Function steps, with real processes.
#![cfg(feature = "pipeline")]

mod cluster;
mod crashes;
mod errors;
mod package;
mod timers;

use serde_json::{Value, json};

use crate::{
    pipeline::{column, merged},
    support::{self, run::Project},
};

/// A function whose faults are set through its environment.
pub const COUNTER: &str = include_str!("counter.py");

pub const KEYS: u64 = 7;

/// Records 1 to `count`, as CSV.
pub fn records(count: u64) -> String {
    (1..=count).fold("id,k\n".to_owned(), |text, id| text + &format!("{id},k{}\n", id % KEYS))
}

fn has_python() -> bool {
    support::program("python3", "install Python 3").is_some()
}

/// The spec of a counter with these `faults`. `changes` are merged over it.
fn spec(faults: &[(&str, &str)], changes: Value) -> String {
    let env: Vec<_> = faults.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let function =
        json!({"command": ["python3", "counter.py"], "env": env, "keyBy": ["k"], "schema": "id INT, k TEXT, n INT"});
    let pipeline = json!({
        "sources": [{"name": "input", "schema": "id INT, k TEXT", "file": {"path": "in.csv"}}],
        "steps": [{"name": "counter", "function": function}],
        "sinks": [{"name": "out", "file": {"path": "out"}}],
    });
    merged(json!({"pipeline": pipeline}), changes)
}

fn project(count: u64, faults: &[(&str, &str)], changes: Value) -> Option<Project> {
    let project = has_python().then(|| Project::new(&spec(faults, changes)))?;
    project.write("counter.py", COUNTER);
    project.write("in.csv", records(count));
    Some(project)
}

/// Each of `ids` came out once, numbered within its key in the order of the source.
#[track_caller]
pub fn assert_counted(mut rows: Vec<Value>, ids: impl Iterator<Item = u64>) {
    let mut counts = [0; KEYS as usize];
    let expected = ids.map(|id| {
        counts[(id % KEYS) as usize] += 1;
        json!({"id": id, "k": format!("k{}", id % KEYS), "n": counts[(id % KEYS) as usize]})
    });
    let expected: Vec<_> = expected.collect();
    rows.sort_by_key(|row| row["id"].as_u64());
    assert_eq!(rows.iter().zip(&expected).find(|(row, expected)| row != expected), None);
    assert_eq!(rows.len(), expected.len());
}

#[test]
fn the_example_keeps_balances_and_declines_an_overdraft() {
    let Some(project) = has_python().then(|| Project::example("function/job.yaml")) else { return };
    assert!(project.read("balance.py").lines().count() < 40);
    project.run(&[], 0);
    let mut rows = project.published("out/balances");
    rows.sort_by_key(|row| row["account"].to_string());
    assert_eq!(column(&rows, "balance"), json!([5000, 3500, 3750, 1200, 1000]));
    let declined = project.published("out/declined");
    assert_eq!(column(&declined, "position"), json!(["payments.csv line 5"]));
    assert_eq!(column(&declined, "error"), json!(["function `balances`: the balance is only 1200"]));
}

#[test]
fn state_follows_its_key_from_two_workers_to_three_to_one() {
    let changes = |workers: u32, rate: u32| {
        let source = json!({"file": {"rowsPerSecond": rate}});
        json!({"parallelism": workers, "checkpointing": {"interval": "100ms"}, "pipeline": {"sources": [source]}})
    };
    let Some(project) = project(5000, &[], changes(2, 50)) else { return };
    let mut read = 0;
    for next in [changes(3, 50), changes(1, 1_000_000)] {
        let mut run = project.start(&[]);
        run.until("more records", |status| status["records"]["read"].as_u64() > Some(read + 2 * KEYS));
        read = run.stop()["records"]["read"].as_u64().unwrap();
        project.set_spec(&spec(&[], next));
    }
    project.run(&[], 0);
    assert_counted(project.published("out"), 1..=5000);
}

#[test]
fn a_null_state_forgets_the_key() {
    let Some(project) =
        project(22, &[("FORGET", "8"), ("REJECT", "15")], json!({"pipeline": {"onError": {"skipLimit": 1}}}))
    else {
        return;
    };
    project.run(&[], 0);
    let rows: Vec<_> = project.published("out").into_iter().filter(|row| row["k"] == "k1").collect();
    assert_eq!((column(&rows, "id"), column(&rows, "n")), (json!([1, 8, 22]), json!([1, 2, 1])));
}

#[test]
fn a_function_without_a_key_has_no_state_and_feeds_sql() {
    let steps = json!([{"function": {"keyBy": null}}, {"name": "total", "sql": "SELECT sum(id) AS ids, max(n) AS n FROM counter"}]);
    let Some(project) = project(100, &[], json!({"parallelism": 2, "pipeline": {"steps": steps}})) else { return };
    project.run(&[], 0);
    assert_eq!(project.published("out").pop(), Some(json!({"ids": 5050, "n": 1})));
}

#[test]
fn a_function_takes_returns_and_is_keyed_by_nested_values_and_times() {
    let key = "labels MAP<TEXT, INT>, at TIME";
    let schema = format!("id INT, {key}, items ARRAY<ROW<sku TEXT, sizes INT[]>>");
    let returns = format!("{schema}, key ROW<{key}>, n INT");
    let function = json!({"command": ["python3", "echo.py"], "keyBy": ["labels", "at"], "schema": returns});
    let pipeline =
        json!({"sources": [{"schema": schema, "file": {"path": "in.jsonl"}}], "steps": [{"function": function}]});
    let Some(project) = project(0, &[], json!({"parallelism": 2, "pipeline": pipeline})) else { return };
    project.write("echo.py", include_str!("echo.py"));
    let lines = [
        r#"{"id": 1, "labels": {"a": 1, "b": 2}, "at": "10:30:00", "items": [{"sku": "x", "sizes": [1, null]}, null]}"#,
        r#"{"id": 2, "labels": {"b": 2, "a": 1}, "at": "10:30:00", "items": []}"#,
        r#"{"id": 3, "labels": {"a": 1, "b": 2}, "at": "23:59:59.999999", "items": null}"#,
        r#"{"id": 4, "labels": {"a": 1, "b": null}, "at": "10:30:00", "items": null}"#,
    ];
    project.write("in.jsonl", lines.join("\n") + "\n");
    project.run(&[], 0);
    let expected = lines.iter().zip([1, 2, 1, 1]).map(|(line, n)| {
        let mut row: Value = line.parse().unwrap();
        (row["key"], row["n"]) = (json!({"labels": row["labels"], "at": row["at"]}), json!(n));
        row
    });
    let mut rows = project.published("out");
    rows.sort_by_key(|row| row["id"].as_u64());
    assert_eq!(rows, expected.collect::<Vec<_>>());
}
