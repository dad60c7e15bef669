//! What `streamjob check` refuses.

use serde_json::{Value, json};

use super::job::Job;
use crate::connectors::harness::assert_has;

const COLUMNS: &str = "id INT, k INT, day DATE, seen TIMESTAMP, real REAL, double DOUBLE, bytes BYTEA, \
                       list ARRAY<INT>, pair ROW<a INT>, tags MAP<TEXT, INT>";

fn job(file: Value) -> Job {
    Job::new(file).schema(COLUMNS).source(json!({"eventTime": {"column": "seen"}}))
}

/// The message names the sink's `field`, and says `cause`.
#[track_caller]
fn assert_refused(job: &Job, field: &str, cause: &str) {
    let output = job.project().command(&["check", "job.yaml"]);
    assert_eq!(output.status.code(), Some(2), "{field}, {cause}: {output:?}");
    let message = String::from_utf8(output.stderr).unwrap();
    assert_has(&message, &format!("sinks[0].{field}"));
    assert_has(&message, cause);
}

#[track_caller]
fn assert_accepted(job: &Job) {
    let output = job.project().command(&["check", "job.yaml"]);
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_column_that_cannot_name_a_folder_is_refused() {
    let by = |columns: &[&str]| job(json!({"partitionBy": columns}));
    for column in ["missing", "real", "double", "bytes", "list", "pair", "tags"] {
        assert_refused(&by(&[column]), "file.partitionBy", column);
    }
    for hidden in ["_k", ".k"] {
        let job = by(&[hidden]).sql(&format!("SELECT id, k AS \"{hidden}\" FROM t"));
        assert_refused(&job, "file.partitionBy", hidden);
    }
    assert_refused(&by(&["k", "k"]), "file.partitionBy", "twice");
    assert_refused(&by(&["k"]).sql("SELECT k FROM t"), "file.partitionBy", "column");
}

#[test]
fn a_result_that_updates_is_partitioned_only_by_its_groups() {
    let by = |column: &str, groups: &str| {
        job(json!({"partitionBy": [column]})).sql(&format!("SELECT k, count(*) AS n FROM t GROUP BY {groups}"))
    };
    assert_refused(&by("n", "k"), "file.partitionBy", "`n`");
    assert_accepted(&by("k", "k"));
    assert_accepted(&by("n", "k, tumble(seen, INTERVAL '1 hour')"));
}

#[test]
fn fields_that_do_not_go_together_are_refused() {
    for size in ["1023Ki", "2049Mi"] {
        assert_refused(&job(json!({"rollSize": size})), "file.rollSize", "from 1Mi to 2Gi");
    }
    assert_refused(&job(json!({"format": "Json", "compression": "Zstd"})), "file.compression", "format: Parquet");
    for file in [json!({"rollAfter": "1m"}), json!({"rollSize": "2Gi"})] {
        assert_accepted(&job(file.clone()));
        assert_refused(&job(file).sink(json!({"delivery": "AtLeastOnce"})), "delivery", "rollAfter or rollSize");
    }
}

#[test]
fn a_success_file_whose_time_cannot_be_told_is_refused() {
    let marking = |columns: Value, success: Value| job(json!({"partitionBy": columns, "successFile": success}));
    let days = marking(json!(["day", "k"]), json!({}));
    assert_accepted(&days);
    assert_refused(&days.source(json!({"eventTime": null})), "file.successFile", "eventTime");
    for (columns, success, cause) in [
        (Value::Null, json!({}), "partitionBy"),
        (json!(["k"]), json!({}), "start"),
        (json!(["day", "seen"]), json!({}), "start"),
        (json!(["seen"]), json!({}), "length"),
        (json!(["day", "k"]), json!({"start": "$day $k:00:00"}), "length"),
        (json!(["day"]), json!({"start": "$day $hour:00:00", "length": "1h"}), "hour"),
        (json!(["day"]), json!({"start": "$day noon", "length": "1d"}), "not a date or a timestamp"),
        (json!(["day"]), json!({"timeZone": "Europe/Berln"}), "no time zone"),
    ] {
        assert_refused(&marking(columns, success), "file.successFile", cause);
    }
}

#[test]
fn rows_may_not_wait_where_only_a_consumer_group_remembers_what_was_read() {
    let source =
        json!({"file": null, "kafka": {"brokers": "localhost:1", "topic": "t", "startFrom": "Group", "groupId": "g"}});
    let job = Job::waiting().source(source);
    assert_accepted(&job);
    let output = job.with(json!({"checkpointing": null})).project().command(&["check", "job.yaml"]);
    assert_has(String::from_utf8(output.stderr).unwrap(), "sinks[0]: needs spec.checkpointing");
}
