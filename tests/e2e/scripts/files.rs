//! Scripts over files, against what Flink made of them. `tests/scripts/record` asks Flink.

use std::{collections::BTreeMap, fs, process::Command};

use serde_json::json;

use super::project::{command, import, run, with_script, written};
use crate::support::{output, repository, run::Project};

#[test]
fn scripts_write_and_print_the_lines_that_flink_did() {
    let recorded = fs::read_to_string(repository("tests/scripts/flink.json")).unwrap();
    let recorded: BTreeMap<String, BTreeMap<String, Vec<String>>> = serde_json::from_str(&recorded).unwrap();
    assert_eq!(recorded.len(), 3);
    for (name, wanted) in recorded {
        let project = with_script(&fs::read_to_string(repository("tests/scripts").join(&name)).unwrap());
        output(Command::new("cp").arg("-R").arg(repository("tests/scripts/in")).arg(project.dir()));
        let mut printed = run(&project);
        printed.sort();
        let mut found = written(&project);
        found.insert("printed".into(), printed);
        assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(wanted.keys()), "{name}");
        wanted.iter().for_each(|(place, lines)| assert_eq!(&found[place], lines, "{name}: {place}"));
    }
}

#[test]
fn the_example_prints_what_its_page_shows() {
    let project = Project::example("flink-sql/job.sql");
    let (mut printed, page) = (run(&project), fs::read_to_string(repository("docs/flink-sql.md")).unwrap());
    printed.sort();
    let wanted =
        ["+I[2026-03-01T09:00, de, 50.00]", "+I[2026-03-01T09:00, fr, 5.00]", "+I[2026-03-01T10:00, de, 12.50]"];
    assert_eq!(printed, wanted);
    assert!(page.contains(&wanted.join("\n")) && page.contains(&project.read("job.sql")));
}

#[test]
fn changes_are_printed_with_their_kinds_and_a_select_prints_json() {
    let project = with_script(
        "CREATE TABLE users (id INT PRIMARY KEY NOT ENFORCED, name STRING)
           WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'debezium-json');
         CREATE TABLE screen (id INT, name STRING) WITH ('connector' = 'print', 'print-identifier' = 'users');
         INSERT INTO screen SELECT * FROM users;
         SELECT n AS Total FROM (VALUES (7)) AS v (n)",
    );
    let (ada, bo) = (json!({"id": 1, "name": "Ada"}), json!({"id": 1, "name": "Bo"}));
    let events = [
        json!({"op": "c", "after": ada}),
        json!({"op": "u", "before": ada, "after": bo}),
        json!({"op": "d", "before": bo}),
    ];
    project.write("in", events.map(|event| format!("{event}\n")).concat());
    let (changes, selected): (Vec<_>, Vec<_>) = run(&project).into_iter().partition(|line| line.starts_with("users> "));
    assert_eq!(changes, ["users> +I[1, Ada]", "users> -U[1, Ada]", "users> +U[1, Bo]", "users> -D[1, Bo]"]);
    assert_eq!(selected, [r#"{"Total":7}"#]);
}

#[test]
fn a_null_in_a_not_null_column_or_a_missing_field_fails_the_job() {
    for (option, column, error) in [
        ("", "name STRING NOT NULL", "column `name`: the value is null, but the sink's column is NOT NULL"),
        (", 'json.fail-on-missing-field' = 'true'", "name STRING", "line 2: the key `name` is missing"),
    ] {
        let project = with_script(&format!(
            "CREATE TABLE t (name STRING) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json'{option});
             CREATE TABLE screen ({column}) WITH ('connector' = 'print');
             INSERT INTO screen SELECT * FROM t"
        ));
        project.write("in", "{\"name\": \"Ada\"}\n{}\n");
        let (_, log) = command(&project, &["run", "job.sql", "--silence", "30s"], 1);
        assert!(log.contains(error), "{log}");
    }
}

#[test]
fn a_bare_null_fits_any_column_and_a_tsv_file_has_commas_unless_the_script_says_otherwise() {
    let project = with_script(
        "CREATE TABLE t (id INT, name STRING) WITH ('connector' = 'filesystem', 'path' = 'in.tsv', 'format' = 'csv');
         CREATE TABLE screen (name STRING, n BIGINT, ts TIMESTAMP(3), tags ARRAY<INT>) WITH ('connector' = 'print');
         INSERT INTO screen SELECT name, NULL, NULL, NULL FROM t",
    );
    project.write("in.tsv", "1,Ada\n");
    let (printed, _) = command(&project, &["run", "job.sql", "--silence", "30s"], 0);
    assert_eq!(printed, "+I[Ada, null, null, null]\n");
}

#[test]
fn partitions_are_committed_by_the_clock_or_the_watermark_while_the_job_runs() {
    let project = with_script(
        "SET 'execution.checkpointing.interval' = '100 ms';
         CREATE TABLE clicks (page STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
           WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv', 'source.monitor-interval' = '1 s');
         CREATE TABLE by_clock (page STRING, dt STRING) PARTITIONED BY (dt) WITH (
           'connector' = 'filesystem', 'path' = 'out/clock', 'format' = 'csv',
           'sink.rolling-policy.rollover-interval' = '1 h', 'sink.partition-commit.policy.kind' = 'success-file');
         CREATE TABLE never WITH ('path' = 'out/never', 'sink.partition-commit.delay' = '1 h') LIKE by_clock;
         CREATE TABLE by_time WITH (
           'path' = 'out/time', 'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 d'
         ) LIKE by_clock;
         CREATE VIEW days AS SELECT page, DATE_FORMAT(ts, 'yyyy-MM-dd') FROM clicks;
         BEGIN STATEMENT SET;
         INSERT INTO by_clock SELECT * FROM days;
         INSERT INTO never SELECT * FROM days;
         INSERT INTO by_time SELECT * FROM days;
         END;",
    );
    project.write("in/1", "a,2026-03-01 10:00:00\nb,2026-03-02 10:00:00\n");
    import(&project);
    let is_marked = |folder: &str| project.path(&format!("out/{folder}/_SUCCESS")).exists();
    let marked = ["clock/dt=2026-03-01", "clock/dt=2026-03-02", "time/dt=2026-03-01"];
    let mut job = project.start(&[]);
    job.until("the marks", |_| marked.iter().all(|folder| is_marked(folder)));
    assert!(!is_marked("time/dt=2026-03-02") && !is_marked("never/dt=2026-03-01"));
    let wanted = marked.iter().zip(["a", "b", "a"]).map(|(folder, page)| (format!("out/{folder}"), vec![page.into()]));
    assert_eq!(written(&project), wanted.collect());
}
