//! Sources that leave their columns to be found.

use serde_json::json;

use super::{assert_failure, duckdb, refusal, sorted, spec};
use crate::support::run::Project;

fn of_parquet(schema: &str, sql: &str) -> String {
    let source = json!({"file": {"format": "Parquet", "watch": true}});
    spec(schema, sql, json!({"parallelism": 2, "pipeline": {"sources": [source]}}))
}

#[test]
fn the_columns_that_were_found_first_stay_when_the_files_change() {
    let project = Project::new(&of_parquet("twice AS userId * 2", "SELECT * FROM t"));
    let files = [
        r#"COPY (SELECT 1 AS "userId", {'home town': 'Oslo'} AS place) TO 'a.parquet'"#,
        r#"COPY (SELECT 'x' AS added, {'home town': 'Bern', zip: 3} AS place, 2 AS "userId") TO 'b.parquet'"#,
    ];
    let Some(_) = duckdb(&project, &files) else { return };
    let checked = String::from_utf8(project.command(&["check", "job.yaml"]).stdout).unwrap();
    assert!(checked.contains("its steps and sinks are checked when it starts, since source `t`"), "{checked}");

    for (name, rows) in [("a.parquet", 1), ("b.parquet", 2)] {
        std::fs::remove_file(project.path("in/a.parquet")).ok();
        project.write(&format!("in/{name}"), std::fs::read(project.path(name)).unwrap());
        let mut run = project.start(&[]);
        run.until("the file's row", |_| project.published("out").len() == rows);
        run.stop();
    }
    let row = |id, town| json!({"userid": id, "place": {"home town": town}, "twice": id * 2});
    assert_eq!(sorted(project.published("out")), sorted(vec![row(1, "Oslo"), row(2, "Bern")]));
}

#[test]
fn sql_that_does_not_fit_the_columns_found_fails_the_job_by_name() {
    assert!(refusal(&of_parquet("", "SELEC name FROM t")).contains("steps[0].sql: expected SELECT"));
    let project = Project::new(&of_parquet("", "SELECT name FROM t"));
    project.write("in/.keep", "");
    let Some(_) = duckdb(&project, &["COPY (SELECT 1 AS id) TO 'in/a.parquet'"]) else { return };
    assert_failure(
        &project.run(&[], 1).status(),
        "InvalidSpec",
        &["steps[0].sql", "line 1, column 8: there is no column `name`"],
    );
}
