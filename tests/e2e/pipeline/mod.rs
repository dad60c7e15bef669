//! SQL, windows, bad records and state, through `streamjob run`.
#![cfg(feature = "pipeline")]

mod advance_after;
mod alignment;
mod bad_records;
mod bottlenecks;
mod bursts;
mod changes;
mod computed;
mod datagen;
mod discovery;
mod edits;
mod fencing;
mod flights;
mod golden;
mod keyed;
mod large_state;
mod lookup_joins;
mod nested;
mod notices;
mod pressure;
mod printing;
mod processing_time;
mod sql;
mod wait_for;
mod windows;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{self, run::Project};

/// `base` with `changes` merged over it, lists item by item, as the text of a spec.
pub fn merged(mut base: Value, changes: Value) -> String {
    fn merge(base: &mut Value, changes: Value) {
        match (base, changes) {
            (base @ Value::Object(_), Value::Object(changes)) => {
                changes.into_iter().for_each(|(name, change)| merge(&mut base[name], change));
            }
            (Value::Array(items), Value::Array(changes)) if !changes.is_empty() => {
                items.resize(items.len().max(changes.len()), Value::Null);
                items.iter_mut().zip(changes).for_each(|(item, change)| merge(item, change));
            }
            (base, change) => *base = change,
        }
    }
    merge(&mut base, changes);
    base.to_string()
}

/// A checkpointed job that runs `sql` over the files in `in`, called `t`, into the folder `out`.
fn spec(schema: &str, sql: &str, changes: Value) -> String {
    let pipeline = json!({
        "sources": [{"name": "t", "schema": schema, "file": {"path": "in"}}],
        "steps": [{"name": "result", "sql": sql}],
        "sinks": [{"name": "out", "file": {"path": "out"}}],
    });
    let restarts = json!({"type": "FixedDelay", "attempts": 9, "delay": "10ms"});
    merged(json!({"checkpointing": {"interval": "100ms"}, "restartStrategy": restarts, "pipeline": pipeline}), changes)
}

pub fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn sorted(mut rows: Vec<Value>) -> Value {
    rows.sort_by_key(Value::to_string);
    rows.into()
}

/// Each key's last row, in the order of the keys.
fn latest(rows: Vec<Value>, key: &str) -> Value {
    rows.into_iter().map(|row| (row[key].to_string(), row)).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// The job's last failure has this reason, and says all of `parts`.
#[track_caller]
pub fn assert_failure(status: &Value, reason: &str, parts: &[&str]) {
    let failure = status["failures"].as_array().and_then(|failures| failures.last()).unwrap();
    assert_eq!(failure["reason"], reason, "{failure}");
    for part in parts {
        assert!(failure["message"].as_str().unwrap().contains(part), "no {part:?} in {failure}");
    }
}

fn has_read(count: u64) -> impl Fn(&Value) -> bool {
    move |status| status["records"]["read"].as_u64() >= Some(count)
}

/// What `streamjob check` says of a job that it must refuse. The SQL that it quotes below is left out.
#[track_caller]
fn refusal(spec: &str) -> String {
    let output = Project::new(spec).command(&["check", "job.yaml"]);
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap().lines().take(1).collect()
}

/// Runs statements with DuckDB in the project's folder, and returns the rows of each. `None` skips the test.
pub fn duckdb(project: &Project, statements: &[&str]) -> Option<Vec<Vec<Value>>> {
    let mut command = std::process::Command::new(support::program("formats-python", "run tests/run")?);
    command.arg(support::repository("tests/duckdb_rows.py")).args(statements).current_dir(project.dir());
    Some(support::output(&mut command).lines().map(|rows| serde_json::from_str(rows).unwrap()).collect())
}
