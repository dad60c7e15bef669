//! Files that others wrote, and files that others read.

use std::{fs, process::Command, sync::Arc};

use parquet::{
    data_type::{Int96, Int96Type},
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use serde_json::{Value, json};
use streamjob::api::Reason;

use super::{
    formats::{read, read_with},
    harness::{Harness, assert_has, ids_of},
};
use crate::support::{self, run::Project};

pub const PROTO: &str = "syntax = \"proto3\"; message Row { int32 id = 1; string name = 2; repeated int32 ns = 3; }";

/// What a script below `tests` prints in the project's folder, as JSON values. `None` skips the test.
fn python(project: &Project, script: &str, arguments: &[&str]) -> Option<Vec<Value>> {
    let mut command = Command::new(support::program("formats-python", "run tests/run")?);
    command.arg(support::repository("tests").join(script)).args(arguments).current_dir(project.dir());
    Some(support::output(&mut command).lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

pub fn duckdb(project: &Project, statements: &[&str]) -> Option<Vec<Value>> {
    python(project, "duckdb_rows.py", statements)
}

/// Runs the peer's `command` with `rows` to write.
pub fn peer(project: &Project, rows: &[Value], command: &[&str]) -> Option<Vec<Value>> {
    project.write("rows.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    project.write("row.proto", PROTO);
    python(project, "files/peer.py", command)
}

/// The one file in a sink's folder.
pub fn only_file(project: &Project, folder: &str) -> String {
    let names: Vec<_> = fs::read_dir(project.path(folder)).unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(names.len(), 1, "{names:?}");
    format!("{folder}/{}", names[0].display())
}

/// Runs a job from `source` to a JSON sink in `out` and to further `sinks`, each named after its folder.
pub fn copy(project: &Project, mut source: Value, sinks: &[Value]) {
    source["name"] = json!("t");
    let sinks = [&[json!({"path": "out"})], sinks].concat();
    let sinks: Vec<_> = sinks.iter().map(|file| json!({"name": file["path"], "file": file})).collect();
    project.set_spec(&json!({"pipeline": {"sources": [source], "sinks": sinks}}).to_string());
    project.run(&[], 0);
}

#[test]
fn duckdb_s_parquet_is_read_without_a_schema_and_duckdb_reads_the_same_from_ours() {
    let project = Project::new("");
    let table = "CREATE TABLE t AS SELECT 1::TINYINT AS i, 18446744073709551615::UBIGINT AS u, 1.5::REAL AS r, \
        -12.345::DECIMAL(20, 3) AS d, 'é' AS s, '\\x00\\xFF'::BLOB AS b, DATE '2024-03-01' AS day, \
        TIME '12:00:01.5' AS clock, TIMESTAMP_MS '1969-12-31 23:59:59.999' AS ms, true AS yes, \
        {'os': 'mac', 'seen': [TIMESTAMP_NS '2024-03-01 12:00:00.000001', NULL]} AS device, \
        MAP {1: {'n': [[1], []]}, 2: NULL} AS m, UUID '00112233-4455-6677-8899-aabbccddeeff' AS id";
    let Some(_) = duckdb(&project, &[table, "INSERT INTO t (i) VALUES (2)", "COPY t TO 'in.parquet'"]) else { return };
    copy(&project, json!({"file": {"path": "in.parquet"}}), &[json!({"path": "lake", "format": "Parquet"})]);
    let first = json!({
        "i": 1, "u": u64::MAX, "r": 1.5, "d": -12.345, "s": "é", "b": "AP8=", "day": "2024-03-01",
        "clock": "12:00:01.500", "ms": "1969-12-31T23:59:59.999Z", "yes": true,
        "device": {"os": "mac", "seen": ["2024-03-01T12:00:00.000001Z", null]},
        "m": {"1": {"n": [[1], []]}, "2": null}, "id": "00112233-4455-6677-8899-aabbccddeeff",
    });
    let rows = project.published("out");
    assert_eq!((&rows[0], &rows[1]["device"], rows.len()), (&first, &json!(null), 2));

    let columns = "i, u, r, d, s, b, day, clock, epoch_us(ms), yes, device.os, epoch_us(device.seen[1]), m, id::TEXT";
    let both = format!("SELECT {columns} FROM 'in.parquet' UNION SELECT {columns} FROM 'lake/*.parquet'");
    assert_eq!(duckdb(&project, &[&format!("SELECT count(*) AS n FROM ({both})")]).unwrap(), [json!([{"n": 2}])]);
}

#[test]
fn parquet_is_read_by_name_and_a_value_that_does_not_fit_is_a_bad_record_with_its_path() {
    let project = Project::new("");
    let rows = "SELECT i AS ID, [{'skip': 'x', 'n': 1}, {'skip': 'y', 'n': 100 * i}] AS items, {'a': i} AS other, \
                {'b': [i]} AS doc, '[' || i || ']' AS list, INTERVAL 1 DAY AS unread FROM range(3) t(i)";
    let Some(_) = duckdb(&project, &[&format!("COPY ({rows}) TO 'in.parquet'")]) else { return };
    let schema = "id TEXT, items ARRAY<ROW<n TINYINT>>, other ROW<z INT>, doc TEXT, list ARRAY<INT>, added INT";
    let pipeline = json!({
        "sources": [{"name": "t", "schema": schema, "file": {"path": "in.parquet"}}],
        "sinks": [{"name": "out", "file": {"path": "out"}}],
        "onError": {"skipLimit": 1, "deadLetter": {"file": {"path": "bad"}}},
    });
    project.set_spec(&json!({"pipeline": pipeline}).to_string());
    project.run(&[], 0);
    let row = |i: u32| {
        let (items, doc) = (json!([{"n": 1}, {"n": 100 * i}]), format!("{{\"b\":[{i}]}}"));
        json!({"id": i.to_string(), "items": items, "other": {"z": null}, "doc": doc, "list": [i], "added": null})
    };
    assert_eq!(project.published("out"), [row(0), row(1)]);
    let bad = project.published("bad")[0].to_string();
    assert_has(&bad, "in.parquet row 3");
    assert_has(&bad, r#"column `items[2].n`: \"200\" is out of range for a TINYINT"#);
}

#[test]
fn an_int96_past_the_range_of_nanoseconds_keeps_its_year() {
    let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    // A thousand nanoseconds into the Julian day 5373484.
    column.typed::<Int96Type>().write_batch(&[Int96::from(vec![1000, 0, 5_373_484])], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let seen = read("a.parquet", file.into_inner().unwrap(), "at TIMESTAMP");
    assert_eq!(seen.rows, [json!({"at": "9999-12-31T00:00:00.000001Z"})]);
}

#[test]
fn every_kind_of_file_resumes_in_its_middle_and_is_refused_once_changed_or_cut_short() {
    const ROWS: u64 = 10_000;
    let harness = Harness::new();
    let project = &*harness.project;
    let parquet = ["snappy", "zstd", "gzip", "lz4"].map(|codec| {
        (format!("{codec}.parquet"), format!("COMPRESSION {codec}, ROW_GROUP_SIZE 6000, PARQUET_VERSION V2"))
    });
    let text = [("a.json", "ARRAY true"), ("a.json.zst", "ARRAY true"), ("a.csv.zst", "HEADER true")];
    let files = [&parquet[..], &text.map(|(name, options)| (name.into(), options.into()))].concat();
    let select = |first| format!("SELECT i + {first} AS id, 'n' || i AS name FROM range({ROWS}) t(i)");
    let copies = files.iter().flat_map(|(name, options)| {
        [(0, ""), (1, "other-")]
            .map(|(first, prefix)| format!("COPY ({}) TO '{prefix}{name}' ({options})", select(first)))
    });
    let Some(_) = duckdb(project, &copies.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()) else {
        return;
    };
    let avro = json!({"type": "record", "name": "R", "fields": [{"name": "id", "type": "long"}, {"name": "name", "type": "string"}]});
    for (first, prefix) in [(0, ""), (1, "other-")] {
        let rows: Vec<_> = (0..ROWS).map(|i| json!({"id": i + first, "name": format!("n{i}")})).collect();
        peer(project, &rows, &["write-avro", &format!("{prefix}a.avro"), &avro.to_string(), "deflate"]);
        peer(project, &rows, &["write-protobuf", &format!("{prefix}a.pb")]);
    }
    for name in files.iter().map(|(name, _)| name.as_str()).chain(["a.avro", "a.pb"]) {
        let source = match name {
            "a.pb" => json!({"file": {"path": name, "format": "Protobuf", "protobuf": {"schema": PROTO}}}),
            _ => json!({"file": {"path": name}}),
        };
        let open = |positions: &_| harness.source(source.clone(), "name TEXT, id BIGINT", positions);
        let mut first = open(&Default::default());
        let seen = first.until_rows(1);
        assert!(seen.rows.len() < ROWS as usize, "{name}");

        // A copy has another version, so its content is compared. Parquet has only its footer to compare, which is too
        // little to go on in the middle.
        let content = fs::read(project.path(name)).unwrap();
        let untouched = name.ends_with(".parquet").then(|| open(&seen.positions).all().unwrap());
        project.write(name, &content);
        let copied = open(&seen.positions).all();
        assert_eq!(copied.as_ref().err().map(|it| it.reason), untouched.as_ref().map(|_| Reason::DataLost), "{name}");
        let rest = untouched.or(copied.ok()).unwrap();
        assert!([ids_of(&seen.rows), ids_of(&rest.rows)].concat() == Vec::from_iter(0..ROWS), "{name}");
        assert_eq!((rest.errors(), &rest.rows.last().unwrap()["name"]), (vec![], &json!("n9999")), "{name}");
        let last_place = if name.contains("json") || name.contains("csv") { " line 10001" } else { " 10000" };
        assert!(rest.places.last().unwrap().ends_with(last_place), "{name}: {:?}", rest.places.last());
        project.write(name, &content);
        assert!(open(&rest.positions).all().unwrap().rows.is_empty(), "{name}");

        project.write(name, fs::read(project.path(&format!("other-{name}"))).unwrap());
        assert_eq!(open(&seen.positions).all().unwrap_err().reason, Reason::DataLost, "{name}");

        project.write(name, &content[..content.len() - 5]);
        let failure = open(&Default::default()).all().unwrap_err();
        assert!(failure.reason == Reason::BadRecord && failure.message.starts_with(name), "{failure}");
    }
}

#[test]
fn a_mutated_parquet_or_protobuf_file_is_read_or_fails_by_name() {
    let project = Project::new("");
    let rows = "SELECT i::INT AS id, 'n' || i % 3 AS name, [i] AS ns FROM range(40) t(i)";
    let Some(_) = duckdb(&project, &[&format!("COPY ({rows}) TO 'a.parquet' (COMPRESSION uncompressed)")]) else {
        return;
    };
    let protobuf: Vec<u8> = (1..40).flat_map(|id| [5, 0x08, id, 0x12, 1, b'n']).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for (name, options, content) in [
        ("a.parquet", json!({}), fs::read(project.path("a.parquet")).unwrap()),
        ("a.pb", json!({"format": "Protobuf", "protobuf": {"schema": PROTO}}), protobuf),
    ] {
        let mut failures = 0;
        for _ in 0..150 {
            let mut content = content.clone();
            let at = random.usize(..content.len());
            content[at] = random.u8(..);
            if let Err(failure) = read_with(name, content, "id INT, name TEXT, ns TEXT", options.clone()) {
                assert!(failure.reason == Reason::BadRecord && failure.message.starts_with(name), "{at}: {failure}");
                failures += 1;
            }
        }
        assert!((1..150).contains(&failures), "{name}: {failures}");
    }
}

#[test]
fn avro_and_protobuf_files_are_read_without_a_schema_and_their_libraries_read_ours() {
    let rows = [json!({"id": 1, "name": "é", "ns": [1, -2]}), json!({"id": -5, "name": "b", "ns": [0]})];
    let fields = json!([
        {"name": "id", "type": "int"},
        {"name": "name", "type": ["null", "string"]},
        {"name": "ns", "type": {"type": "array", "items": "int"}},
    ]);
    let schema = json!({"type": "record", "name": "R", "fields": fields}).to_string();
    let protobuf = |path: &str| json!({"path": path, "format": "Protobuf", "protobuf": {"schema": PROTO}});
    for (write, source, sink, read) in [
        (
            &["write-avro", "in.avro", &schema, "null"][..],
            json!({"path": "in.avro"}),
            json!({"path": "ours", "format": "Avro"}),
            "read-avro",
        ),
        (&["write-protobuf", "in.bin"], protobuf("in.bin"), protobuf("ours"), "read-protobuf"),
    ] {
        let project = Project::new("");
        let Some(_) = peer(&project, &rows, write) else { return };
        copy(&project, json!({"file": source}), &[sink]);
        assert_eq!(project.published("out"), rows);
        assert_eq!(peer(&project, &[], &[read, &only_file(&project, "ours")]).unwrap(), rows);
    }
}

#[test]
fn a_protobuf_message_past_the_size_limit_is_a_bad_record() {
    let long = [&[0x80, 0x80, 0xc0, 0x02][..], &vec![0; 5 << 20]].concat();
    let content = [&[2, 0x08, 1][..], &long, &[2, 0x08, 3]].concat();
    let seen = read_with("a", content, "id INT", json!({"format": "Protobuf", "protobuf": {"schema": PROTO}})).unwrap();
    assert_eq!((ids_of(&seen.rows), &*seen.places[1]), (vec![1, 3], "a record 3"));
    assert_eq!(seen.errors(), ["a record 2: the record is longer than the limit of 4 MiB"]);
}

#[test]
fn an_avro_file_resumes_after_a_record_at_the_limit_of_depth() {
    let harness = Harness::new();
    let link = json!({"type": "record", "name": "N", "fields": [{"name": "n", "type": ["null", "N"]}]});
    let fields = json!([{"name": "id", "type": "long"}, {"name": "n", "type": ["null", link]}]);
    let schema = json!({"type": "record", "name": "R", "fields": fields}).to_string();
    let source = |rate: u32| json!({"file": {"path": "a.avro", "rowsPerSecond": rate}});
    for depth in [64, 70] {
        let chain = (0..depth).fold(json!(null), |inner, _| json!({"n": inner}));
        let rows: Vec<_> = (0..200).map(|id| json!({"id": id, "n": (id == 0).then_some(&chain)})).collect();
        let Some(_) = peer(&harness.project, &rows, &["write-avro", "a.avro", &schema, "null"]) else { return };
        let mut first = harness.source(source(100), "id BIGINT", &Default::default());
        if depth > 64 {
            return assert_has(first.all().unwrap_err(), "a.avro record 1: ");
        }
        let seen = first.until_rows(1);
        let rest = harness.source(source(1_000_000), "id BIGINT", &seen.positions).all().unwrap();
        assert!(!rest.rows.is_empty());
        assert_eq!([ids_of(&seen.rows), ids_of(&rest.rows)].concat(), Vec::from_iter(0..200));
    }
}

#[test]
fn a_parquet_footer_of_endlessly_nested_groups_is_refused_by_name() {
    // A version, and a list of 100,002 elements: the root, the groups and a leaf.
    let root = b"\x15\x02\x19\xfc\xa2\x8d\x06\x48\x01r\x15\x02\x00";
    let groups = b"\x35\x00\x18\x01a\x15\x02\x00".repeat(100_000);
    let footer = [&root[..], &groups, b"\x15\x02\x25\x00\x18\x01x\x00\x16\x00\x19\x0c\x00"].concat();
    let file = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    let failure = read_with("a.parquet", file, "id INT", json!({})).unwrap_err();
    assert!(failure.message.starts_with("a.parquet") && failure.message.contains("nested deeper"), "{failure}");
}

#[test]
fn an_infinite_time_in_a_nested_parquet_value_that_is_read_as_text_is_a_bad_record() {
    let project = Project::new("");
    let rows = "SELECT id, {'t': t::TIMESTAMP} AS a, [d::DATE] AS b, MAP {1: m::TIMESTAMP} AS c FROM (VALUES \
        (1, 'infinity', NULL, NULL), (2, NULL, '-infinity', NULL), (3, NULL, NULL, 'infinity'), \
        (4, '2020-01-01', '2020-01-01', NULL)) v(id, t, d, m)";
    let Some(_) = duckdb(&project, &[&format!("COPY ({rows}) TO 'a.parquet'")]) else { return };
    let seen = read("a.parquet", fs::read(project.path("a.parquet")).unwrap(), "id INT, a TEXT, b TEXT, c TEXT");
    let error = |(row, column)| format!("a.parquet row {row}: column `{column}`: a date or time in it is out of range");
    assert_eq!((ids_of(&seen.rows), seen.errors()), (vec![4], [(1, "a"), (2, "b"), (3, "c")].map(error).to_vec()));
}
