//! What is inside the files.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    job::{Job, crash, feed, feed_rows, until_read},
    output::{DuckDb, INPUT, OUTPUT, ending_in, files, folders_of, published},
};
use crate::support::{output, repository};

/// A sink for each of these, in the folder of its name.
fn with_sinks(job: &Job, sinks: &[(&str, Value)]) -> Job {
    let sink = |(name, file): &(&str, Value)| {
        let mut file = file.clone();
        file["path"] = json!(name);
        json!({"name": name, "file": file})
    };
    let sinks = Vec::from_iter([json!({})].into_iter().chain(sinks.iter().map(sink)));
    job.with(json!({"pipeline": {"sinks": sinks}}))
}

#[test]
fn nested_rows_that_waited_through_a_crash_become_zstd_parquet_with_statistics() {
    let Some(duckdb) = DuckDb::find() else { return };
    let job = Job::waiting().schema(
        "id INT, k INT, name TEXT, price DECIMAL(10, 2), seen TIMESTAMP, device ROW<os TEXT, version INT>, \
         items ARRAY<ROW<sku TEXT>>, extra MAP<TEXT, INT>",
    );
    let project = job.project();
    let row = |id: usize| {
        json!({
            "id": id, "k": id % 3, "name": format!("é{id}"), "price": format!("{id}.25"),
            "seen": format!("2026-03-01T10:00:{:02}.000001Z", id % 60), "device": {"os": "linux", "version": id},
            "items": vec![json!({"sku": format!("s{id}")}); 1 + id % 5], "extra": {"a": id, "b": null},
        })
    };
    let sparse = [json!({"id": 200, "k": 0}), json!({"id": 201, "k": 0, "device": {}, "items": [], "extra": {}})];
    feed_rows(&project, "a", (0..200).map(row).chain(sparse));
    let mut run = project.start(&[]);
    until_read(&mut run, 202);
    crash(run, 2);
    project.set_spec(&job.finite().spec());
    project.run(&[], 0);

    let columns = "SELECT id, k, name, price, seen, device, items, extra";
    let types = "id: 'INT', k: 'INT', name: 'TEXT', price: 'DECIMAL(10, 2)', seen: 'TIMESTAMPTZ', \
                 device: 'STRUCT(os TEXT, version INT)', items: 'STRUCT(sku TEXT)[]', extra: 'MAP(TEXT, INT)'";
    let input = format!("{columns} FROM read_json('in/*', columns = {{{types}}})");
    duckdb.assert_same(&project, &format!("{columns} FROM {OUTPUT}"), &input);
    let chunks = "parquet_metadata('out/**/*.parquet')";
    let [types, codecs, ids] = duckdb.rows(
        &project,
        [
            &format!("SELECT DISTINCT typeof(device) AS a, typeof(items) AS b, typeof(extra) AS c FROM {OUTPUT}"),
            &format!(
                "SELECT DISTINCT compression, stats_min_value IS NOT NULL AND stats_max_value IS NOT NULL
                    AND stats_null_count IS NOT NULL AS has_statistics FROM {chunks}"
            ),
            &format!(
                "SELECT min(stats_min_value::INT) AS least, max(stats_max_value::INT) AS most
                 FROM {chunks} WHERE path_in_schema = 'id'"
            ),
        ],
    );
    let nested = json!({
        "a": "STRUCT(os VARCHAR, \"version\" INTEGER)", "b": "STRUCT(sku VARCHAR)[]", "c": "MAP(VARCHAR, INTEGER)",
    });
    assert_eq!(types, json!([nested]));
    assert_eq!(codecs, json!([{"compression": "ZSTD", "has_statistics": true}]));
    assert_eq!(ids, json!([{"least": 0, "most": 201}]));
}

#[test]
fn without_the_new_fields_files_are_snappy_in_one_folder_and_compression_overrides_either_default() {
    let Some(duckdb) = DuckDb::find() else { return };
    let sinks = [
        ("plain_zstd", json!({"format": "Parquet", "compression": "Zstd"})),
        ("rolled", json!({"format": "Parquet", "rollAfter": "1h"})),
        ("split_none", json!({"format": "Parquet", "partitionBy": ["k"], "compression": "Uncompressed"})),
        ("split_snappy", json!({"format": "Parquet", "partitionBy": ["k"], "compression": "Snappy"})),
    ];
    let project = with_sinks(&Job::new(json!({"partitionBy": null})).workers(1).finite(), &sinks).project();
    feed(&project, 0..30);
    project.run(&[], 0);

    duckdb.assert_exact(&project);
    for name in published(&project) {
        let parts = Vec::from_iter(name.split('-').skip(1));
        assert!(matches!(parts[..], ["0000000001", id, "lake", "00", "000000.parquet"] if id.len() == 10), "{name}");
    }
    assert_eq!(files(&project.path("rolled")).len(), 1);
    let codecs = "SELECT DISTINCT split_part(file_name, '/', 1) || ' ' || compression AS codec
        FROM parquet_metadata(['out/*', 'plain_zstd/*', 'rolled/*', 'split_*/*/*'])";
    let [codecs] = duckdb.rows(&project, [&format!("SELECT list(codec ORDER BY codec) AS all FROM ({codecs})")]);
    let wanted = ["out SNAPPY", "plain_zstd ZSTD", "rolled ZSTD", "split_none UNCOMPRESSED", "split_snappy SNAPPY"];
    assert_eq!(codecs, json!([{"all": wanted}]));
}

