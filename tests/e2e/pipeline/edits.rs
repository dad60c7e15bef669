//! Keyed state under kills, rescaling and edits.

use serde_json::{Value, json};

use super::{assert_failure, has_read, latest, sorted, spec};
use crate::support::{run::Project, wait};

const SCHEMA: &str = "k INT, v INT";
const COUNT: &str = "SELECT k, count(*) AS n FROM t GROUP BY k";

#[test]
fn counts_stay_exact_and_in_order_through_kills_from_two_workers_to_three_to_one() {
    const KEYS: u64 = 5000;
    let job = |workers: u32, watch: bool| {
        let source = json!({"file": {"watch": watch, "rowsPerSecond": 10_000}});
        spec(SCHEMA, COUNT, json!({"parallelism": workers, "pipeline": {"sources": [source]}}))
    };
    let project = Project::new("");
    let keys = (0..KEYS).fold("k,v\n".to_owned(), |text, key| text + &format!("{key},1\n"));
    for (stage, workers) in [(0, 2), (1, 3)] {
        project.set_spec(&job(workers, true));
        (0..3).for_each(|file| project.write(&format!("in/{stage}-{file}.csv"), &keys));
        let mut run = project.start(&[]);
        let attempt = run.until("some of the files", has_read((stage * 3 + 1) * KEYS))["attempt"].as_u64().unwrap();
        run.kill_worker(stage as u32);
        run.until_checkpointed(attempt + 1);
        run.stop();
    }
    project.set_spec(&job(1, false));
    let records = &project.run(&[], 0).status()["records"];

    let (rows, mut counts) = (project.published("out"), vec![0; KEYS as usize]);
    assert_eq!((&records["read"], &records["written"]), (&json!(6 * KEYS), &json!(rows.len())));
    for row in rows {
        let (count, n) = (&mut counts[row["k"].as_u64().unwrap() as usize], row["n"].as_u64().unwrap());
        assert!(std::mem::replace(count, n) < n, "{row} is no higher than the row before it");
    }
    assert!(counts.iter().all(|count| *count == 6));
}

/// A job that has counted two rows of key 1 and was stopped, and a new file that waits for it.
fn stopped(steps: Value) -> Project {
    let project = Project::new(&spec(
        SCHEMA,
        COUNT,
        json!({"pipeline": {"sources": [{"file": {"watch": true}}], "steps": steps}}),
    ));
    project.write("in/a.csv", "k,v\n1,10\n1,20\n");
    let mut run = project.start(&[]);
    run.until("the first file", has_read(2));
    run.stop();
    drop(run);
    project.write("in/b.csv", "k,v\n1,30\n1,-1\n");
    project
}

#[test]
fn a_new_filter_step_and_a_new_sink_keep_the_state() {
    let project = stopped(json!([{}]));
    let steps = json!([
        {"name": "clean", "sql": "SELECT * FROM t WHERE v > 0"},
        {"name": "result", "sql": "SELECT count(*) AS total, k FROM clean GROUP BY k"},
    ]);
    let sinks = json!([{"name": "other", "file": {"path": "other"}}]);
    project.set_spec(&spec(SCHEMA, "", json!({"pipeline": {"steps": steps, "sinks": sinks}})));
    project.run(&[], 0);
    assert_eq!(project.published("out"), [json!({"k": 1, "n": 2})]);
    assert_eq!(project.published("other"), [json!({"k": 1, "total": 3})]);
}

#[test]
fn a_changed_key_is_refused_and_the_state_is_left_intact() {
    let project = stopped(json!([{}]));
    project.set_spec(&spec(SCHEMA, "SELECT v, count(*) AS n FROM t GROUP BY v", json!({})));
    let parts = ["step `result`", "count(*) by (k INT)", "count(*) by (v INT)", "allowDataLoss: true"];
    assert_failure(&project.run(&[], 1).status(), "IncompatibleState", &parts);
    project.set_spec(&spec(SCHEMA, COUNT, json!({})));
    project.run(&[], 0);
    assert_eq!(latest(project.published("out"), "k"), json!([{"k": 1, "n": 4}]));
}

#[test]
fn allowing_data_loss_drops_only_the_changed_state() {
    let steps = |sql| json!([{"name": "changed", "sql": sql}, {"name": "result", "sql": COUNT}]);
    let project = stopped(steps("SELECT k, min(v) AS v FROM t GROUP BY k"));
    let changes = json!({
        "restore": {"token": "once", "from": "Checkpoint", "allowDataLoss": true},
        "pipeline": {
            "steps": steps("SELECT k, sum(v) AS v FROM t GROUP BY k"),
            "sinks": [{}, {"name": "sums", "from": "changed", "file": {"path": "sums"}}],
        },
    });
    project.set_spec(&spec(SCHEMA, "", changes));
    project.run(&[], 0);
    assert_eq!(latest(project.published("out"), "k"), json!([{"k": 1, "n": 4}]));
    assert_eq!(project.published("sums"), [json!({"k": 1, "v": 29})]);
}

