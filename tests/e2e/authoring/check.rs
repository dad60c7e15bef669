//! `check`: several files, standard input, columns, and where in a file a mistake is.

use std::{fs::File, process::Output};

use serde_json::json;
use streamjob_api::{Duration, Reason, StreamJob, protocol::Site};
use streamjob_engine::{Pipelines, embedded};
use streamjob_worker::workload::Launcher;

use crate::support::run::{Project, streamjob};

/// The step's `sql` is on line 10.
fn manifest(sql: &str) -> String {
    format!(
        "apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {{name: shop}}
spec:
  pipeline:
    sources:
      - {{name: orders, schema: 'id BIGINT, amount DECIMAL(9, 2), tags ARRAY<TEXT>', file: {{path: orders.json}}}}
    steps:
      - name: big
        sql: {sql}
    sinks:
      - {{name: out, from: big, stdout: {{}}}}
"
    )
}

const SCRIPT: &str = "CREATE TABLE orders (id BIGINT, name STRING, placed TIMESTAMP(3)) WITH ('connector' = 'datagen');
CREATE TABLE void (id BIGINT) WITH ('connector' = 'blackhole');
INSERT INTO void SELECT id -- password: hunter2
  FROM orders /* all */ WHERE UPPER(name) = 'A';
";

fn said(output: Output) -> (Option<i32>, String, String) {
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn refusal(name: &str, text: &str) -> String {
    let project = Project::new("");
    project.write(name, text);
    let (code, _, log) = said(project.command(&["check", name]));
    assert_eq!(code, Some(2), "{text}");
    log
}

#[test]
fn a_mistake_in_sql_is_shown_with_its_place_in_the_file_and_a_caret() {
    assert_eq!(
        refusal("job.yaml", &manifest("|\n          SELECT id,\n            2 * amont AS twice\n          FROM orders")),
        "error: job.yaml line 12, column 17: spec.pipeline.steps[0].sql: there is no column `amont`; did you mean `amount`?
    2 * amont AS twice
        ^
"
    );
}

#[test]
fn the_place_is_right_however_the_sql_is_written_and_the_file_is_saved() {
    let styles = [
        "SELECT 'é', amont FROM orders",
        "SELECT id,\n          amont FROM orders",
        "|- # the query\n\n          SELECT id,\n\n          \tamont FROM orders",
        ">\n          SELECT id,\n          amont\n          FROM orders",
        "|2\n            SELECT id,\n          amont FROM orders",
        "'SELECT ''it''''s'' AS s,\n          amont FROM orders'",
        r#""SELECT \"id\", '\u00e9' AS s,\n\tamont FROM orders""#,
        "&query !!str SELECT amont FROM orders",
    ];
    for clean in styles.map(manifest) {
        let other = "---\n---\n# é\nkind: Secret\nspec: {pipeline: {steps: [{sql: x}]}}\n---\n";
        for text in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), format!("{other}{clean}"), clean] {
            let (line, written) = text.lines().enumerate().find(|(_, line)| line.contains("amont")).unwrap();
            let column = written[..written.find("amont").unwrap()].chars().count() + 1;
            let log = refusal("job.yaml", &text);
            assert!(log.starts_with(&format!("error: job.yaml line {}, column {column}: ", line + 1)), "{text}{log}");
        }
    }
}

