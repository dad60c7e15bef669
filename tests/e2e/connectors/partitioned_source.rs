//! A file source over Hive-style folders.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use streamjob::{api::Reason, pipeline::connector};

use super::{
    file_formats::{PROTO, copy, duckdb, peer},
    harness::{Harness, Seen, assert_has, finish, ids_of, schema},
};
use crate::support::{minio::Minio, run::Project};

/// Reads the folder `in`.
fn read(harness: &Harness, mut file: Value, columns: &str) -> Seen {
    file["path"] = json!("in");
    harness.source(json!({"file": file}), columns, &Default::default()).all().unwrap()
}

fn with_files(files: &[(&str, &str)]) -> Harness {
    let harness = Harness::new();
    files.iter().for_each(|(name, content)| harness.project.write(&format!("in/{name}"), content));
    harness
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn by_id(mut rows: Vec<Value>) -> Value {
    rows.sort_by_key(|row| row["id"].as_u64());
    rows.into()
}

/// Runs `sql` over the table `t`, to the folder `out`.
fn run(project: &Project, mut source: Value, sql: &str) {
    source["name"] = json!("t");
    let sinks = json!([{"name": "out", "file": {"path": "out"}}]);
    let pipeline = json!({"sources": [source], "steps": [{"name": "s", "sql": sql}], "sinks": sinks});
    project.set_spec(&json!({"pipeline": pipeline}).to_string());
    project.run(&[], 0);
}

#[test]
fn duckdb_s_folders_give_back_the_table_that_it_wrote_in_every_format() {
    let table = "CREATE TABLE t AS SELECT i AS id, 'n' || i AS name, DATE '2026-03-01' + (i % 2)::INT AS day, \
        ['a/b: 50%', 'é +=%41', '', NULL, '__HIVE_DEFAULT_PARTITION__', ' x'][i % 6 + 1] AS \"the place\", \
        nullif(i % 3, 0) - 2 AS n, i % 2 = 0 AS even, (i % 2 + 0.25)::DECIMAL(10, 2) AS price, \
        TIMESTAMPTZ '2026-03-01 12:00:00.125+00' AS seen FROM range(24) t(i)";
    let expected = "SELECT * REPLACE (day::TEXT AS day, price::DOUBLE AS price, \
        strftime(seen AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S.%gZ') AS seen) FROM t ORDER BY id";
    let columns = "day DATE NOT NULL, id INT, the place TEXT, n BIGINT, name TEXT, even BOOLEAN, price DECIMAL, \
        seen TIMESTAMP";
    for (options, file) in [
        ("FORMAT parquet", json!({})),
        ("FORMAT parquet, WRITE_PARTITION_COLUMNS", json!({})),
        ("FORMAT json", json!({})),
        ("FORMAT csv", json!({})),
        ("FORMAT csv, HEADER false", json!({"header": false})),
    ] {
        let harness = Harness::new();
        let write = format!("COPY t TO 'in' ({options}, PARTITION_BY (day, \"the place\", n, even, price, seen))");
        let Some(answers) = duckdb(&harness.project, &[table, &write, expected]) else { return };
        let seen = read(&harness, file, columns);
        assert_eq!((seen.errors(), &by_id(seen.rows)), (vec![], &answers[2]), "{options}");
    }
}

#[test]
fn folder_names_are_unescaped_after_null_is_told_and_match_in_any_case() {
    let cases = [
        ("c=__HIVE_DEFAULT_PARTITION__", json!(null)),
        ("c=NULL", json!("NULL")),
        ("c=%4EULL", json!("NULL")),
        ("c=%5F_HIVE_DEFAULT_PARTITION__", json!("__HIVE_DEFAULT_PARTITION__")),
        ("c=null", json!("null")),
        ("c=", json!("")),
        ("c=50%", json!("50%")),
        ("c=%zz%2f%2541", json!("%zz/%41")),
        ("c=é a+b=c", json!("é a+b=c")),
        ("C=upper", json!("upper")),
        ("plain/other=1/c=deep/more", json!("deep")),
        ("c=outer/c=inner", json!("inner")),
        ("plain", json!(null)),
    ];
    let harness = Harness::new();
    for (id, (folder, _)) in cases.iter().enumerate() {
        harness.project.write(&format!("in/{folder}/n=/c=file.jsonl"), json!({"id": id}).to_string());
    }
    let expected = cases.iter().enumerate().map(|(id, (_, c))| json!({"id": id, "c": c, "n": null}));
    assert_eq!(by_id(read(&harness, json!({}), "id INT, c TEXT, n INT").rows), Value::from_iter(expected));
}

#[test]
fn keys_in_a_bucket_are_unescaped_once() {
    let Some(minio) = Minio::start() else { return };
    let harness = Harness::with_secret(minio.secret());
    minio.put("in/c=a%2Fb %2541/a.csv", "id\n1\n");
    let file = json!({"path": minio.url("in"), "endpoint": minio.endpoint(), "secretName": "keys"});
    let seen = harness.source(json!({"file": file}), "id INT, c TEXT", &Default::default()).all().unwrap();
    assert_eq!(seen.rows, [json!({"id": 1, "c": "a/b %41"})]);
}

#[test]
fn a_column_that_the_file_has_wins_over_its_folder() {
    let harness = with_files(&[
        ("n=9/a.csv", "id,N\n1,1\n2,\n"),
        ("n=9/b.jsonl", "{\"id\":3,\"n\":3}\n{\"id\":4,\"n\":null}\n{\"id\":5}\n"),
        ("n=x/a.jsonl", "{\"id\":6,\"n\":6}\n"),
    ]);
    let write = "COPY (FROM (VALUES (7, 7), (8, NULL)) t(id, N)) TO 'in/n=x/b.parquet'";
    let Some(_) = duckdb(&harness.project, &[write]) else { return };
    let fields = json!([{"name": "id", "type": "int"}, {"name": "old", "aliases": ["n"], "type": ["null", "int"]}]);
    let avro = json!({"type": "record", "name": "R", "fields": fields}).to_string();
    let rows = [json!({"id": 9, "old": 2}), json!({"id": 10, "old": null})];
    peer(&harness.project, &rows, &["write-avro", "in/n=x/c.avro", &avro, "null"]);
    let seen = read(&harness, json!({}), "id INT, n INT");
    assert_eq!((seen.errors(), column(&seen.rows, "n")), (vec![], json!([1, null, 3, 9, 9, 6, 7, null, 2, null])));
}

#[test]
fn without_a_header_most_records_show_whether_a_file_has_the_folder_s_column() {
    let harness = with_files(&[("c=f/all.csv", "1\nown,2\n,3\n"), ("c=f/less.csv", "x,4\n\n5\n6\n")]);
    let seen = read(&harness, json!({"header": false}), "c TEXT, id INT");
    assert_eq!((ids_of(&seen.rows), column(&seen.rows, "c")), (vec![2, 3, 5, 6], json!(["own", null, "f", "f"])));
    assert_eq!(
        seen.bad.iter().map(|it| &it.position).collect::<Vec<_>>(),
        ["c=f/all.csv line 1", "c=f/less.csv line 1"]
    );

    let harness = with_files(&[("c=f/long.csv", &format!("{},1\n", "x".repeat(300_000)))]);
    assert_eq!(ids_of(&read(&harness, json!({"header": false}), "c TEXT, id INT").rows), [1]);
}

#[test]
fn a_file_that_is_resumed_in_its_middle_keeps_its_folder_s_values() {
    let lines: String = (0..10_000).map(|id| format!("{id}\n")).collect();
    for (header, content) in [(true, format!("id\n{lines}")), (false, lines)] {
        let harness = with_files(&[("c=f/a.csv", &content)]);
        let source = json!({"file": {"path": "in", "header": header}});
        let mut first = harness.source(source.clone(), "c TEXT, id INT", &Default::default());
        let seen = first.until_rows(1);
        assert_eq!(seen.positions.keys().collect::<Vec<_>>(), ["c=f/a.csv"]);
        let rest = harness.source(source, "c TEXT, id INT", &seen.positions).all().unwrap();
        assert!(ids_of(&rest.rows) == Vec::from_iter(seen.rows.len() as u64..10_000));
        assert_eq!(rest.rows[0]["c"], "f");
    }
}

#[test]
fn avro_and_protobuf_take_even_a_not_null_column_from_a_folder_and_discover_it() {
    let avro = json!({"type": "record", "name": "R", "fields": [{"name": "id", "type": "int"}, {"name": "name", "type": "string"}]});
    let (name, avro) = ("in/day=2026-03-01/name=folder/a", avro.to_string());
    for (file, command) in [
        (json!({"path": "in", "format": "Avro"}), &["write-avro", name, &avro, "null"][..]),
        (json!({"path": "in", "format": "Protobuf", "protobuf": {"schema": PROTO}}), &["write-protobuf", name]),
    ] {
        let harness = Harness::new();
        harness.project.write(name, "");
        let Some(_) = peer(&harness.project, &[json!({"id": 1, "name": "own"})], command) else { return };
        let seen = read(&harness, file.clone(), "day DATE NOT NULL, id INT, name TEXT");
        assert_eq!(seen.rows, [json!({"day": "2026-03-01", "id": 1, "name": "own"})]);
        run(&harness.project, json!({"file": file}), "SELECT name, day + INTERVAL '1 day' AS next FROM t");
        assert_eq!(harness.project.published("out"), [json!({"name": "own", "next": "2026-03-02"})]);
    }
}

#[test]
fn a_raw_line_goes_to_the_one_column_that_no_folder_has() {
    let (harness, raw) = (with_files(&[("host=a/n=1/log", "x\n")]), json!({"path": "in", "format": "Raw"}));
    let columns = "host TEXT, line TEXT, n INT";
    assert_eq!(read(&harness, raw.clone(), columns).rows, [json!({"host": "a", "line": "x", "n": 1})]);
    assert_eq!(read(&harness, raw.clone(), "host TEXT").rows, [json!({"host": "x"})]);

    let source = serde_json::from_value(json!({"name": "t", "file": raw})).unwrap();
    let probe = || finish(connector::probe_source(&source, &schema(columns), &harness.context()));
    probe().unwrap();
    harness.project.write("in/host=b/log", "y\n");
    let failure = probe().unwrap_err();
    assert_eq!(failure.reason, Reason::InvalidSpec);
    assert_has(failure.message, "host=b/log: format Raw takes one TEXT or BYTEA column, but there are 2");
}

#[test]
fn a_folder_s_value_that_does_not_fit_makes_bad_records_only_if_its_column_is_used() {
    let harness = with_files(&[
        ("n=%FF/a.csv", "id\n1\n"),
        ("n=2/a.csv", "id\n2\n"),
        ("n=__HIVE_DEFAULT_PARTITION__/a.csv", "id\n3\n"),
        ("n=x%2Fy/a.csv", "id\n4\n"),
    ]);
    let seen = read(&harness, json!({}), "id INT, n INT NOT NULL");
    assert_eq!(seen.rows, [json!({"id": 2, "n": 2})]);
    let errors = [
        "n=%FF/a.csv line 2: folder `n=%FF`: column `n`: the value is not UTF-8",
        "n=__HIVE_DEFAULT_PARTITION__/a.csv line 2: column `n`: the value is null or missing, but the column is NOT NULL",
        "n=x%2Fy/a.csv line 2: folder `n=x%2Fy`: column `n`: \"x/y\" is not an INT",
    ];
    assert_eq!(seen.errors(), errors);

    let source = json!({"schema": "id INT, n INT", "file": {"path": "in"}});
    run(&harness.project, source, "SELECT id FROM t");
    assert_eq!(ids_of(&harness.project.published("out")), [1, 2, 3, 4]);
}

#[test]
fn folder_columns_serve_as_event_time_in_computed_columns_and_in_filters() {
    let project = Project::new("");
    let rows = "SELECT i AS id, DATE '2026-03-01' + (i % 5)::INT AS day, i % 3 AS hour, ['de', 'fr'][i % 2 + 1] AS c \
        FROM range(100) t(i)";
    let write = format!("COPY ({rows}) TO 'in' (FORMAT parquet, PARTITION_BY (day, hour, c))");
    let expected = "SELECT day::TEXT AS day, count(*) AS n, sum(hour * 60) AS minutes FROM 'in/**/*.parquet' \
        WHERE c = 'fr' GROUP BY day ORDER BY day";
    let Some(answers) = duckdb(&project, &[&write, expected]) else { return };
    // No column of the files themselves is declared.
    let schema = "day TIMESTAMP, hour INT, c TEXT, minutes AS hour * 60";
    let source = json!({"schema": schema, "eventTime": {"column": "day"}, "file": {"path": "in"}});
    let sql = "SELECT CAST(start AS DATE) AS day, n, minutes FROM (SELECT tumble(day, INTERVAL '1 day') AS start, \
        count(*) AS n, sum(minutes) AS minutes FROM t WHERE c = 'fr' GROUP BY 1)";
    run(&project, source, sql);
    assert_eq!(Value::from(project.published("out")), answers[1]);
}

#[test]
fn a_source_without_a_schema_gains_the_columns_of_all_its_folders() {
    let project = Project::new("");
    let Some(_) = duckdb(&project, &["COPY (SELECT 1 AS id) TO 'a.parquet'"]) else { return };
    // The timestamps are as pyarrow and Spark write them.
    for folders in [
        "ID=5/day=2026-03-01/n=-7/zip=10115/seen=2026-03-01%2012%3A00%3A00.000000000Z/mixed=1/none=__HIVE_DEFAULT_PARTITION__",
        "ID=6/Day=__HIVE_DEFAULT_PARTITION__/n=8/zip=007/seen=2026-03-01 13%3A00%3A00/mixed=2026-03-01/a%20b=x",
    ] {
        project.write(&format!("in/{folders}/a.parquet"), std::fs::read(project.path("a.parquet")).unwrap());
    }
    copy(&project, json!({"file": {"path": "in", "format": "Parquet"}}), &[]);
    let columns = "id INT, day DATE, n BIGINT, zip TEXT, seen TIMESTAMP, mixed TEXT, none TEXT, a b TEXT";
    assert_has(project.read("run.err").replace(['"', '`'], ""), columns);
    let rows = project.published("out");
    assert_eq!((column(&rows, "id"), column(&rows, "zip")), (json!([1, 1]), json!(["10115", "007"])));
    assert_eq!(column(&rows, "seen"), json!(["2026-03-01T12:00:00Z", "2026-03-01T13:00:00Z"]));
    assert_eq!(column(&rows, "a b"), json!([null, "x"]));
}

#[test]
fn a_change_takes_its_key_from_a_folder() {
    let events = "{\"op\":\"c\",\"after\":{\"id\":1}}\n{\"op\":\"c\",\"after\":{\"id\":2}}\n";
    let harness = with_files(&[
        ("shop=a/1.jsonl", events),
        ("shop=b/1.jsonl", events),
        ("shop=b/2.jsonl", "{\"op\":\"d\",\"before\":{\"id\":2}}\n"),
    ]);
    let mut source = json!({"schema": "shop TEXT, id INT", "envelope": "Debezium", "primaryKey": "shop, id", "file": {"path": "in"}});
    source["name"] = json!("t");
    let sinks = json!([{"name": "out", "envelope": "Debezium", "file": {"path": "out"}}]);
    harness.project.set_spec(&json!({"pipeline": {"sources": [source], "sinks": sinks}}).to_string());
    harness.project.run(&[], 0);
    let mut table = BTreeSet::new();
    for event in harness.project.published("out") {
        let key = |row: &Value| format!("{}{}", row["shop"].as_str().unwrap(), row["id"]);
        assert!(if event["op"] == "d" {
            table.remove(&key(&event["before"]))
        } else {
            table.insert(key(&event["after"]))
        });
    }
    assert_eq!(Vec::from_iter(table), ["a1", "a2", "b1"]);
}

#[test]
fn the_job_s_own_output_in_partition_folders_is_left_out() {
    let mut harness = with_files(&[
        ("a.jsonl", "{\"id\":1}"),
        ("out/day=2026-03-01/c=a/a1-0000000001-0000000002-out-00-000000.jsonl", "{\"id\":2}"),
        ("out/day=2026-03-01/c=a/other.jsonl", "{\"id\":3}"),
    ]);
    harness.pipeline = json!({"sources": [], "sinks": [{"name": "out", "file": {"path": "in/out"}}]});
    assert_eq!(ids_of(&read(&harness, json!({}), "id INT").rows), [1, 3]);
}