#[test]
fn every_other_format_is_partitioned_too() {
    let Some(duckdb) = DuckDb::find() else { return };
    let proto = "syntax = \"proto3\"; message Row { optional string line = 1; }";
    let file = |format: &str| json!({"format": format, "partitionBy": ["k"], "rollAfter": "1h"});
    let mut sinks = ["Json", "Csv", "Raw", "Avro", "Protobuf"].map(|format| (format, file(format)));
    sinks[4].1["protobuf"] = json!({"schema": proto});
    let job = Job::waiting().sql("SELECT k, 'row ' || CAST(id AS TEXT) AS line FROM t").finite();
    let project = with_sinks(&job, &sinks).project();
    feed(&project, 0..60);
    project.run(&[], 0);

    project.write("row.proto", proto);
    for (format, command) in [("Avro", "read-avro"), ("Protobuf", "read-protobuf")] {
        for folder in folders_of(&files(&project.path(format))) {
            let path = project.path(format).join(folder);
            let mut peer = Command::new("formats-python");
            peer.arg(repository("tests/files/peer.py")).arg(command).current_dir(project.dir());
            let rows = output(peer.args(files(&path).iter().map(|name| path.join(name))));
            project.write(&format!("decoded/{format}/{folder}/rows.jsonl"), rows);
        }
    }
    let readers = [
        "read_json('Json/*/*.jsonl')",
        "read_csv('Csv/*/*.csv', header = true)",
        "read_csv('Raw/*/*.txt', header = false, delim = ',', names = ['line'])",
        "read_json('decoded/Avro/*/*')",
        "read_json('decoded/Protobuf/*/*')",
    ];
    let found = readers.map(|reader| format!("SELECT * FROM {reader}")).join(" UNION ALL ");
    duckdb.assert_same(&project, &found, &format!("SELECT 'row ' || id, k FROM {INPUT}, range({})", readers.len()));
}

#[test]
fn a_row_that_the_format_cannot_hold_is_a_bad_record_when_it_comes_and_not_when_its_file_rolls() {
    let job = Job::new(json!({"format": "Raw", "rollAfter": "1h"})).schema("k INT, line TEXT").workers(1).skipping();
    let project = job.project();
    let rows = [(1, "one"), (1, "a\nb"), (2, "c\nd"), (1, "two")];
    project.write("in/a.jsonl", rows.map(|(k, line)| format!("{}\n", json!({"k": k, "line": line}))).concat());
    let mut run = project.start(&[]);
    assert_eq!(until_read(&mut run, 4)["records"]["skippedWriting"], 2);
    crash(run, 1);
    project.set_spec(&job.finite().spec());
    assert_eq!(project.run(&[], 0).status()["records"]["skippedWriting"], 2);

    let paths = ending_in(&project, "out", ".txt");
    assert_eq!((paths.len(), folders_of(&paths)), (1, ["k=1"].into()));
    assert_eq!(project.read(&format!("out/{}", paths[0])), "one\ntwo\n");
    let positions = Vec::from_iter(project.published("dead").iter().map(|letter| letter["position"].clone()));
    assert_eq!(positions, ["a.jsonl line 2", "a.jsonl line 3"]);
}

#[test]
fn debezium_events_keep_their_partition_column_and_a_delete_goes_to_the_folder_of_its_row() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::new(json!({"format": "Json", "rollAfter": "1h"}))
        .source(json!({"envelope": "Debezium", "primaryKey": ["id", "k"]}))
        .sink(json!({"envelope": "Debezium"}))
        .finite()
        .project();
    let events = [
        json!({"op": "c", "after": {"id": 1, "k": 1}}),
        json!({"op": "c", "after": {"id": 2, "k": 2}}),
        json!({"op": "d", "before": {"id": 2, "k": 2}}),
    ];
    project.write("in/a.jsonl", events.map(|event| format!("{event}\n")).concat());
    project.run(&[], 0);
    duckdb.assert_same(
        &project,
        "SELECT op, before, after, k FROM read_json('out/*/*.jsonl', union_by_name = true)",
        &format!("SELECT op, before, after, coalesce(after, before).k FROM {INPUT}"),
    );
}
