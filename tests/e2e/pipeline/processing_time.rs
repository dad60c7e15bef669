//! Windows that the clock closes.

use serde_json::json;

use super::{column, spec};
use crate::support::run::Project;

fn counts(size: &str, watch: bool) -> Project {
    let sql = format!(
        "SELECT count(*) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(arrived), INTERVAL '{size}')) GROUP BY window_start, window_end"
    );
    let changes = json!({"parallelism": 2, "pipeline": {"sources": [{"file": {"watch": watch}}]}});
    let project = Project::new(&spec("k TEXT, arrived AS PROCTIME()", &sql, changes));
    project.write("in/a.csv", "k\na\n");
    project
}

#[test]
fn a_window_closes_without_a_further_row() {
    let project = counts("1 second", true);
    project.start(&[]).until("the window", |_| column(&project.published("out"), "n") == json!([1]));
}

#[test]
fn the_end_of_the_input_closes_a_window_before_the_clock_does() {
    let project = counts("100 days", false);
    project.run(&[], 0);
    assert_eq!(project.published("out"), [json!({"n": 1})]);
}
