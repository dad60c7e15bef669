//! Values on their way into a Python function, through its state, and out again.

use serde_json::{Value, json};

use super::{project, spec};
use crate::{pipeline::column, support::run::Project};

const SCHEMA: &str = "day DATE, big BIGINT, amount DECIMAL(38, 10), ratio DOUBLE, seen TIMESTAMP, at TIME, blob BYTEA, \
                      size TEXT, items ARRAY<ROW<sku TEXT, price DECIMAL(5, 2)>>, by_day MAP<DATE, DOUBLE>, note TEXT";

/// As text, since a `Value` would round the decimal. The bytes are 00 01 ff.
const GIVEN: &str = concat!(
    r#"{"day":"2024-02-29","big":9223372036854775807,"amount":1234567890123456789012345678.0123456789,"#,
    r#""ratio":"Infinity","seen":"2024-12-31T23:59:59.999999Z","at":"10:30:00.500","blob":"AAH/","size":"s","#,
    r#""items":[{"sku":"é😀","price":0.10}],"by_day":{"2024-02-28":"NaN","2024-02-29":1e-300},"note":null}"#,
    "\n"
);

const COMPUTED: &str = concat!(
    r#"{"day":"2024-02-29","big":9223372036854775806,"amount":-1234567890123456789012345678.0123456789,"#,
    r#""ratio":"-Infinity","seen":"2025-01-01T00:00:00Z","at":"01:30:00.500","blob":"/wEA","size":"s","#,
    r#""items":[{"sku":"é😀","price":0.30}],"by_day":{"2024-02-29":"NaN","2024-03-01":1e-300},"note":null}"#,
    "\n"
);

/// Runs this function of `typed.py`, and prints its rows.
fn changes(function: &str) -> Value {
    let function = json!({"command": ["python3", "-m", "streamjob", "step.py", function], "keyBy": ["day"]});
    let pipeline = json!({
        "steps": [{"function": function}],
        "sinks": [{"file": null, "stdout": {}}],
        "onError": {"skipLimit": 2, "deadLetter": {"file": {"path": "dead"}}},
    });
    json!({"checkpointing": {}, "pipeline": pipeline})
}

fn typed(function: &str) -> Option<Project> {
    let project = project(include_str!("typed.py"), [SCHEMA; 2], changes(function))?;
    project.write("in/1.jsonl", GIVEN);
    Some(project)
}

#[test]
fn a_row_without_an_annotation_passes_through_with_every_digit() {
    let Some(project) = typed("same") else { return };
    assert_eq!(project.run(&[], 0).stdout(), GIVEN);
}

#[test]
fn annotated_columns_are_python_values_and_a_record_that_does_not_fit_is_rejected() {
    let Some(project) = typed("compute") else { return };
    project.write("in/2.jsonl", GIVEN.replace("9223372036854775807", "null") + &GIVEN.replace(r#""s""#, r#""xl""#));
    assert_eq!(project.run(&[], 0).stdout(), COMPUTED);
    let errors = [
        "function `step`: `Record.big` is null. To take such records, annotate it `int | None`",
        "function `step`: `Record.size`: 'xl' is not a valid Size",
    ];
    assert_eq!(column(&project.published("dead"), "error"), json!(errors));
}

#[test]
fn state_keeps_its_types_through_a_checkpoint_and_a_class_that_gains_a_field() {
    let Some(project) = typed("remember") else { return };
    assert_eq!(project.run(&[], 0).stdout(), "");
    let note = "    note: str | None\n";
    project.write("step.py", project.read("step.py").replace(note, &format!("{note}    added: int = 0\n")));
    project.write("in/2.jsonl", GIVEN.replace("9223372036854775807", "1"));
    let mut edited = changes("remember");
    edited["parallelism"] = json!(2);
    project.set_spec(&spec([SCHEMA; 2], edited));
    assert_eq!(project.run(&[], 0).stdout(), COMPUTED);
}
