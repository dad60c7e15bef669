//! The Python package in `python/`, under the real engine.

mod mistakes;
mod types;

use std::{collections::BTreeMap, fs, process::Command};

use serde_json::{Value, json};

use super::has_python;
use crate::{
    pipeline::{column, merged},
    support::{repository, run::Project},
};

/// A job that takes the files in `in` through the function in `code`, keyed by `k`. `changes` are merged over it.
fn project(code: &str, [input, output]: [&str; 2], changes: Value) -> Option<Project> {
    let project = has_python().then(|| Project::new(&spec([input, output], changes)))?;
    project.write("step.py", code);
    Some(project)
}

fn spec([input, output]: [&str; 2], changes: Value) -> String {
    let function = json!({
        "command": ["python3", "-m", "streamjob", "step.py"],
        "env": [{"name": "PYTHONPATH", "value": repository("python")}],
        "keyBy": ["k"],
        "schema": output,
    });
    let pipeline = json!({
        "sources": [{"name": "input", "schema": input, "file": {"path": "in"}}],
        "steps": [{"name": "step", "function": function}],
        "sinks": [{"name": "out", "file": {"path": "out"}}],
    });
    merged(json!({"pipeline": pipeline}), changes)
}

/// The block of Python in the manual that has `word`.
fn documented(word: &str) -> String {
    let manual = fs::read_to_string(repository("docs/functions.md")).unwrap();
    let mut blocks = manual.split("```").filter_map(|block| block.strip_prefix("python\n"));
    blocks.find(|block| block.contains(word)).unwrap().to_owned()
}

fn time(second: u64) -> String {
    format!("2025-01-01T{:02}:{:02}:{:02}Z", second / 3600, second / 60 % 60, second % 60)
}

#[test]
fn the_manuals_visits_are_exact_though_a_worker_is_killed_while_they_are_open() {
    let mut random = fastrand::Rng::with_seed(7);
    let clicks: Vec<_> = (0..3000).map(|second| (random.u8(..40), second)).collect();
    let file = |clicks: &[(u8, u64)]| {
        clicks.iter().fold("k,seen\n".to_owned(), |text, (user, second)| text + &format!("u{user},{}\n", time(*second)))
    };
    let schemas = ["k TEXT, seen TIMESTAMP", "k TEXT, began TIMESTAMP, ended TIMESTAMP, clicks INT"];
    let changes = |watch: bool| {
        let source = json!({"eventTime": {"column": "seen"}, "file": {"watch": watch}});
        json!({
            "parallelism": 2,
            "checkpointing": {"interval": "100ms"},
            "restartStrategy": {"type": "FixedDelay", "attempts": 3, "delay": "10ms"},
            "pipeline": {"sources": [source]},
        })
    };
    let Some(project) = project(&documented("on_timer"), schemas, changes(true)) else { return };
    project.write("in/1.csv", file(&clicks[..1500]));
    let mut run = project.start(&[]);
    run.until("the first file", |status| status["records"]["read"] == 1500);
    run.until("a published visit", |_| !project.published("out").is_empty());
    run.kill_worker(1);
    run.until_checkpointed(2);
    run.stop();
    project.write("in/2.csv", file(&clicks[1500..]));
    project.set_spec(&spec(schemas, changes(false)));
    project.run(&[], 0);

    let mut by_user = BTreeMap::<_, Vec<_>>::new();
    clicks.iter().for_each(|(user, second)| by_user.entry(format!("u{user}")).or_default().push(*second));
    let expected = by_user.iter().flat_map(|(user, seconds)| {
        seconds.chunk_by(|one, next| next - one <= 60).map(move |visit| {
            let (began, ended) = (time(visit[0]), time(visit[visit.len() - 1] + 60));
            json!({"k": user, "began": began, "ended": ended, "clicks": visit.len()})
        })
    });
    let mut rows = project.published("out");
    rows.sort_by_key(|row| (row["k"].to_string(), row["began"].to_string()));
    assert_eq!(rows, expected.collect::<Vec<_>>());
}

const LISTS: [&str; 2] = ["id INT, k TEXT, fault TEXT, seen TIMESTAMP", "what TEXT, ids INT[]"];

/// Records from 1 on, each a key and a fault, all before any timer that they set.
fn faults(records: &[&str]) -> String {
    let lines = records.iter().zip(1..).map(|(record, id)| format!("{id},{record},{}\n", time(0)));
    "id,k,fault,seen\n".to_owned() + &lines.collect::<String>()
}

fn sorted(rows: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut lines: Vec<_> =
        rows.into_iter().map(|row| format!("{} {}", row["what"].as_str().unwrap(), row["ids"])).collect();
    lines.sort();
    lines
}

#[test]
fn a_rejected_or_retried_record_leaves_no_row_state_or_timer_and_prints_stay_out_of_the_sink() {
    let pipeline = json!({
        "sources": [{"eventTime": {"column": "seen"}}],
        "sinks": [{"file": null, "stdout": {}}],
        "onError": {"skipLimit": 3, "retryLimit": 1, "deadLetter": {"file": {"path": "dead"}}},
    });
    let Some(project) = project(include_str!("lists.py"), LISTS, json!({"pipeline": pipeline})) else { return };
    project.write("in/1.csv", faults(&["a,", "a,reject", "a,retry", "a,", "a,reject", "b,reject", "c,", "c,cancel"]));
    let run = project.run(&[], 0);
    assert_eq!(
        sorted(run.stdout().lines().map(|line| line.parse().unwrap())),
        ["record 1 [1]", "record 3 [1,3]", "record 4 [1,3,4]", "record 7 [7]", "record 8 [7,8]", "timer a 4 [1,3,4]"]
    );
    assert_eq!(column(&project.published("dead"), "error"), json!(vec!["function `step`: no such customer"; 3]));
    assert_eq!(run.status()["records"]["retries"], 1);
    assert!(run.stderr().contains("looking at 8"));
}

#[test]
fn a_file_that_serves_itself_gets_a_processing_time_timer_without_further_input() {
    let pipeline = json!({
        "sources": [{"file": {"watch": true}}],
        "steps": [{"function": {"command": ["python3", "-W", "error", "step.py"]}}],
    });
    let changes = json!({"checkpointing": {"interval": "100ms"}, "pipeline": pipeline});
    let Some(project) = project(include_str!("lists.py"), LISTS, changes) else { return };
    project.write("in/1.csv", faults(&["a,soon"]));
    let mut run = project.start(&[]);
    run.until("the timer", |status| status["records"]["written"] == 2);
    run.stop();
    assert_eq!(sorted(project.published("out")), ["record 1 [1]", "timer a processing [1]"]);
}

#[test]
fn sigterm_ends_an_idle_function_in_order_whichever_thread_gets_it() {
    let Some(project) = project(include_str!("terminated.py"), LISTS, json!({})) else { return };
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", repository("python")).env("STREAMJOB_FUNCTION_PORT", "0");
    let output = python.args(["-m", "streamjob", "step.py"]).current_dir(project.dir()).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"closed\n"[..]), "{output:?}");
}
