//! The columns of a table that the sink creates, and those that it adds.

use serde_json::{Value, json};

use super::job::{Job, until_held};

#[test]
fn a_new_table_has_every_type_and_both_readers_get_its_values() {
    let schema = "id BIGINT, yes BOOLEAN, tiny TINYINT, small SMALLINT, n INT, r REAL, d DOUBLE, d9 DECIMAL(9, 2), \
                  d18 DECIMAL(18, 0), d38 DECIMAL(38, 10), day DATE, clock TIME, seen TIMESTAMP, text TEXT, data BYTEA, \
                  device ROW<os TEXT, screen ROW<width INT>>, tags ARRAY<TEXT>, extra MAP<TEXT, DOUBLE>, \
                  deep ARRAY<ROW<at TIMESTAMP, counts MAP<INT, ARRAY<SMALLINT>>>>";
    let Some(job) = Job::new(schema) else { return };
    let low = json!({
        "id": i64::MIN, "yes": false, "tiny": -128, "small": -32768, "n": i32::MIN, "r": -1.5, "d": "-Infinity",
        "d9": "-9999999.99", "d18": "-128", "d38": "-9999999999999999999999999999.9999999999", "day": "0001-01-01",
        "clock": "00:00:00.000000", "seen": "1969-12-31T23:59:59.999999+00:00", "text": "", "data": "",
        "device": {"os": null, "screen": null}, "tags": [], "extra": {}, "deep": [null, {"at": null, "counts": {"1": []}}],
    });
    let high = json!({
        "id": i64::MAX, "yes": true, "tiny": 127, "small": 32767, "n": i32::MAX, "r": "NaN", "d": 0.1,
        "d9": "1.28", "d18": "999999999999999999", "d38": "0.0000000001", "day": "9999-12-31",
        "clock": "23:59:59.999999", "seen": "2026-03-01T12:00:00.000001+00:00", "text": "\u{10ffff}é".repeat(50),
        "data": "////".repeat(30), "device": {"os": "mac", "screen": {"width": 3}}, "tags": ["a", null],
        "extra": {"x": 0.5, "y": null},
        "deep": [{"at": "2026-03-01T00:00:00.000000+00:00", "counts": {"-1": [1, null], "2": null}}],
    });
    let mut nulls: Value = low.as_object().unwrap().keys().map(|name| (name.clone(), Value::Null)).collect();
    nulls["id"] = 0.into();
    let mut rows = json!([low, nulls, high]);
    job.send(&rows);
    job.finish(0);

    let types = job.table.python("result = ' '.join(str(field.field_type) for field in table.schema().fields[:15])");
    let expected = "long boolean int int int float double decimal(9, 2) decimal(18, 0) decimal(38, 10) date time \
                    timestamptz string binary";
    assert_eq!((types, &job.table.metadata()["format-version"]), (json!(expected), &json!(2)));
    // The input has bytes in base64, and the readers in hex.
    rows[2]["data"] = "ffffff".repeat(30).into();
    assert_eq!(json!(job.table.java_rows()), rows);
    // PyIceberg reads a null list of structs as an empty one.
    rows[1]["deep"] = json!([]);
    assert_eq!(json!(job.table.python_rows()), rows);
    job.table.python("files.check_pruning(table)");
}

const NARROW: &str = "('id', pa.int32()), ('device', pa.struct([('os', pa.string())])), \
                      ('items', pa.list_(pa.struct([('n', pa.int32())]))), \
                      ('prices', pa.map_(pa.string(), pa.struct([('net', pa.int32())])))";
const WIDE: &str = "id INT, city TEXT, device ROW<version INT, os TEXT>, items ARRAY<ROW<n INT, unit TEXT>>, \
                    prices MAP<TEXT, ROW<net INT, tax INT>>, more ARRAY<ROW<a INT>>";

fn wide_row() -> Value {
    json!({
        "id": 2, "city": "Oslo", "device": {"os": "mac", "version": 14}, "items": [{"n": 1, "unit": "kg"}],
        "prices": {"eur": {"net": 5, "tax": 1}}, "more": [{"a": 7}],
    })
}

#[test]
fn columns_and_nested_fields_that_the_table_lacks_are_added_under_new_ids() {
    let Some(job) = Job::new(WIDE) else { return };
    job.table.create(&format!("{NARROW}, ('city', pa.string())"), json!({}));
    // If the id of the dropped column were used again, its value would come back.
    job.table.python(
        "append(table, [{'id': 1, 'device': {'os': 'bsd'}, 'items': [{'n': 3}], 'prices': {}, 'city': 'dropped'}])
         table.update_schema().delete_column('city').commit()",
    );
    job.send(&json!([wide_row()]));
    job.finish(0);
    let old = json!({
        "id": 1, "city": null, "device": {"os": "bsd", "version": null}, "items": [{"n": 3, "unit": null}],
        "prices": {}, "more": null,
    });
    assert_eq!(job.table.java_rows(), [old, wide_row()]);
    assert_eq!(job.table.python_rows()[1], wide_row());
    assert_eq!(job.table.metadata()["schemas"].as_array().unwrap().len(), 3, "two workers add them once");
}

#[test]
fn without_add_columns_the_job_waits_until_the_table_has_them() {
    let Some(job) = Job::new("id INT, city TEXT, device ROW<os TEXT, version INT>") else { return };
    job.table.create(NARROW, json!({}));
    job.edit_sink(json!({"addColumns": false}));
    job.send(&json!([wide_row()]));
    let mut run = job.start();
    until_held(&mut run, &["`device.version`", "addColumns"]);
    job.table
        .python("table.update_schema().add_column(('device', 'version'), table.schema().find_type('id')).commit()");
    until_held(&mut run, &["`city`", "addColumns"]);
    job.table.python("table.update_schema().add_column('city', table.schema().find_type('device.os')).commit()");
    job.until_appended(&mut run, 0);
    assert_eq!(run.stop()["restarts"], 0);
    let row = json!({"id": 2, "city": "Oslo", "device": {"os": "mac", "version": 14}, "items": null, "prices": null});
    assert_eq!(job.table.java_rows(), [row]);
}
