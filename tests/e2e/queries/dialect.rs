//! The queries in `tests/flink/answers` give Flink's columns and rows. A unit test checks the expressions there.

use serde_json::{Value, json};

use super::{
    script::read,
    table::{final_table, published},
};
use crate::support::run::Project;

/// A step that makes the record's table, in its order, of a source that counts.
fn table(record: &str) -> String {
    let starting = |word: &'static str| record.lines().filter_map(move |line| line.strip_prefix(word));
    let columns = starting("table ").flat_map(|columns| columns.split(" | ")).enumerate().map(|(at, column)| {
        let (name, kind) = column.split_once(' ').unwrap();
        let cell =
            |(n, row): (usize, &str)| format!("WHEN {n} THEN CAST({} AS {kind})", row.split(" | ").nth(at).unwrap());
        format!("CASE n {} END AS {name}", starting("row ").enumerate().map(cell).collect::<Vec<_>>().join(" "))
    });
    format!("SELECT {} FROM numbers", columns.collect::<Vec<_>>().join(", "))
}

fn job(steps: &[Value], sinks: &[Value]) -> Project {
    let source = json!({"name": "numbers", "schema": "n INT", "file": {"path": "numbers.jsonl"}});
    let pipeline = json!({"dialect": "Flink", "sources": [source], "steps": steps, "sinks": sinks});
    Project::new(&format!("pipeline: {pipeline}"))
}

/// The names of the fields of `ROW<...>`.
fn names(row: &str) -> Vec<&str> {
    let fields =
        row["ROW<".len()..].split(", ").filter(|field| !field.starts_with(|first: char| first.is_ascii_digit()));
    fields.map(|field| field.trim_end_matches(|it: char| it != ' ').trim_end()).collect()
}

#[test]
fn aggregates_names_and_set_operations_give_flinks_rows() {
    let record = read("tests/flink/answers/queries.tsv");
    let cases = record.lines().filter_map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
        [sql, columns, rows] => Some((sql, names(columns), serde_json::from_str::<Vec<Vec<Value>>>(rows).unwrap())),
        _ => None,
    });
    let cases: Vec<_> = cases.collect();
    assert!(cases.len() > 25);
    let (mut steps, mut sinks) = (vec![json!({"name": "t", "sql": table(&record)})], Vec::new());
    for (n, (sql, names, _)) in cases.iter().enumerate() {
        // The text of a value shows its type too: its scale, its digits of a second, and whether it is whole.
        let texts = names.iter().enumerate().map(|(at, name)| format!("CAST(`{name}` AS STRING) AS c{at}"));
        steps.push(json!({"name": format!("q{n}"), "sql": format!("SELECT {} FROM ({sql})", texts.collect::<Vec<_>>().join(", "))}));
        let file = json!({"path": format!("out/{n}")});
        sinks.push(json!({"name": format!("s{n}"), "from": format!("q{n}"), "envelope": "Debezium", "file": file}));
    }
    let mut wrong = Vec::new();
    for (sinks, (steps_of_sinks, first)) in sinks.chunks(30).zip(steps[1..].chunks(30).zip((0..).step_by(30))) {
        let project = job(&[&steps[..1], steps_of_sinks].concat(), sinks);
        let count = record.lines().filter(|line| line.starts_with("row ")).count();
        project.write("numbers.jsonl", (0..count).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>());
        project.run(&[], 0);
        for (n, (sql, _, rows)) in cases.iter().enumerate().skip(first).take(sinks.len()) {
            let named =
                |row: &Vec<Value>| row.iter().enumerate().map(|(at, it)| (format!("c{at}"), it.clone())).collect();
            let theirs = final_table(&rows.iter().map(named).collect::<Vec<_>>());
            let ours = final_table(&published(&project.path(&format!("out/{n}"))));
            wrong.extend(
                (ours != theirs).then(|| format!("{sql}\n  ours:  {}\n  Flink: {}", ours.concat(), theirs.concat())),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_queries_marked_as_refused_are_refused() {
    let record = read("tests/flink/answers/queries.tsv");
    let marked: Vec<_> = record.lines().filter(|line| line.ends_with("\trefused")).collect();
    assert!(!marked.is_empty());
    for line in marked {
        let steps = [json!({"name": "t", "sql": table(&record)}), json!({"name": "q", "sql": line.split('\t').next()})];
        let checked = job(&steps, &[json!({"name": "out", "blackhole": {}})]).command(&["check", "job.yaml"]);
        assert!(String::from_utf8_lossy(&checked.stderr).contains("steps[1].sql"), "{line}");
    }
}

#[test]
fn flinks_json_marks_only_a_timestamp_ltz_as_utc() {
    let project = Project::new(
        "pipeline:
  dialect: Flink
  timeZone: Asia/Tokyo
  sources: [{name: t, schema: 'z TIMESTAMP_LTZ(3), r ARRAY<ROW<z TIMESTAMP_LTZ(3)>>', file: {path: in.jsonl}}]
  steps:
    - name: s
      sql: SELECT t.z, CAST(t.z AS TIMESTAMP(3)) AS ts, r, u.z AS inner_z, HOUR(u.z) AS h FROM t, UNNEST(r) AS u (z)
  sinks: [{name: out, file: {path: out, flinkFormat: {}}}]",
    );
    project.write("in.jsonl", r#"{"z": "2025-01-31T23:00:00Z", "r": [{"z": "2025-01-01T01:00:00Z"}]}"#);
    project.run(&[], 0);
    let inner = "2025-01-01 01:00:00Z";
    let row = json!({"z": "2025-01-31 23:00:00Z", "ts": "2025-02-01 08:00:00", "r": [{"z": inner}], "inner_z": inner, "h": 10});
    assert_eq!(project.published("out"), [row]);
}
