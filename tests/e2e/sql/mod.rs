//! What expressions compute, and which of them are refused.
#![cfg(feature = "pipeline")]

mod answers;
mod differential;
mod mistakes;
mod nested;
mod reference;
mod values;

use serde_json::{Value, json};

use crate::support::run::Project;

/// A job that runs each of `queries` over `in.jsonl`, called `t`, and prints all their rows.
fn project(schema: &str, queries: &[String], skip_limit: Value) -> Project {
    let steps = queries.iter().enumerate().map(|(n, sql)| json!({"name": format!("q{n}"), "sql": sql}));
    let sinks = (0..queries.len()).map(|n| json!({"name": format!("out{n}"), "from": format!("q{n}"), "stdout": {}}));
    let pipeline = json!({
        "sources": [{"name": "t", "schema": schema, "file": {"path": "in.jsonl"}}],
        "steps": steps.collect::<Value>(),
        "sinks": sinks.collect::<Value>(),
        "onError": {"skipLimit": skip_limit},
    });
    Project::new(&json!({"pipeline": pipeline}).to_string())
}

/// The error that `streamjob check` prints, if it refuses the job. The SQL that it quotes below is left out.
fn refusal(project: &Project) -> Option<String> {
    let output = project.command(&["check", "job.yaml"]);
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).lines().take(1).collect())
}

fn json_lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}
