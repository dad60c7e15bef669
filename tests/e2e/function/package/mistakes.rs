//! Mistakes in a Python function fail the job with a message that says what to change. None is a record's fault.

use std::process::Command;

use serde_json::json;

use super::project;
use crate::{pipeline::assert_failure, support::repository};

const IMPORTS: &str = "import dataclasses, datetime, streamjob\n";

#[test]
fn a_mistake_in_a_call_is_in_the_failure_and_skips_nothing() {
    let row = "@dataclasses.dataclass\nclass Row:\n    id: int\n@dataclasses.dataclass\nclass Other:\n    di: int\n";
    for (annotation, body, parts) in [
        ("Row", "return {'id': 1 // (row.id - 1)}", &["step.py\", line 10, in step", "ZeroDivisionError"][..]),
        ("Row", "return row.id", &["`step` gave int as a row"]),
        ("Row", "yield {'id': [object()]}", &["column `id`", "a value of type object"]),
        ("Row", "return {'id': 'many'}", &["column `id`", "is not an INT"]),
        ("Row", "context.state = [open]", &["the state cannot hold a value of type builtin_function"]),
        ("Row", "context.set_timer(datetime.timedelta(1), 'processing')", &["Add a function with @step.on_timer"]),
        ("Row", "context.set_timer(datetime.datetime.now())", &["needs a time zone"]),
        ("Other", "pass", &["`Other.di` is not a column of the input, which has: id, k"]),
    ] {
        let code = format!("{IMPORTS}{row}@streamjob.function\ndef step(row: {annotation}, context):\n    {body}\n");
        let changes = json!({"pipeline": {"onError": {"skipLimit": 5}}});
        let Some(project) = project(&code, ["id INT, k TEXT", "id INT"], changes) else { return };
        project.write("in/1.csv", "id,k\n1,a\n");
        let status = project.run(&[], 1).status();
        assert_failure(&status, "Crashed", parts);
        assert!(!status.to_string().contains("calls.py"), "the package's own frames crowd out the user's: {status}");
    }
}

#[test]
fn state_without_a_key_is_refused() {
    let code = format!("{IMPORTS}@streamjob.function\ndef step(row, context):\n    context.state = 1\n");
    let changes = json!({"pipeline": {"steps": [{"function": {"keyBy": null}}]}});
    let Some(project) = project(&code, ["id INT"; 2], changes) else { return };
    project.write("in/1.csv", "id\n1\n");
    assert_failure(&project.run(&[], 1).status(), "Crashed", &["`step` uses state or timers, which need `keyBy`"]);
}

#[test]
fn a_file_that_cannot_be_served_says_why_before_it_listens() {
    let (module, one) = ("-m streamjob step.py", "@streamjob.function\ndef one(row): pass\n");
    let two = format!("{one}@streamjob.function\ndef two(row): pass\n");
    for (arguments, code, message) in [
        ("-m streamjob absent.py", one, "There is no file absent.py"),
        (module, "def one(row): pass", "has no function with @streamjob.function"),
        (module, &two, "has several functions: one, two"),
        ("-m streamjob step.py three", &two, "has no function `three`"),
        (module, "@streamjob.function\nasync def one(row): pass", "`one` is async"),
        (module, "@streamjob.function\ndef one(): pass", "`one` must take a row"),
        (module, "@streamjob.function\ndef one(row: int): pass", "a row cannot be read as"),
        (module, "def one(:", "SyntaxError"),
        ("step.py", one, "Start it with: python3 -m streamjob step.py"),
    ] {
        let Some(project) = project(&format!("{IMPORTS}{code}"), ["k TEXT"; 2], json!({})) else { return };
        let mut python = Command::new("python3");
        // No port has this number, so a file that is wrongly accepted ends too.
        python.env("PYTHONPATH", repository("python")).env("STREAMJOB_FUNCTION_PORT", "99999");
        let output = python.args(arguments.split(' ')).current_dir(project.dir()).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(log.contains(message), "no {message:?} in {log}");
    }
}
