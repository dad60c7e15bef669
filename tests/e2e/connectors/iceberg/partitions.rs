//! Partition values, against PyIceberg's transforms and its scans.

use serde_json::{Value, json};

use super::job::Job;
use crate::{
    pipeline::column,
    support::iceberg::{Table, sorted},
};

const SCHEMA: &str = "id INT, big BIGINT, price DECIMAL(20, 2), text TEXT, data BYTEA, day DATE, clock TIME, seen TIMESTAMP, yes BOOLEAN";

/// Values on both sides of zero and of 1970, where rounding toward zero would go wrong.
fn rows() -> Value {
    let rows = json!([
        [-11, -1, "-0.01", "añ😀z", "", "1969-12-31", "00:00:00", "1969-12-31T23:59:59.999999Z", true],
        [-10, i64::MAX, "-1.28", "a/b=%41 +", "AP8Q", "1968-02-29", "23:59:59.999999", "1969-01-01T00:00:00Z", false],
        [-1, -5_000_000_001_i64, "1.28", "", "/w==", "1970-01-01", "12:00:00", "1970-01-01T00:00:00Z", true],
        [0, 0, "0", "null", "AAAAAAA=", "1900-03-01", "12:00:00", "1899-12-31T23:00:00.000001Z", false],
        [
            34,
            34,
            "999999999999999999.99",
            "日本語".repeat(60),
            "AQID",
            "2026-12-31",
            "01:02:03",
            "2026-12-31T23:59:59Z",
            true
        ],
        [null, null, null, null, null, null, null, null, null],
        [7, null, null, "..", null, null, null, null, null],
    ]);
    let names = || SCHEMA.split(' ').filter(|word| word.starts_with(char::is_lowercase));
    let named = |row: &Value| -> Value { names().zip(row.as_array().unwrap().clone()).collect() };
    rows.as_array().unwrap().iter().map(named).collect()
}

/// The table must have the rows that an unpartitioned one gets, in the partitions that PyIceberg gives them.
fn assert_partitioned(partitions: &[(&str, &str)]) {
    let (Some(job), Some(plain)) = (Job::new(SCHEMA), Table::new()) else { return };
    job.edit_sink(json!({"partitionBy": Vec::from_iter(partitions.iter().map(|(ours, _)| ours))}));
    let sink = json!({"catalog": job.catalog.endpoint(), "table": plain.name, "secretName": "lake", "endpoint": job.catalog.endpoint()});
    job.edit(json!({"pipeline": {"sinks": [{}, {"name": "plain", "from": "result", "iceberg": sink}]}}));
    job.send(&rows());
    job.finish(0);

    let made =
        "result = [f'{it.transform} {table.schema().find_column_name(it.source_id)}' for it in table.spec().fields]";
    assert_eq!(job.table.python(made), json!(Vec::from_iter(partitions.iter().map(|(_, theirs)| theirs))));
    assert_eq!(job.table.python("result = files.check_pruning(table)"), 1);
    let expected = plain.python_rows();
    assert_eq!(column(&expected, "text"), column(&sorted(rows()), "text"));
    assert_eq!(job.table.python_rows(), expected);
    assert_eq!(job.table.java_rows(), expected);
}

#[test]
fn identity_partitions_hold_each_type() {
    let names = ["id", "big", "price", "text", "data", "day", "clock", "seen", "yes"];
    let theirs = names.map(|name| format!("identity {name}"));
    assert_partitioned(&Vec::from_iter(names.into_iter().zip(theirs.iter().map(String::as_str))));
}

#[test]
fn buckets_and_truncations_are_those_of_pyiceberg() {
    assert_partitioned(&[
        ("bucket(1000, id)", "bucket[1000] id"),
        ("bucket(1000, big)", "bucket[1000] big"),
        ("bucket(1000, price)", "bucket[1000] price"),
        ("bucket(1000, text)", "bucket[1000] text"),
        ("bucket(1000, data)", "bucket[1000] data"),
        ("bucket(1000, day)", "bucket[1000] day"),
        ("bucket(1000, clock)", "bucket[1000] clock"),
        ("bucket(1000, seen)", "bucket[1000] seen"),
        ("truncate(10, id)", "truncate[10] id"),
        ("truncate(1000, big)", "truncate[1000] big"),
        ("truncate(50, price)", "truncate[50] price"),
        ("truncate(3, text)", "truncate[3] text"),
        ("truncate(2, data)", "truncate[2] data"),
        ("year(day)", "year day"),
        ("hour(seen)", "hour seen"),
    ]);
}

