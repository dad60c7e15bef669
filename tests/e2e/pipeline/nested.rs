//! UNNEST, and which nested fields are decoded.

use serde_json::{Value, json};

use super::{assert_failure, column, duckdb, refusal, sorted, spec};
use crate::support::run::Project;

const SCHEMA: &str =
    "id INT, tags ARRAY<TEXT>, cart ROW<items ARRAY<ROW<sku TEXT, sizes INT[]>>>, extra MAP<TEXT, INT>";

fn orders() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut some = |make: &mut dyn FnMut(usize) -> Value| {
        let count = random.usize(..5);
        if count == 4 { Value::Null } else { (0..count).map(|at| make(at + count)).collect() }
    };
    let lines = (0..60).map(|id| {
        let tags = some(&mut |n| if n == 2 { Value::Null } else { format!("t{n}").into() });
        let items = some(&mut |n| json!({"sku": format!("s{n}"), "sizes": Vec::from_iter(0..n % 3)}));
        let extra: serde_json::Map<_, _> = (0..id % 3).map(|n| (format!("k{n}"), json!(id + n))).collect();
        format!("{}\n", json!({"id": id, "tags": tags, "cart": {"items": items}, "extra": extra}))
    });
    lines.collect()
}

#[test]
fn every_spelling_of_unnest_gives_the_rows_that_duckdb_does() {
    let tags = "SELECT id, unnest(tags) AS tag FROM t";
    let items = "(SELECT id, unnest(cart.items) AS item FROM t)";
    let cases = [
        (tags, tags.to_owned()),
        ("SELECT id, tag FROM t CROSS JOIN UNNEST(t.tags) AS u(tag)", tags.into()),
        ("SELECT id, tag FROM t, UNNEST(tags) AS tag", tags.into()),
        ("SELECT id, u.tag FROM t CROSS JOIN LATERAL unnest(tags) u(tag)", tags.into()),
        ("SELECT id, tag FROM t JOIN UNNEST(tags) AS u(tag) ON tag > 't3'", format!("FROM ({tags}) WHERE tag > 't3'")),
        (
            "SELECT id, tag, n FROM t LEFT JOIN UNNEST(tags) WITH ORDINALITY AS u(tag, n) ON TRUE",
            "SELECT id, unnest(CASE WHEN len(tags) > 0 THEN tags ELSE [NULL] END) AS tag, \
             unnest(range(1, len(tags) + 1)) AS n FROM t"
                .into(),
        ),
        ("SELECT id, sku FROM t, UNNEST(t.cart.items) AS i", format!("SELECT id, item.sku FROM {items}")),
        ("SELECT id, item FROM t, UNNEST(cart.items) AS i(item)", format!("FROM {items}")),
        (
            "SELECT id, s, size FROM t, UNNEST(cart.items) AS i(s, all_sizes), UNNEST(all_sizes) AS z(size) WHERE id > 9",
            format!("SELECT id, item.sku AS s, unnest(item.sizes) AS size FROM {items} WHERE id > 9"),
        ),
        (
            "SELECT id, k, v FROM t CROSS JOIN UNNEST(extra) AS e(k, v)",
            "SELECT id, unnest(map_keys(extra)) AS k, unnest(map_values(extra)) AS v FROM t".into(),
        ),
        (
            "SELECT unnest(tags) AS tag, unnest(map_keys(extra)) AS k, tags FROM t",
            "SELECT unnest(tags) AS tag, unnest(map_keys(extra)) AS k, tags FROM t".into(),
        ),
    ];
    let names = || (0..cases.len()).map(|number| format!("q{number}"));
    let steps: Value = names().zip(&cases).map(|(name, (sql, _))| json!({"name": name, "sql": sql})).collect();
    let sinks: Value = names().map(|name| json!({"name": name, "from": name, "file": {"path": name}})).collect();
    let project = Project::new(&spec(SCHEMA, "", json!({"pipeline": {"steps": steps, "sinks": sinks}})));
    project.write("in/a.jsonl", orders());

    let table = "CREATE TABLE t AS FROM read_json('in/a.jsonl', columns = {id: 'INT', tags: 'TEXT[]', \
        cart: 'STRUCT(items STRUCT(sku TEXT, sizes INT[])[])', extra: 'MAP(TEXT, INT)'})";
    let statements: Vec<_> = [table].into_iter().chain(cases.iter().map(|(_, theirs)| theirs.as_str())).collect();
    let Some(answers) = duckdb(&project, &statements) else { return };
    project.run(&[], 0);
    for ((name, (sql, _)), answer) in names().zip(&cases).zip(&answers[1..]) {
        assert!(answer.len() > 10, "{sql}");
        assert_eq!(sorted(project.published(&name)), sorted(answer.clone()), "{sql}");
    }
}

