//! Computed columns, and the time at which a row was read.

use serde_json::{Value, json};
use streamjob::api::Timestamp;

use super::{column, refusal, sorted, spec};
use crate::support::run::Project;

fn with_event_time(column: &str) -> Value {
    json!({"pipeline": {"sources": [{"eventTime": {"column": column}}]}})
}

#[test]
fn a_computed_column_is_the_event_time_and_a_row_that_it_fails_for_is_a_bad_record() {
    let schema =
        "Seen AS to_timestamp_millis(CAST(ms AS BIGINT)), -- the phone's clock\n ms TEXT, é AS concat('a,', 'ß''s')";
    let sql = "SELECT tumble(seen, INTERVAL '1 minute') AS minute, max(é) AS text, count(*) AS n FROM t GROUP BY 1";
    let mut changes = with_event_time("seen");
    changes["pipeline"]["onError"] = json!({"skipLimit": 1});
    let project = Project::new(&spec(schema, sql, changes));
    project.write("in/a.csv", "ms\n1740823200000\n1740823259999\nsoon\n1740823260000\n1740823201000\n");

    let records = &project.run(&[], 0).status()["records"];
    assert_eq!([&records["skipped"], &records["late"]], [1, 1]);
    let minute = |at, n| json!({"minute": format!("2025-03-01T10:0{at}:00Z"), "text": "a,ß's", "n": n});
    assert_eq!(sorted(project.published("out")), json!([minute(0, 2), minute(1, 1)]));
}

#[test]
fn now_is_the_same_for_a_row_in_every_step() {
    let sql = "SELECT read, again, now() AS last, current_date AS day FROM (SELECT *, current_timestamp AS again FROM t) \
        WHERE current_time >= TIME '00:00:00'";
    let project = Project::new(&spec("id INT, read AS PROCTIME()", sql, json!({})));
    project.write("in/a.csv", "id\n1\n");
    let began = Timestamp::now().as_millisecond();
    project.run(&[], 0);

    let row = project.published("out").remove(0);
    let read = row["read"].as_str().unwrap();
    assert!((began..=Timestamp::now().as_millisecond()).contains(&read.parse::<Timestamp>().unwrap().as_millisecond()));
    assert_eq!([&row["again"], &row["last"], &row["day"]], [read, read, &read[..10]]);
}

#[test]
fn processing_time_may_be_the_event_time() {
    let sql = "SELECT tumble(read, INTERVAL '10000 days') AS start, count(*) AS n, max(now()) = max(read) AS same FROM t \
        GROUP BY 1";
    let project = Project::new(&spec("id INT, read AS now()", sql, with_event_time("read")));
    project.write("in/a.csv", "id\n1\n2\n");
    project.run(&[], 0);
    let rows = project.published("out");
    assert_eq!([column(&rows, "n"), column(&rows, "same")], [json!([2]), json!([true])]);
}

#[test]
fn a_mistake_in_a_computed_column_or_its_absence_is_explained() {
    for (schema, time, problem) in [
        ("ms BIGINT", "ms", "add a column such as `seen AS to_timestamp_millis(ms)`"),
        ("ms BIGINT", "to_timestamp_millis(ms)", "add `seen AS to_timestamp_millis(ms)` to the schema"),
        ("ms BIGINT, seen AS to_timestamp_millis(millis)", "seen", "column `seen`: there is no column `millis`"),
        ("ms BIGINT, seen AS max(ms)", "seen", "column `seen`: must be one value"),
        ("ms BIGINT, seen AS", "seen", "an expression must follow AS"),
        ("ms BIGINT, ms AS now()", "ms", "two columns are named `ms`"),
        ("seen AS now()", "seen", "must list the columns to read"),
    ] {
        let mut changes = with_event_time(time);
        changes["pipeline"]["sources"][0]["file"] = json!({"format": "Json"});
        let message = refusal(&spec(schema, "SELECT * FROM t", changes));
        assert!(message.contains(problem), "{schema}: {message}");
    }
}
