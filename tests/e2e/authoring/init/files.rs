//! Local files.

use std::{fs::File, io::Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::{Job, project, refusal};
use crate::support::{self, run::streamjob};

#[test]
fn a_csv_column_gets_a_type_only_if_no_value_is_lost() {
    let project = project();
    project.write(
        "orders.csv",
        "\u{feff}id,zip,phone,huge,wide,price,paid,flag,day,at,clock,mixed,delay,code,none\r\n\
         1,01234,+4930123,99999999999999999999,9007199254740993,1.5,true,y,2026-03-01,2026-03-01 10:00,10:00:00,1,NA,1e5,\r\n\
         \r\n\
         -2,99999,+4930124,1,0.5,2,FALSE,n,2026-03-02,2026-03-01T12:00:00+01:00,23:59:59.5,\"x,\ny\",7,2e3,\r\n",
    );
    let job = Job::init(&project, &["orders.csv"]);
    assert_eq!(
        job.schema(),
        "id BIGINT, zip TEXT, phone TEXT, huge TEXT, wide TEXT, price DOUBLE, paid BOOLEAN, flag TEXT, day DATE, \
         at TIMESTAMP, clock TIME, mixed TEXT, delay BIGINT, code TEXT, none TEXT"
    );
    assert_eq!(job.source["eventTime"], json!({"column": "at", "lateness": "0s"}));
    let rows = job.run(&[]);
    let first = json!({
        "id": 1, "zip": "01234", "phone": "+4930123", "huge": "99999999999999999999", "wide": "9007199254740993",
        "price": 1.5, "paid": true, "flag": "y", "day": "2026-03-01", "at": "2026-03-01T10:00:00Z", "clock": "10:00:00",
        "mixed": "1", "delay": null, "code": "1e5", "none": null,
    });
    assert_eq!((rows.len(), &rows[0], &rows[1]["mixed"]), (2, &first, &json!("x,\ny")));
}

#[test]
fn na_among_country_codes_is_not_taken_for_null() {
    let project = project();
    project.write("a.csv", "country,people\nNA,3\nDE,NA\n");
    let job = Job::init(&project, &["a.csv"]);
    assert_eq!(job.run(&[]), [json!({"country": "NA", "people": "3"}), json!({"country": "DE", "people": "NA"})]);
}

#[test]
fn nested_json_keeps_its_values_under_any_names() {
    let project = project();
    let record = json!({
        "userId": "007", "select": true, "a\"b": 1.5, "x: y #z": [1, 2], "T": 1, "t": "a", "@at": "b", "a.b": 3, "é\\": 4,
        "line\nbreak": 5, "\u{1b}[2J\u{2028}": 6, "x INT, y": 7, "device": {"os": "mac", "parts": [{"n": 1}]}, "empty": {},
    });
    project.write("yes", format!("{record}\n"));
    let job = Job::init(&project, &["yes"]);
    assert!(job.schema().contains("device ROW<os TEXT, parts ARRAY<ROW<n BIGINT>>>"), "{}", job.schema());
    assert_eq!(job.run(&[]), [record]);

    project.write("list.json", "[\n {\"a\": 1, \"b\": [1]},\n {\"a\": \"x\", \"b\": {\"c\": 2}, \"late\": 1e3}\n]");
    let job = Job::init(&project, &["list.json"]);
    assert_eq!(job.schema(), "a TEXT, b TEXT, late DOUBLE");
    assert_eq!(job.run(&[])[1], json!({"a": "x", "b": "{\"c\": 2}", "late": 1000.0}));
}

#[test]
fn the_event_time_is_the_column_in_near_order_and_its_lateness_leaves_no_row_late() {
    let project = project();
    let record = |n: i64| {
        let ms = 1_772_359_200_000 + n * 60_000 - if n % 10 == 5 { 150_000 } else { 0 };
        let created = format!("20{:02}-01-01T00:00:00Z", n * 7 % 25);
        format!("{}\n", json!({"a_id": 1_772_359_200 + n, "created": created, "meta": {"sentMs": ms}}))
    };
    project.write("clicks.jsonl", (0..200).map(record).collect::<String>());
    let job = Job::init(&project, &["clicks.jsonl"]);
    assert!(job.schema().ends_with("event_time AS to_timestamp_millis(meta.sentms)"), "{}", job.schema());
    assert_eq!(job.source["eventTime"], json!({"column": "event_time", "lateness": "2m"}));

    let text = project.read("job.yaml");
    let suggested = text.lines().find_map(|line| line.split_once("Or count by the hour: ")).unwrap().1;
    let (start, end) = (text.find("sql: |").unwrap(), text.find("    sinks:").unwrap());
    project.write("job.yaml", format!("{}sql: {suggested}\n{}", &text[..start], &text[end..]));
    assert_eq!(Vec::from_iter(job.run(&[]).iter().map(|row| row["n"].clone())), [60, 60, 60, 20]);

    let chosen = Job::init(&project, &["clicks.jsonl", "--event-time", "a_id"]);
    assert_eq!(chosen.run(&[])[1]["event_time"], "2026-03-01T10:00:01Z");
    let error = refusal(&project, &["clicks.jsonl", "--event-time", "meta"]);
    assert!(error.contains("these do: a_id, created, meta.sentMs"), "{error}");
}

#[test]
fn a_folder_of_packed_files_gives_its_delimiter_and_partition_columns() {
    let project = project();
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(b"N;Price;extra\n2.5;1.250;x\n").unwrap();
    project.write("in/shop=1/a.csv", "n;price\n1;2,5\n");
    project.write("in/shop=2/b.csv.gz", packed.finish().unwrap());
    let job = Job::init(&project, &["in"]);
    assert!(job.notes.contains("only some files have are left out: \"extra\""), "{}", job.notes);
    assert_eq!(
        job.run(&[]),
        [json!({"n": 1.0, "price": "2,5", "shop": 1}), json!({"n": 2.5, "price": "1.250", "shop": 2})]
    );
}

#[test]
fn a_first_line_like_the_others_is_a_record_unless_it_is_said_to_be_a_header() {
    let project = project();
    project.write("a.txt", "land\t2025\nno\t7\n");
    assert_eq!(Job::init(&project, &["a.txt"]).run(&[])[0], json!({"column_1": "land", "column_2": 2025}));
    assert_eq!(Job::init(&project, &["a.txt", "--header", "true"]).run(&[]), [json!({"land": "no", "2025": 7})]);
}

#[test]
fn parquet_and_avro_give_their_own_columns() {
    let project = crate::support::run::Project::new(
        "pipeline:
           sources: [{name: a, schema: 'id INT, price DECIMAL(6, 2), ts TIMESTAMP, shop TEXT', file: {path: a.csv}}]
           sinks:
             - {name: p, file: {path: Parquet, format: Parquet, partitionBy: shop}}
             - {name: v, file: {path: Avro, format: Avro}}",
    );
    project.write("a.csv", "id,price,ts,shop\n1,2.50,2026-03-01T10:00:09Z,x\n2,3.25,2026-03-01T10:00:05Z,x\n");
    project.run(&[], 0);
    for format in ["Parquet", "Avro"] {
        let job = Job::init(&project, &[format]);
        assert_eq!(job.schema(), "id INT, price DECIMAL(6, 2), ts TIMESTAMP, shop TEXT");
        assert_eq!(job.source["eventTime"], json!({"column": "ts", "lateness": "5s"}));
        assert_eq!(job.run(&[]).len(), 2);
    }
}

#[test]
fn a_manifest_that_is_saved_in_another_folder_finds_the_files() {
    let project = project();
    project.write("data/a.csv", "n\n1\n");
    project.write("jobs/job.yaml", "");
    let init = |manifest: &str| {
        let mut command = streamjob();
        command.current_dir(project.dir()).args(["init", "data"]).stdout(File::create(project.path(manifest)).unwrap());
        command.output().unwrap()
    };
    assert!(init("jobs/job.yaml").status.success());
    assert_eq!(support::output(streamjob().current_dir(project.dir()).args(["run", "jobs/job.yaml"])), "{\"n\":1}\n");
    assert!(String::from_utf8(init("data/job.yaml").stderr).unwrap().contains("the job would read it as data"));
}

#[test]
fn the_sample_ends_long_before_a_large_file_does() {
    let project = project();
    project.write("a.csv", format!("n\n{}oops\n", "1\n".repeat(1_000_000)));
    assert_eq!(Job::init(&project, &["a.csv"]).schema(), "n BIGINT");
    assert!(project.read("job.yaml").contains("Checked against 32768 records"));
}

#[test]
fn a_bad_record_is_named_and_changes_no_type() {
    let project = project();
    project.write("a.csv", "n,m\n1,2\nTotal\n3,4\n");
    let job = Job::init(&project, &["a.csv"]);
    assert!(job.notes.contains("1 of the first 3 records cannot be read. The first is a.csv line 3"), "{}", job.notes);
    project.write("job.yaml", project.read("job.yaml").replace("# onError", "onError"));
    assert_eq!(job.run(&[]), [json!({"n": 1, "m": 2}), json!({"n": 3, "m": 4})]);
}

#[test]
fn a_source_that_gives_no_schema_is_refused_with_the_cause() {
    let project = project();
    project.write("mixed/a.jsonl", "{\"a\": 1}");
    for (name, content, cause) in [
        ("empty.csv", "", "no record to take the columns from"),
        ("header.csv", "a,b\n", "no record to take the columns from"),
        ("blank.jsonl", "\n\n", "no record to take the columns from"),
        ("pretty.json", "{\n  \"a\": 1\n}\n", "on one line"),
        ("title.csv", "Report\na;b\n1;2\n", "Remove what is above the header"),
        ("twice.csv", "a,a\n1,2\n", "has \"a\" twice"),
        ("wide.csv", "a\0,\0b\0", "UTF-16"),
        ("mixed/b.csv", "a\n1\n", "both Json and Csv files"),
    ] {
        project.write(name, content);
        let error = refusal(&project, &[name.split('/').next().unwrap()]);
        assert!(error.contains(cause), "{name}: {error}");
    }
    assert!(refusal(&project, &["missing.csv"]).contains("missing.csv: No such file"));
    assert!(refusal(&project, &["twice.csv", "--table", "t"]).contains("--table has no use with a local file"));
}