#[test]
fn years_months_and_days_count_down_before_1970() {
    assert_partitioned(&[("month(day)", "month day"), ("year(seen)", "year seen")]);
    assert_partitioned(&[("day(day)", "day day"), ("month(seen)", "month seen")]);
    assert_partitioned(&[("day(seen)", "day seen")]);
}

#[test]
fn rows_follow_the_partitions_that_another_tool_gives_the_table() {
    let Some(job) = Job::new("id INT, token TEXT, device ROW<os TEXT>, seen TIMESTAMP") else { return };
    job.table.create(
        "('id', pa.int64()), ('token', pa.uuid()), ('device', pa.struct([('os', pa.string())])), \
         ('seen', pa.timestamp('us')), ('absent', pa.int32())",
        json!({}),
    );
    job.table.python("table.update_spec().add_field('id', 'truncate[10]', 'ten of ids').commit()");
    job.edit_sink(json!({"partitionBy": "seen"}));
    let token = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    let row = |id: i32| {
        let device = if id % 2 == 0 { json!({"os": "mac"}) } else { Value::Null };
        json!({"id": id, "token": token, "device": device, "seen": "1969-12-31T23:00:00.000000", "absent": null})
    };
    let mut run = job.start();
    job.send(&json!([row(-1), row(0)]));
    job.until_appended(&mut run, 0);
    job.table.python(
        "spec = table.update_spec().remove_field('ten of ids').add_field('token', 'bucket[99]').add_identity('absent')
         spec.add_field('device.os', 'truncate[2]').add_field('seen', 'day').add_field('id', 'void').commit()",
    );
    // The commit that first sees the new partitions may have files that were written for the old ones.
    for first in [1, 3] {
        job.send(&json!([row(first), row(first + 1)]));
        job.until_appended(&mut run, 0);
    }
    assert_eq!(run.stop()["restarts"], 0);
    assert_eq!(job.table.java_rows(), Vec::from_iter((-1..5).map(row)));
    job.table.python("files.check_pruning(table)");
    let specs = "result = {task.file.spec_id for task in table.scan('id >= 3').plan_files()} == {table.spec().spec_id}";
    assert_eq!(job.table.python(specs), true);
}

#[test]
fn a_partition_of_nan_is_not_pruned() {
    let Some(job) = Job::new("id INT, ratio DOUBLE") else { return };
    job.edit_sink(json!({"partitionBy": "ratio"}));
    let rows = json!([{"id": 1, "ratio": "NaN"}, {"id": 2, "ratio": -0.5}, {"id": 3, "ratio": null}]);
    job.send(&rows);
    job.finish(0);
    assert_eq!(json!(job.table.java_rows()), rows);
    job.table.python("files.check_pruning(table)");
}

#[test]
fn partitions_and_keys_that_cannot_be_are_refused_before_the_job_runs() {
    let Some(job) = Job::new("id INT, ratio DOUBLE, day DATE, tags ARRAY<TEXT>") else { return };
    job.catalog.answer(|_, _| None);
    for (field, value, says) in [
        ("partitionBy", "week(day)", "week"),
        ("partitionBy", "day(missing)", "`missing`"),
        ("partitionBy", "hour(day)", "`hour(day)`"),
        ("partitionBy", "day(id)", "`day(id)`"),
        ("partitionBy", "bucket(0, id)", "bucket"),
        ("partitionBy", "bucket(4, ratio)", "ratio"),
        ("partitionBy", "tags", "`tags`"),
        ("key", "ratio", "`ratio`"),
        ("key", "tags", "`tags`"),
        ("key", "missing", "`missing`"),
    ] {
        job.edit_sink(json!({"partitionBy": null, "key": null}));
        job.edit_sink(json!({field: [value]}));
        let output = job.project.command(&["check", "job.yaml"]);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(field) && said.contains(says), "{value}: {said}");
    }
}