#[test]
fn an_unnest_that_cannot_run_is_refused_by_name() {
    for (sql, problem) in [
        ("SELECT x FROM t, UNNEST(id) AS u(x)", "UNNEST takes an ARRAY or a MAP"),
        ("SELECT x FROM t LEFT JOIN UNNEST(tags) AS u(x) ON x = 'a'", "LEFT JOIN UNNEST(...) ON TRUE"),
        ("SELECT id FROM t JOIN UNNEST(tags) AS u(id) USING (id)", "USING or NATURAL with UNNEST"),
        ("SELECT id FROM t WHERE EXISTS (SELECT 1 FROM UNNEST(tags) AS u(x))", "UNNEST of an outer query's column"),
        ("SELECT unnest(cart) FROM t", "unnest() of a ROW"),
    ] {
        let message = refusal(&spec(SCHEMA, sql, json!({})));
        assert!(message.contains(problem), "{sql}: {message}");
    }
}

#[test]
fn a_long_array_beside_a_long_text_is_unnested_in_bounded_memory() {
    // Whole, the result would be 3 GB, more than an Arrow array holds.
    let sql = "SELECT count(*) AS n, sum(x) AS total, max(octet_length(note)) AS longest FROM t, UNNEST(xs) AS u(x)";
    let project = Project::new(&spec("note TEXT, xs INT[]", sql, json!({})));
    project.write("in/a.jsonl", json!({"note": "x".repeat(1_000_000), "xs": Vec::from_iter(0..3000)}).to_string());
    project.run(&[], 0);
    assert_eq!(project.published("out").pop().unwrap(), json!({"n": 3000, "total": 4_498_500, "longest": 1_000_000}));
}

#[test]
fn a_nested_field_is_decoded_only_if_the_job_uses_it() {
    let schema = "device ROW<os TEXT, version INT>, items ARRAY<ROW<sku TEXT, price INT>>, os AS upper(device.os)";
    let line = r#"{"device": {"os": "ios", "version": "new"}, "items": [{"sku": "a", "price": "low"}]}"#;
    let run = |sql: &str, code| {
        let project = Project::new(&spec(schema, sql, json!({})));
        project.write("in/a.jsonl", line);
        let status = project.run(&[], code).status();
        (project.published("out"), status)
    };
    let sql = "SELECT os || d.os || items[1].sku || sku AS v FROM (SELECT device AS d, * FROM t), UNNEST(items) AS i \
        WHERE d IS NOT NULL";
    assert_eq!(column(&run(sql, 0).0, "v"), json!(["IOSiosaa"]));
    assert_failure(&run("SELECT device FROM t", 1).1, "BadRecord", &["column `device.version`: \"new\" is not an INT"]);
    assert_failure(&run("SELECT price FROM t, UNNEST(items) AS i", 1).1, "BadRecord", &["column `items[1].price`"]);
}

#[test]
fn the_deepest_type_passes_between_workers() {
    let (schema, value) = (0..24)
        .fold(("INT".to_owned(), json!(1)), |(inner, value), _| (format!("MAP<TEXT, {inner}>"), json!({"k": value})));
    let pipeline =
        json!({"sources": [{"envelope": "Upsert", "primaryKey": "id"}], "sinks": [{"envelope": "Debezium"}]});
    let changes = json!({"parallelism": 2, "pipeline": pipeline});
    let project = Project::new(&spec(&format!("id INT, m {schema}"), "SELECT * FROM t", changes));
    let rows = Vec::from_iter((0..9).map(|id| json!({"id": id, "m": value})));
    project.write("in/a.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    project.run(&[], 0);
    assert_eq!(sorted(project.published("out").iter().map(|event| event["after"].clone()).collect()), json!(rows));
}
