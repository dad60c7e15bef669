//! Timers that a function sets for its keys.

use serde_json::{Value, json};

use super::{has_python, spec};
use crate::{
    pipeline::{assert_failure, merged},
    support::run::Project,
};

/// A job that watches the folder `in`, through `sessions.py`.
fn sessions(environment: &[(&str, &str)], changes: Value) -> String {
    let by_event_time = environment.contains(&("CLOCK", "eventTime"));
    let source = json!({
        "schema": if by_event_time { "k TEXT, seen TIMESTAMP" } else { "k TEXT" },
        "eventTime": by_event_time.then(|| json!({"column": "seen"})),
        "file": {"path": "in", "watch": true},
    });
    let function = json!({"command": ["python3", "sessions.py"], "schema": "k TEXT, n INT, seen TIMESTAMP"});
    let job = json!({
        "parallelism": 2,
        "checkpointing": {"interval": "200ms"},
        "restartStrategy": {"type": "FixedDelay", "attempts": 3, "delay": "10ms"},
        "pipeline": {"sources": [source], "steps": [{"function": function}]},
    });
    merged(serde_json::from_str(&spec(environment, job)).unwrap(), changes)
}

fn project(spec: &str) -> Option<Project> {
    let project = has_python().then(|| Project::new(spec))?;
    project.write("sessions.py", include_str!("sessions.py"));
    Some(project)
}

fn events(events: &[(&str, &str)]) -> String {
    events.iter().fold("k,seen\n".to_owned(), |text, (key, time)| text + &format!("{key},2025-01-01T00:{time}Z\n"))
}

/// Each row as `k n mm:ss`, sorted.
fn fired(project: &Project) -> Vec<String> {
    let rows = project.published("out").into_iter();
    let mut rows: Vec<_> = rows
        .map(|row| format!("{} {} {}", row["k"].as_str().unwrap(), row["n"], &row["seen"].as_str().unwrap()[14..19]))
        .collect();
    rows.sort();
    rows
}

fn bounded(parallelism: u32) -> Value {
    json!({"parallelism": parallelism, "pipeline": {"sources": [{"file": {"watch": false}}]}})
}

#[test]
fn an_event_time_timer_fires_once_where_it_was_last_moved_to_through_a_crash_and_a_rescale() {
    let environment = [("CLOCK", "eventTime"), ("GAP", "60")];
    let Some(project) = project(&sessions(&environment, json!({}))) else { return };
    project.write("in/1.csv", events(&[("a", "00:00"), ("b", "00:10"), ("c", "00:20")]));
    let mut run = project.start(&[]);
    run.until("the first records", |status| status["records"]["read"] == 3);
    project.write("in/2.csv", events(&[("a", "00:50"), ("d", "01:15")]));
    run.until("a timer", |status| status["records"]["written"] == 1);
    run.kill_worker(1);
    run.until_checkpointed(2);
    run.stop();
    assert_eq!(fired(&project), ["b 1 01:10"]);

    project.write("in/3.csv", events(&[("d", "01:16"), ("b", "01:17")]));
    project.set_spec(&sessions(&environment, bounded(3)));
    project.run(&[], 0);
    assert_eq!(fired(&project), ["a 2 01:50", "b 1 01:10", "b 1 02:17", "c 1 01:20", "d 2 02:16"]);
}

#[test]
fn a_timer_that_sets_the_next_keeps_up_with_the_watermark_feeds_windows_and_ends_with_the_input() {
    let sql = "SELECT 'all' AS k, count(*) AS n, tumble(seen, INTERVAL '2 minutes') AS seen FROM counter GROUP BY 3";
    let mut changes = bounded(2);
    changes["pipeline"]["steps"] = json!([{}, {"name": "windows", "sql": sql}]);
    let Some(project) = project(&sessions(&[("CLOCK", "eventTime"), ("GAP", "60"), ("REPEAT", "1")], changes)) else {
        return;
    };
    project.write("in/1.csv", events(&[("a", "00:00"), ("b", "01:30"), ("a", "05:00")]));
    assert_eq!(project.run(&[], 0).status()["records"]["late"].as_u64().unwrap_or(0), 0);
    // At 1:00 to 6:00 for a, and at 2:30 to 5:30 for b.
    assert_eq!(fired(&project), ["all 1 00:00", "all 1 06:00", "all 4 02:00", "all 4 04:00"]);
}

#[test]
fn processing_time_timers_fire_without_further_input_also_those_that_came_due_while_the_job_was_down() {
    let environment = [("CLOCK", "processingTime"), ("GAP", "1.5")];
    let Some(project) = project(&sessions(&environment, bounded(2))) else { return };
    project.write("in/1.csv", (0..100).fold("k\n".to_owned(), |text, key| text + &format!("k{key}\n")));
    project.run(&[], 0);

    project.write("in/2.csv", "k\nlast\n");
    project.set_spec(&sessions(&environment, json!({"parallelism": 3})));
    let mut run = project.start(&[]);
    run.until("every timer", |status| status["records"]["written"].as_u64() >= Some(101));
    run.stop();
    let mut keys: Vec<_> = project.published("out").iter().map(|row| format!("{} {}", row["k"], row["n"])).collect();
    let mut expected: Vec<_> = (0..100).map(|key| format!("\"k{key}\" 1")).chain(["\"last\" 1".into()]).collect();
    keys.sort();
    expected.sort();
    assert_eq!(keys, expected);
}

#[test]
fn a_timer_that_could_never_fire_fails_the_job_and_says_what_it_needs() {
    let no_event_time = json!({"sources": [{"eventTime": null}]});
    for (pipeline, needed) in
        [(no_event_time, "`eventTime` on the source"), (json!({"steps": [{"function": {"keyBy": null}}]}), "`keyBy`")]
    {
        let changes = json!({"restartStrategy": {"attempts": 0}, "pipeline": pipeline});
        let Some(project) = project(&sessions(&[("CLOCK", "eventTime"), ("GAP", "60")], changes)) else { return };
        project.write("in/1.csv", events(&[("a", "00:00")]));
        assert_failure(&project.run(&[], 1).status(), "Crashed", &["timer", needed]);
    }
}