#[test]
fn a_cast_that_changes_what_the_state_means_is_refused_or_drops_it() {
    let project = stopped(json!([{"sql": "SELECT k, avg(v / 20) AS mean FROM t GROUP BY k"}]));
    let edited = "SELECT k, avg(CAST(v AS DOUBLE) / 20) AS mean FROM t GROUP BY k";
    project.set_spec(&spec(SCHEMA, edited, json!({})));
    assert_failure(&project.run(&[], 1).status(), "IncompatibleState", &["v / INTEGER 20", "v / DOUBLE 20"]);
    let restore = json!({"token": "once", "from": "Checkpoint", "allowDataLoss": true});
    project.set_spec(&spec(SCHEMA, edited, json!({"restore": restore})));
    let given_up = project.run(&[], 0).condition("DataGivenUp");
    assert!(given_up["message"].as_str().is_some_and(|message| message.contains("the step `result`")), "{given_up}");
    assert_eq!(latest(project.published("out"), "k"), json!([{"k": 1, "mean": (30.0 - 1.0) / 20.0 / 2.0}]));
}

/// Edits the step `result`, and returns the exit code of `check --against` with what it printed.
fn edit(project: &Project, mut changes: Value, step: Value) -> (Option<i32>, String) {
    project.write("old.yaml", project.read("job.yaml"));
    changes["pipeline"]["steps"] = json!([step]);
    project.set_spec(&spec(SCHEMA, "", changes));
    let output = project.command(&["check", "job.yaml", "--against", "old.yaml"]);
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn added_aggregates_start_empty_and_the_others_go_on_through_a_rescale() {
    let project = stopped(json!([{"sql": "SELECT k, avg(v) AS mean, sum(v) AS total FROM t GROUP BY k"}]));
    let sql = "SELECT k, avg(v) AS mean, sum(v) AS total, count(*) AS n, avg(2 * v) AS twice, min(-v) AS least
        FROM t GROUP BY k";
    let (code, said) = edit(&project, json!({"parallelism": 2}), json!({"sql": sql}));
    assert!(code == Some(0) && said.contains("`count(*)` starts empty") && !said.contains("`sum(v)`"), "{said}");
    project.run(&[], 0);
    // The values were 10 and 20 before the edit, and 30 and -1 after it.
    let expected = json!([{"k": 1, "mean": 14.75, "total": 59, "n": 2, "twice": 29.0, "least": -30}]);
    assert_eq!(latest(project.published("out"), "k"), expected);
}

#[test]
fn a_removed_aggregate_leaves_the_others_and_starts_empty_when_it_returns() {
    let all = "SELECT k, avg(v) AS mean, count(*) AS n, sum(v) AS total FROM t GROUP BY k";
    let watch = || json!({"pipeline": {"sources": [{"file": {"watch": true}}]}});
    let project = stopped(json!([{"sql": all}]));
    let (code, said) = edit(&project, watch(), json!({"sql": "SELECT k, sum(v) AS total FROM t GROUP BY k"}));
    assert!(code == Some(0) && said.contains("the saved `avg(v)` is dropped"), "{said}");
    // Key 1 has no record between the two edits, so its old values must not come back.
    project.write("in/b.csv", "k,v\n2,5\n");
    let mut run = project.start(&[]);
    run.until("the second file", has_read(3));
    run.stop();
    drop(run);

    project.write("in/c.csv", "k,v\n1,4\n2,7\n");
    assert_eq!(edit(&project, json!({}), json!({"sql": all})).0, Some(0));
    project.run(&[], 0);
    let expected = json!([{"k": 1, "mean": 4.0, "n": 1, "total": 34}, {"k": 2, "mean": 7.0, "n": 1, "total": 12}]);
    assert_eq!(latest(project.published("out"), "k"), expected);
}

const RATIOS: &str = "SELECT k, count(*) AS n, avg(60 / v) AS mean FROM t GROUP BY k";
const GUARDED: &str = "SELECT k, count(*) AS n, avg(60 / nullif(v, 0)) AS mean FROM t GROUP BY k";

#[test]
fn a_guard_against_division_by_zero_is_refused_until_the_step_keeps_the_state() {
    let project = stopped(json!([{"sql": RATIOS}]));
    project.write("in/b.csv", "k,v\n1,0\n1,5\n");
    let advice = r#"`keepState: [{from: "avg(60 / v)", to: "avg(60 / nullif(v, 0))"}]`"#;
    let before = project.read("job.yaml");
    let (code, said) = edit(&project, json!({}), json!({"sql": GUARDED}));
    assert!(code == Some(2) && said.contains(advice), "{said}");
    assert_failure(&project.run(&[], 1).status(), "IncompatibleState", &[advice]);

    project.write("job.yaml", before);
    let step = json!({"sql": GUARDED, "keepState": [{"from": "avg(60 / v)", "to": "avg(60 / nullif(v, 0))"}]});
    let (code, said) = edit(&project, json!({"pipeline": {"sources": [{"file": {"watch": true}}]}}), step.clone());
    assert!(code == Some(0) && said.contains("goes on from the saved `avg(60 / v)`"), "{said}");
    let mut run = project.start(&[]);
    run.until("the second file", has_read(4));
    run.stop();
    drop(run);
    assert_eq!(latest(project.published("out"), "k"), json!([{"k": 1, "n": 4, "mean": (6.0 + 3.0 + 12.0) / 3.0}]));

    project.write("in/c.csv", "k,v\n1,60\n");
    let (code, said) = edit(&project, json!({}), step);
    assert!(code == Some(0) && !said.contains("note:"), "{said}");
    project.run(&[], 0);
    assert_eq!(latest(project.published("out"), "k"), json!([{"k": 1, "n": 5, "mean": 22.0 / 4.0}]));
}

#[test]
fn reset_state_or_allowing_data_loss_empties_only_the_changed_aggregate() {
    let reset = json!([{"from": "avg(60 / v)", "to": "avg(60 / nullif(v, 0))"}]);
    let restore = json!({"token": "once", "from": "Checkpoint", "allowDataLoss": true});
    for (changes, reset) in [(json!({}), reset), (json!({"restore": restore}), Value::Null)] {
        let project = stopped(json!([{"sql": RATIOS}]));
        let (code, said) = edit(&project, changes, json!({"sql": GUARDED, "resetState": reset}));
        assert!(code == Some(0) && said.contains("`avg(60 / nullif(v, 0))` starts empty"), "{said}");
        project.run(&[], 0);
        assert_eq!(latest(project.published("out"), "k"), json!([{"k": 1, "n": 4, "mean": (2.0 - 60.0) / 2.0}]));
    }
}

#[test]
fn an_aggregate_added_to_open_windows_covers_their_later_records() {
    let job = |aggregates: &str, watch: bool| {
        let sql = format!(
            "SELECT k, extract(minute FROM tumble(seen, INTERVAL '1 minute')) AS minute, {aggregates}
            FROM t GROUP BY k, tumble(seen, INTERVAL '1 minute')"
        );
        let source = json!({"eventTime": {"column": "seen"}, "file": {"watch": watch}});
        spec("k INT, v INT, seen TIMESTAMP", &sql, json!({"pipeline": {"sources": [source]}}))
    };
    let csv = |rows: &[(u32, u32, &str)]| {
        let rows = rows.iter().map(|(k, v, time)| format!("{k},{v},2025-01-01T00:{time}Z\n"));
        format!("k,v,seen\n{}", rows.collect::<String>())
    };
    let project = Project::new(&job("sum(v) AS total", true));
    project.write("in/a.csv", csv(&[(1, 1, "00:10"), (1, 10, "01:10"), (2, 20, "01:20")]));
    let mut run = project.start(&[]);
    run.until("the first file", has_read(3));
    wait::until("the first window", wait::PATIENCE, || project.published("out").pop());
    run.stop();
    drop(run);

    project.write("in/b.csv", csv(&[(1, 30, "01:30"), (1, 50, "01:40"), (1, 7, "02:00")]));
    project.set_spec(&job("sum(v) AS total, count(*) AS n, coalesce(avg(v), -1) AS mean", false));
    project.run(&[], 0);
    let expected = vec![
        json!({"k": 1, "minute": 0, "total": 1}),
        json!({"k": 1, "minute": 1, "total": 90, "n": 2, "mean": 40.0}),
        json!({"k": 2, "minute": 1, "total": 20, "n": 0, "mean": -1.0}),
        json!({"k": 1, "minute": 2, "total": 7, "n": 1, "mean": 7.0}),
    ];
    assert_eq!(sorted(project.published("out")), sorted(expected));
}