#[test]
fn sql_that_cannot_be_followed_into_the_file_keeps_its_own_line_and_column() {
    let log = refusal("job.yaml", &manifest(r#""SELECT '\x41', amont FROM orders""#));
    assert!(log.starts_with("error: job.yaml line 10: spec.pipeline.steps[0].sql: line 1, column 13: "), "{log}");
}

#[test]
fn the_caret_stays_under_the_mistake_in_a_long_line_with_wide_and_control_characters() {
    let sql = format!("SELECT '{}', '日本\u{1b}' AS s, amont, '{}' FROM orders", "a".repeat(500), "b".repeat(500));
    let log = refusal("job.yaml", &manifest(&json!(sql).to_string()));
    let [_, shown, caret] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}") };
    assert_eq!(console::measure_text_width(&shown[..shown.find("amont").unwrap()]), caret.find('^').unwrap());
    assert!(shown.len() < 200 && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn a_wrong_field_is_named_with_its_line_and_the_nearest_name_and_is_not_quoted() {
    let good = manifest("SELECT id FROM orders");
    for (right, wrong, expected) in [
        ("    steps:", "    stpes:", "line 8: spec.pipeline.stpes: unknown field `stpes`; did you mean `steps`?"),
        ("shop}", "shop, lables: {}}", "line 3: metadata.lables: unknown field; did you mean `labels`?"),
        (
            "from: big",
            "from: bigg",
            "line 12: spec.pipeline.sinks[0].from: no source or earlier step is named `bigg`; did you mean `big`?",
        ),
        (
            "orders.json}",
            "orders.json, format: Parqet}",
            "line 7: spec.pipeline.sources[0].file.format: unknown value `Parqet`; did you mean `Parquet`?",
        ),
        (
            "file: {path: orders.json}",
            "file: 7",
            "line 7: spec.pipeline.sources[0].file: invalid type: integer `7`, expected a mapping",
        ),
        (
            "spec:\n",
            "spec:\n  parallelism: two\n",
            "line 5: spec.parallelism: invalid type: string \"two\", expected a whole number",
        ),
        (
            "file: {",
            "eventTime: {column: amout}, file: {",
            "line 7: spec.pipeline.sources[0].eventTime.column: there is no column `amout`; did you mean `amount`?",
        ),
    ] {
        let log = refusal("job.yaml", &good.replace(right, wrong));
        assert!(log.starts_with(&format!("error: job.yaml {expected}")) && log.lines().count() == 1, "{log}");
    }
    let log = refusal("job.yaml", &good.replace("BIGINT,", "BIGINT"));
    assert!(log.starts_with("error: job.yaml line 7, column 43: spec.pipeline.sources[0].schema: expected"), "{log}");
}

#[test]
fn a_mistake_in_a_script_is_shown_with_its_place_and_without_comments() {
    assert_eq!(
        refusal("job.sql", &SCRIPT.replace("(name)", "(nmae)")),
        "error: job.sql line 4, column 37: INSERT INTO `void`: there is no column `nmae`; did you mean `name`?
    FROM orders WHERE UPPER(nmae) = 'A'
                            ^
"
    );
    for (right, wrong, expected) in [
        ("SELECT id", "SELECT idd", "line 3, column 25: INSERT INTO `void`: there is no column `idd`"),
        ("UPPER", "UPER", "line 4, column 31: INSERT INTO `void`: UPER is not one of"),
        ("UPPER(name)", "placed + 1", "line 4, column 31: INSERT INTO `void`: `+` does not take"),
        ("FROM orders", "FROM ordres", "line 4: there is no table or view `ordres`; did you mean `orders`?"),
    ] {
        let log = refusal("job.sql", &SCRIPT.replace(right, wrong));
        assert!(log.starts_with(&format!("error: job.sql {expected}")) && !log.contains("hunter2"), "{log}");
    }
}

/// Before an edit replaces a running attempt, the operator has a worker make this call, and reports its failure.
#[tokio::test]
async fn the_operators_check_of_an_edit_says_the_same() {
    let text = manifest("|\n          SELECT id,\n            uper('a') AS a FROM orders");
    let pipeline = serde_saphyr::from_str::<StreamJob>(&text).unwrap().spec.pipeline.unwrap();
    let (context, _) = embedded::context_and_outage(&pipeline, Site::default(), Duration::ZERO);
    let failure = Pipelines.check(context).await.unwrap_err();
    let problem = "there is no function `uper`; did you mean `upper`?";
    assert_eq!(failure.reason, Reason::InvalidSpec);
    assert_eq!(failure.message, format!("spec.pipeline.steps[0].sql: line 2, column 3: {problem}"));
    assert!(refusal("job.yaml", &text).contains(&format!("spec.pipeline.steps[0].sql: {problem}\n")));
}

#[test]
fn columns_are_printed_with_the_type_names_of_the_dialect() {
    let project = Project::new("");
    project.write("job.yaml", manifest("SELECT id, sum(amount) AS total, max(tags[1]) AS tag FROM orders GROUP BY id"));
    project.write("job.sql", SCRIPT);
    let (code, printed, _) = said(project.command(&["check", "job.yaml", "job.sql"]));
    assert_eq!(code, Some(0));
    for line in [
        "source orders: id BIGINT, amount DECIMAL(9, 2), tags ARRAY<TEXT>",
        "step big: id BIGINT, total DECIMAL(19, 2), tag TEXT",
        "source orders: id BIGINT, name STRING, placed TIMESTAMP(3)",
        "step void-rows: id BIGINT",
    ] {
        assert!(printed.lines().any(|it| it == line), "no {line} in {printed}");
    }
}

#[test]
fn every_file_is_checked_even_after_a_bad_one() {
    let project = Project::new("");
    project.write("bad.yaml", manifest("SELECT amont FROM orders"));
    project.write("good.yaml", manifest("SELECT id FROM orders"));
    let (code, printed, log) = said(project.command(&["check", "bad.yaml", "absent.yaml", "good.yaml"]));
    assert!(code == Some(2) && printed.contains("==> good.yaml <==\nshop is valid\n"), "{printed}");
    assert!(log.starts_with("error: bad.yaml line 10") && log.contains("\nerror: absent.yaml: "), "{log}");
    assert!(log.ends_with("error: 2 of 3 files did not pass: bad.yaml, absent.yaml\n"), "{log}");
}

#[test]
fn standard_input_takes_a_manifest_and_refuses_a_script_by_name() {
    let project = Project::new("");
    project.write("old.yaml", manifest("SELECT id FROM orders"));
    let check = |text: &str, arguments: &[&str]| {
        project.write("piped", text);
        let stdin = File::open(project.path("piped")).unwrap();
        said(streamjob().current_dir(project.dir()).arg("check").args(arguments).stdin(stdin).output().unwrap())
    };
    let (code, printed, _) = check(&manifest("SELECT amount FROM orders"), &["-", "--against", "old.yaml"]);
    assert!(code == Some(0) && printed.starts_with("shop is valid\n") && printed.contains("\nstate "), "{printed}");
    for (text, arguments, expected) in [
        (&*manifest("SELECT amont FROM orders"), &["-"][..], "standard input line 10, column 21: "),
        (SCRIPT, &["-"], "standard input: this looks like a script; give it as a file whose name ends in .sql"),
        ("", &["-"], "standard input: no document has `kind: StreamJob`"),
        (&"#".repeat(2 << 20), &["-"], "standard input: a manifest may have at most 1 MiB"),
        ("", &["-", "--against", "-"], "standard input can be read only once"),
    ] {
        let (code, _, log) = check(text, arguments);
        assert!(code == Some(2) && log.starts_with(&format!("error: {expected}")), "{log}");
    }
}
