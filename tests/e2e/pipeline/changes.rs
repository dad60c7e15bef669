//! A source's updates and deletes, on their way to a sink.

use serde_json::{Value, json};

use super::{merged, refusal, spec};
use crate::support::run::{Project, condition};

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
fn a_row_that_not_null_skips_is_never_a_before_and_the_row_that_it_replaces_is_deleted() {
    let pipeline = json!({"sinks": [{"notNull": "age"}], "onError": {"skipLimit": 9}});
    let project = Project::new(&of_changes("SELECT id, nullif(age, 0) AS age FROM t", json!({"pipeline": pipeline})));
    let history = [("c", 1, "", 5), ("u", 1, "", 0), ("u", 1, "", 6), ("u", 1, "", 0), ("d", 1, "", 0)];
    project.write("in/a.jsonl", events(&history));
    project.run(&[], 0);
    let events = project.published("out");
    let ages = |side: &str| Value::from_iter(events.iter().filter_map(|event| event[side].get("age").cloned()));
    assert_eq!([ages("after"), ages("before")], [json!([5, 6]), json!([5, 6])]);
}

#[test]
fn a_temporal_join_does_not_show_in_the_changes_that_others_read_of_its_table() {
    let timed =
        json!({"schema": "id INT, age INT, ms BIGINT, ts AS to_timestamp_millis(ms)", "eventTime": {"column": "ts"}});
    let mut visits = timed.clone();
    (visits["name"], visits["file"]) = (json!("visits"), json!({"path": "visits.jsonl"}));
    let join = "SELECT v.ms, t.age FROM visits v JOIN t FOR SYSTEM_TIME AS OF v.ts ON t.id = v.id";
    let pipeline = json!({
        "sources": [timed, visits],
        "steps": [{}, {"name": "joined", "sql": join}],
        "sinks": [{"from": "result"}, {"name": "joins", "from": "joined", "file": {"path": "joins"}}],
    });
    let project = Project::new(&of_changes("SELECT id, ms, 10 / age AS n FROM t", json!({"pipeline": pipeline})));
    let history = [
        json!({"op": "c", "after": {"id": 1, "age": -5, "ms": 1}}),
        json!({"op": "c", "after": {"id": 2, "age": 5, "ms": 2}}),
        json!({"op": "d", "before": {"id": 1, "age": 0, "ms": 5}}),
    ];
    project.write("in/a.jsonl", history.map(|event| format!("{event}\n")).concat());
    project.write("visits.jsonl", "{\"id\": 1, \"ms\": 3}\n{\"id\": 1, \"ms\": 7}\n");
    project.run(&[], 0);
    assert_eq!(project.published("joins"), [json!({"ms": 3, "age": -5})]);
    let events = project.published("out");
    assert!(events.iter().all(|event| event["op"] != "u" && event["before"]["ms"] != 5), "{events:?}");
    assert!(events.iter().any(|event| event["after"] == json!({"id": 2, "ms": 2, "n": 2})), "{events:?}");
}

#[test]
fn a_lookup_join_takes_back_a_row_that_is_older_than_the_ttl_and_cannot_change_its_kind() {
    let job = |kind: &str| {
        let lands = json!({"name": "lands", "schema": "city TEXT, land TEXT", "lookup": {}, "file": {"path": "l.csv"}});
        let pipeline = json!({"stateTtl": "10ms", "sources": [{"file": {"watch": true}}, lands]});
        let sql = format!("SELECT id, land FROM t {kind} lands FOR SYSTEM_TIME AS OF PROCTIME() l ON l.city = t.city");
        of_changes(&sql, json!({"pipeline": pipeline}))
    };
    let project = Project::new(&job("LEFT JOIN"));
    project.write("l.csv", "city,land\nOslo,no\n");
    project.write("in/a.jsonl", events(&[("c", 1, "Oslo", 17)]));
    let mut run = project.start(&[]);
    run.until("the insert", |_| project.published("out").len() == 1);
    project.write("in/b.jsonl", events(&[("d", 1, "", 0)]));
    run.until("the delete to be read", super::has_read(2));
    run.stop();
    assert_eq!(super::column(&project.published("out"), "op"), json!(["c", "d"]));

    project.set_spec(&job("JOIN"));
    assert_eq!(condition(&project.run(&[], 1).status(), "Ready")["reason"], "IncompatibleState");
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
