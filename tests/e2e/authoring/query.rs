//! `streamjob sql` and `streamjob preview`, over files.

use std::{fs::File, process::Output};

use serde_json::{Value, json};

use crate::{
    pipeline::duckdb,
    support::{
        run::{Project, streamjob},
        terminal::Terminal,
        wait::{self, PATIENCE},
    },
};

/// Standard output and standard error.
#[track_caller]
pub fn printed(output: Output, code: i32) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{out}{err}");
    (out, err)
}

/// The rows that a command prints with `-o json`.
#[track_caller]
pub fn rows(project: &Project, arguments: &[&str]) -> Vec<Value> {
    let (out, _) = printed(project.command(&[arguments, &["-o", "json"]].concat()), 0);
    out.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn queries_over_a_file_give_duckdbs_rows_in_its_order() {
    let project = Project::example("quickstart.yaml");
    project.write("names.jsonl", r#"{"code": "EWR", "name": "Newark"}"#);
    let queries = [
        "SELECT carrier, count(*) AS n, max(dep_delay) AS worst FROM 'flights.csv' GROUP BY carrier ORDER BY n DESC, 1",
        "SELECT dest, count(*) AS n FROM 'flights.csv' GROUP BY dest ORDER BY count(*) DESC, dest LIMIT 5;",
        "SELECT flight, dep_delay FROM 'flights.csv' WHERE dest = 'MSN' -- order\n ORDER BY dep_delay, flight DESC",
        "SELECT n, count(*) AS k FROM (SELECT dest, count(*) AS n FROM 'flights.csv' GROUP BY 1) GROUP BY n ORDER BY n",
        "SELECT f.flight, n.name FROM 'flights.csv' f LEFT JOIN 'names.jsonl' n ON n.code = f.origin \
         WHERE f.dest = 'ORD' ORDER BY n.name NULLS FIRST, f.flight",
        "SELECT DISTINCT ON (origin) origin, dep_delay FROM 'flights.csv' ORDER BY origin, dep_delay",
        "SELECT count(*) AS n FROM 'flights.csv' WHERE dest IS DISTINCT FROM 'a.csv'",
    ];
    let theirs = queries.map(|query| query.replace("'flights.csv'", "read_csv('flights.csv', nullstr = 'NA')"));
    let Some(expected) = duckdb(&project, &theirs.each_ref().map(String::as_str)) else { return };
    for (query, expected) in queries.iter().zip(expected) {
        assert!(!expected.is_empty(), "{query}");
        assert_eq!(rows(&project, &["sql", query]), expected, "{query}");
    }
}

#[test]
fn a_window_over_a_file_loses_no_row_that_is_far_out_of_order() {
    let project = Project::new("{}");
    let times = (0..30_000).map(|_| "2024-06-01 10:00:00\n").chain(["2001-01-01 10:00:00\n"]);
    project.write("t.csv", "seen\n".to_owned() + &String::from_iter(times));
    let query = "SELECT window_start, count(*) AS n FROM TABLE(TUMBLE(TABLE 't.csv', DESCRIPTOR(seen), INTERVAL '1' DAY)) \
                 GROUP BY window_start, window_end ORDER BY 1";
    let day = |start: &str, n: u32| json!({"window_start": format!("{start}T00:00:00Z"), "n": n});
    assert_eq!(rows(&project, &["sql", query]), [day("2001-01-01", 1), day("2024-06-01", 30_000)]);
}

#[test]
fn a_file_has_its_own_columns_unless_the_query_names_the_event_time() {
    let project = Project::new("{}");
    project.write("t.csv", "7,day\n1,2025-01-02\n");
    let query = |sql| rows(&project, &["sql", "--header", "true", sql]);
    assert_eq!(query("SELECT * FROM 't.csv'"), [json!({"7": 1, "day": "2025-01-02"})]);
    assert_eq!(query("SELECT event_time FROM 't.csv'"), [json!({"event_time": "2025-01-02T00:00:00Z"})]);
}

#[test]
fn a_table_shows_nulls_and_keeps_control_characters_as_text() {
    let project = Project::new("{}");
    project.write("t.jsonl", "{\"id\": 1, \"note\": \"a\\u001b[2J\\nb\"}\n{\"id\": 20}\n");
    let (out, err) = printed(project.command(&["sql", "SELECT id, note FROM 't.jsonl'"]), 0);
    let lines = Vec::from_iter(out.lines().filter(|line| line.starts_with('│')));
    assert_eq!(lines, ["│ id ┆ note          │", "│  1 ┆ a\\u001b[2J\\nb │", "│ 20 ┆ NULL          │"]);
    assert_eq!(err, "2 rows, from 2 records\n");
}

#[test]
fn statements_on_standard_input_run_in_turn_until_one_fails() {
    let project = Project::example("leaderboard/job.yaml");
    project.write("job.yaml", project.read("job.yaml").replace(", rowsPerSecond: 5", ""));
    let script = "\u{feff}show tables; DESCRIBE totals;\r\nSELECT count(*) AS n, ';' AS s -- ;\r\nFROM scores;\r\n\
                  SELECT\r\n  plyer FROM best;\r\nSELECT 'not run' AS x;";
    project.write("script", script);
    let mut command = streamjob();
    command.current_dir(project.dir()).args(["sql", "-f", "job.yaml", "-o", "json"]);
    let (out, err) = printed(command.stdin(File::open(project.path("script")).unwrap()).output().unwrap(), 2);
    let words = Vec::from_iter(out.split_whitespace()).join(" ");
    let tables = "NAME KIND scores source totals step best step";
    assert_eq!(words, format!(r#"{tables} COLUMN TYPE game TEXT player TEXT total BIGINT {{"n":9,"s":";"}}"#));
    assert!(err.contains("line 2, column 3") && err.contains("`player`"), "{err}");
}

#[test]
fn at_the_prompt_a_table_follows_its_input_and_neither_ctrl_c_nor_an_error_ends_the_session() {
    let project = Project::new(
        "pipeline: {sources: [{name: t, schema: k TEXT, file: {path: in, watch: true}}], sinks: [{name: o, stdout: {}}]}",
    );
    project.write("in/1.csv", "k\na\n");
    let mut terminal = Terminal::start(&project, "xterm", 80, "sql -f job.yaml");
    // A new frame or prompt follows the text that was waited for last.
    let mut seen = 0;
    let mut until =
        |text: &str| seen += wait::until(text, PATIENCE, || terminal.sent()[seen..].find(text)) + text.len();
    until("sql> ");
    terminal.press("SELECT k, count(*) AS n FROM t GROUP BY k;\r");
    until("│ a ┆ 1 │");
    project.write("in/2.csv", "k\nb\na\n");
    until("│ a ┆ 2 │\r\n│ b ┆ 1 │");
    terminal.press("\x03");
    until("stopped by Ctrl-C");
    until("sql> ");
    terminal.press("SELECT kk FROM t;\r");
    until("did you mean `k`?");
    until("sql> ");
    terminal.press("\x04");
    terminal.finish();
}

#[test]
fn a_preview_shows_what_a_run_writes_and_leaves_no_file() {
    let project = Project::example("windows/job.yaml");
    let files = || std::fs::read_dir(project.dir()).unwrap().count();
    let (before, mut previewed) = (files(), rows(&project, &["preview", "job.yaml"]));
    let first = rows(&project, &["preview", "job.yaml", "--step", "VIEWS", "-n", "2"]);
    assert_eq!(
        first,
        project.read("views.jsonl").lines().take(2).map(|it| it.parse().unwrap()).collect::<Vec<Value>>()
    );
    let (_, err) = printed(project.command(&["preview", "job.yaml"]), 0);
    assert_eq!((err.as_str(), files()), ("5 rows, from 9 records (1 late)\n", before));

    project.run(&[], 0);
    let mut written = project.published("out/per-minute");
    previewed.sort_by_key(Value::to_string);
    written.sort_by_key(Value::to_string);
    assert_eq!(previewed, written);
}

#[test]
fn a_preview_reads_only_what_its_step_needs() {
    let project = Project::new(
        "pipeline:
           sources:
             - {name: away, kafka: {brokers: '127.0.0.1:1', topic: t}, schema: id INT}
             - {name: here, file: {path: t.csv}, schema: id INT, waitFor: away}
           steps:
             - {name: broken, function: {from: here, command: [/bin/false], schema: id INT}}
             - {name: twice, sql: 'WITH away AS (SELECT id FROM here) SELECT id * 2 AS id FROM away'}
           sinks: [{name: out, stdout: {}}]",
    );
    project.write("t.csv", "id\n4\n");
    assert_eq!(rows(&project, &["preview", "job.yaml"]), [json!({"id": 8})]);
    for (step, code, part) in [
        ("away", 1, "gave up after 300ms"),
        ("broken", 1, "function `broken` ended"),
        ("twise", 2, "--step: no source or earlier step is named `twise`"),
    ] {
        let (_, err) = printed(project.command(&["preview", "job.yaml", "--step", step, "--wait", "300ms"]), code);
        assert!(err.contains(part), "{err}");
    }
    // The time is up before the wait is, and an empty table would be a wrong answer.
    project.write(
        "job.yaml",
        project
            .read("job.yaml")
            .replace("path: t.csv", "path: 's3://b/k', endpoint: 'http://127.0.0.1:1', secretName: s3"),
    );
    project.write("s3/AWS_ACCESS_KEY_ID", "a");
    project.write("s3/AWS_SECRET_ACCESS_KEY", "b");
    wait::until("the outage to be told", PATIENCE, || {
        let output = project.command(&["preview", "job.yaml", "--secret", "s3=s3", "--for", "2s", "--wait", "1h"]);
        (output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("error: source here"))
            .then_some(())
    });
}

#[test]
fn a_script_is_previewed_and_queried_in_flinks_dialect() {
    let project = Project::example("flink-sql/job.sql");
    assert_eq!(rows(&project, &["preview", "job.sql"]).len(), 3);
    assert_eq!(rows(&project, &["sql", "-f", "job.sql", "SELECT AVG(id) AS `Mean` FROM orders"]), [json!({"Mean": 2})]);
}

#[test]
fn a_query_that_cannot_be_answered_names_the_cause() {
    let project = Project::example("quickstart.yaml");
    project.write("bad.csv", "time_hour,dep_delay\nsoon,1\n");
    project.write("gone.yaml", project.read("job.yaml").replace("path: flights.csv", "path: gone.csv"));
    project.write("bad.yaml", project.read("job.yaml").replace("path: flights.csv", "path: bad.csv"));
    for (arguments, code, part) in [
        (&["SELECT * FROM 'flihgts.csv'"][..], 2, "flihgts.csv"),
        (&["SELECT dest FROM 'flights.csv' ORDER BY flight"], 2, "ORDER BY flight names no column of the result"),
        (&["SELECT * FROM flights.csv"], 2, "a file goes in quotes"),
        (&["-f", "mirror/job.yaml", "SELECT * FROM products"], 2, "pass --secret shop-db=DIR"),
        (&["--header", "true", "SELECT 1"], 2, "it names none"),
        (&["-f", "gone.yaml", "SELECT * FROM flights"], 2, "source `flights`: gone.csv: No such file"),
        (&["DROP TABLE flights"], 2, "must be one SELECT"),
        (&["-f", "bad.yaml", "SELECT * FROM flights"], 1, "bad.csv line 2"),
        (&["-f", "hello.yaml", "SELECT 1"], 2, "only a job with spec.pipeline"),
    ] {
        let (out, err) = printed(project.command(&[&["sql"], arguments].concat()), code);
        assert!(out.is_empty() && err.contains(part), "{out}{err}");
    }
}
