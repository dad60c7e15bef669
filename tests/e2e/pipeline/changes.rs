//! A source's updates and deletes, on their way to a sink.

use serde_json::{Value, json};

use super::{merged, refusal, spec};
use crate::support::run::Project;

fn of_changes(sql: &str, changes: Value) -> String {
    let source = json!({"envelope": "Debezium", "primaryKey": "id"});
    let pipeline = json!({"pipeline": {"sources": [source], "sinks": [{"envelope": "Debezium"}]}});
    spec("id INT, city TEXT, age INT", sql, serde_json::from_str(&merged(pipeline, changes)).unwrap())
}

/// As PostgreSQL's default replica identity has them: no `before` but a delete's key.
fn events(events: &[(&str, i32, &str, i32)]) -> String {
    let lines = events.iter().map(|(op, id, city, age)| match *op {
        "d" => json!({"before": {"id": id}, "after": null, "op": op}),
        _ => json!({"before": null, "after": {"id": id, "city": city, "age": age}, "op": op}),
    });
    lines.map(|line| format!("{line}\n")).collect()
}

#[test]
fn an_update_is_one_change_unless_it_crosses_the_filter_and_a_repeat_is_none() {
    let project = Project::new(&of_changes("SELECT id, city FROM t WHERE age >= 18", json!({})));
    let history = [("c", 1, "Oslo", 17), ("u", 1, "Oslo", 18), ("u", 1, "Bern", 18), ("u", 1, "Bern", 18)];
    project.write("in/a.jsonl", events(&[&history[..], &[("d", 1, "", 0), ("d", 1, "", 0)]].concat()));
    project.run(&[], 0);
    let [oslo, bern] = ["Oslo", "Bern"].map(|city| json!({"id": 1, "city": city}));
    let expected = [
        json!({"before": null, "after": oslo, "op": "c"}),
        json!({"before": oslo, "after": bern, "op": "u"}),
        json!({"before": bern, "after": null, "op": "d"}),
    ];
    assert_eq!(project.published("out"), expected);
}

#[test]
fn an_old_row_keeps_its_read_time_across_a_rescale_and_can_be_inspected() {
    let watching = |workers| json!({"parallelism": workers, "pipeline": {"sources": [{"file": {"watch": true}}]}});
    let sql = "SELECT id, now() AS read FROM t";
    let project = Project::new(&of_changes(sql, watching(1)));
    for (name, workers, event, rows) in [("a", 1, ("c", 1, "Oslo", 17), 1), ("b", 3, ("u", 1, "Bern", 18), 2)] {
        project.set_spec(&of_changes(sql, watching(workers)));
        project.write(&format!("in/{name}.jsonl"), events(&[event]));
        let mut run = project.start(&[]);
        run.until("the change", |_| project.published("out").len() == rows);
        run.stop();
    }
    let rows = project.published("out");
    assert_eq!(rows[1]["before"], rows[0]["after"]);
    assert_ne!(rows[1]["after"], rows[0]["after"]);

    let inspected = project.command(&["inspect", project.log_dir().to_str().unwrap(), "--step", "t", "--key", "1"]);
    let entry: Value = serde_json::from_slice(&inspected.stdout).unwrap();
    assert_eq!(entry, json!({"key": {"id": 1}, "value": {"id": 1, "city": "Bern", "age": 18}}));
}

#[test]
fn what_cannot_follow_changes_is_refused_with_the_way_out() {
    let sink = |sink: Value| json!({"pipeline": {"sinks": [sink]}});
    let source = |source: Value| json!({"pipeline": {"sources": [source]}});
    let topic = json!({"envelope": null, "file": null, "kafka": {"brokers": "127.0.0.1:1", "topic": "t"}});
    let table = json!({"url": "postgres://app@127.0.0.1:1/db", "table": "t", "changes": true});
    let table = json!({"envelope": null, "file": null, "postgres": table});
    let all = "SELECT * FROM t";
    for (sql, changes, problem) in [
        (all, sink(json!({"envelope": null})), "sinks[0].envelope: its rows can be deleted"),
        ("SELECT city FROM t", sink(topic.clone()), "sinks[0].kafka.key: its rows can be deleted, so it needs a key"),
        (all, json!({"pipeline": {"sources": [table], "sinks": [topic]}}), "delivery: is needed for a table's changes"),
        (all, source(json!({"primaryKey": null})), "primaryKey: is needed with an envelope"),
        (all, source(json!({"primaryKey": "name"})), "primaryKey: there is no column `name`"),
        (all, source(json!({"envelope": null})), "primaryKey: goes with an envelope"),
    ] {
        let message = refusal(&of_changes(sql, changes));
        assert!(message.contains(problem), "{problem}: {message}");
    }
}

#[test]
fn an_edit_is_refused_if_later_deletes_would_miss_their_rows() {
    let counts =
        |sink| spec("k TEXT", "SELECT k, count(*) AS n FROM t GROUP BY k", json!({"pipeline": {"sinks": [sink]}}));
    let adults = |columns, age| of_changes(&format!("SELECT {columns} FROM t WHERE age >= {age}"), json!({}));
    let narrower = json!({"pipeline": {"sources": [{"schema": "id INT, city TEXT"}]}});
    for (old, new, says) in [
        (counts(json!({"envelope": "Debezium"})), counts(json!({})), "state is kept"),
        (adults("id, age", 18), adults("city, id", 18), "state is kept"),
        (adults("id", 18), adults("id", 21), "the sink `out` has saved `by (id) where (age >= 18)`, and now computes"),
        (
            of_changes("SELECT id FROM t", json!({})),
            of_changes("SELECT id FROM t", narrower),
            "the source `t` has saved `row(id INT, city TEXT, age INT) by (id INT)`",
        ),
    ] {
        let project = Project::new(&old);
        project.write("old.yaml", project.read("job.yaml"));
        project.set_spec(&new);
        let output = project.command(&["check", "job.yaml", "--against", "old.yaml"]);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains(says), "{said}");
    }
}

#[test]
fn a_source_that_gives_up_its_rows_is_read_from_its_beginning() {
    let job = |schema, restore| {
        let source = json!({"schema": schema, "file": {"watch": true}});
        of_changes("SELECT * FROM t", json!({"restore": restore, "pipeline": {"sources": [source]}}))
    };
    let project = Project::new(&job("id INT", Value::Null));
    project.write("in/a.jsonl", events(&[("c", 1, "Oslo", 17)]));
    let mut run = project.start(&[]);
    run.until("the insert", |_| project.published("out").len() == 1);
    run.stop();

    project.set_spec(&job("id INT, city TEXT", json!({"token": "a", "from": "Checkpoint", "allowDataLoss": true})));
    project.write("in/b.jsonl", events(&[("d", 1, "", 0)]));
    project.start(&[]).until("the insert again, and the delete", |_| project.published("out").len() == 3);
    assert_eq!(project.published("out")[2]["before"], json!({"id": 1, "city": "Oslo"}));
}
