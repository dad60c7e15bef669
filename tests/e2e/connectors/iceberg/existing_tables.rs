//! Tables that PyIceberg has created, and that differ from the result.

use serde_json::json;

use super::job::{Job, crash, is_commit, until_held};
use crate::{
    pipeline::{assert_failure, column},
    support::{http_proxy::Moment, run::condition},
};

#[test]
fn columns_are_written_under_the_tables_ids_names_and_wider_types() {
    let schema = "id INT, small BIGINT, whole INT, r REAL, price DECIMAL(5, 1), seen TIMESTAMP, token TEXT, code BYTEA, \
                  device ROW<os TEXT, version INT>, counts ARRAY<INT>, extra MAP<TEXT, REAL>";
    let Some(job) = Job::new(schema) else { return };
    job.table.create(
        "('gone', pa.struct([('a', pa.int32())])), ('Extra', pa.map_(pa.string(), pa.float64())), \
         ('COUNTS', pa.list_(pa.int64())), ('other', pa.string()), ('code', pa.binary(3)), ('token', pa.uuid()), \
         ('Device', pa.struct([('Version', pa.int64()), ('unused', pa.date32()), ('OS', pa.string())])), \
         ('seen', pa.timestamp('us')), ('price', pa.decimal128(20, 3)), ('r', pa.float64()), \
         ('whole', pa.decimal128(12, 2)), ('old', pa.int32())",
        json!({"write.parquet.compression-codec": "gzip"}),
    );
    job.table.python(
        "table.update_schema().delete_column('gone').rename_column('old', 'small').commit()
         table.update_schema().union_by_name(pa.schema([('ID', pa.int64())])).commit()
         table.update_schema().move_first('ID').commit()
         places = {f'write.{kind}.path': f'{table.location()}/own-{kind}' for kind in ['data', 'metadata']}
         table.transaction().set_properties(places).commit_transaction()",
    );
    let token = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    job.send(&json!([{
        "id": 1, "small": -7, "whole": -12, "r": 0.5, "price": "-1234.5", "seen": "2026-03-01T01:00:00+02:00",
        "token": token, "code": "AP8Q", "device": {"os": "mac", "version": 14}, "counts": [1, null], "extra": {"x": 1.5},
    }]));
    job.finish(0);
    let rows = [json!({
        "ID": 1, "small": -7, "whole": "-12.00", "r": 0.5, "price": "-1234.500", "seen": "2026-02-28T23:00:00.000000",
        "token": token, "code": "00ff10", "Device": {"OS": "mac", "Version": 14, "unused": null}, "COUNTS": [1, null],
        "Extra": {"x": 1.5}, "other": null,
    })];
    assert_eq!(job.table.python_rows(), rows);
    assert_eq!(job.table.java_rows(), rows);
    job.table.python(
        "files.check_pruning(table)
         [path], snapshot = files.check(table), table.current_snapshot()
         assert '/own-data/' in path and '/own-metadata/' in snapshot.manifest_list
         assert '/own-metadata/' in snapshot.manifests(table.io)[0].manifest_path
         assert files.pq.read_metadata(table.io.new_input(path).open()).row_group(0).column(0).compression == 'GZIP'",
    );
}

#[test]
fn a_value_that_does_not_fit_or_a_null_in_a_required_field_is_a_bad_record() {
    let schema =
        "id BIGINT, name TEXT, price DECIMAL(9, 1), token TEXT, code BYTEA, device ROW<os TEXT>, tags ARRAY<INT>";
    let Some(job) = Job::new(schema) else { return };
    job.table.create(
        "('id', pa.int32()), pa.field('name', pa.string(), False), ('price', pa.decimal128(4, 2)), ('token', pa.uuid()), \
         ('code', pa.binary(3)), ('device', pa.struct([pa.field('os', pa.string(), False)])), \
         ('tags', pa.list_(pa.field('element', pa.int32(), False)))",
        json!({}),
    );
    job.send(&json!([
        {"id": 1, "name": "a"},
        {"id": 2},
        {"id": 3_000_000_000_u64, "name": "a"},
        {"id": 4, "name": "a", "price": 100},
        {"id": 5, "name": "a", "token": "no uuid"},
        {"id": 6, "name": "a", "code": "AP8="},
        {"id": 7, "name": "a", "device": {}},
        {"id": 8, "name": "a", "tags": [1, null]},
        {"id": 9, "name": "a", "price": 99.9, "device": {"os": "mac"}, "tags": [1]},
    ]));
    assert_failure(&job.finish(1), "BadRecord", &["line 2", "name"]);
    assert!(job.table.snapshots().is_empty());

    job.edit(json!({"pipeline": {"onError": {"skipLimit": 7, "deadLetter": {"file": {"path": "dead"}}}}}));
    job.finish(0);
    assert_eq!(column(&job.table.python_rows(), "id"), json!([1, 9]));
    assert_eq!(job.table.java_rows(), job.table.python_rows());
    let mut letters = job.project.published("dead");
    letters.sort_by_key(|letter| letter["position"].to_string());
    assert_eq!(letters.len(), 7);
    for (letter, name) in letters.iter().zip(["`name", "`id", "`price", "`token", "`code", "`device", "`tags"]) {
        assert!(letter["error"].as_str().unwrap().contains(name), "{name}: {letter}");
    }
}

#[test]
fn a_table_that_cannot_take_the_result_holds_the_job_until_it_is_replaced() {
    let Some(job) = Job::new("id INT") else { return };
    job.send_ids();
    job.table.create("('id', pa.date32())", json!({}));
    let mut run = job.start();
    until_held(&mut run, &["`id`", "date"]);
    // The job must not find the table missing, or it would create it.
    let replace = |fields, properties| {
        let _held = job.catalog.hold(Moment::Before, |_| true).wait("the next try");
        job.table.python("catalog.drop_table(name)");
        job.table.create(fields, properties);
    };
    replace("('id', pa.int32()), pa.field('owner', pa.string(), False)", json!({}));
    until_held(&mut run, &["`owner`", "required"]);
    replace("('id', pa.int32())", json!({"format-version": "1"}));
    until_held(&mut run, &["format version 1"]);
    job.table.python("table.transaction().upgrade_table_version(2).commit_transaction()");
    job.until_appended(&mut run, 0);
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(0), job.ids()));
}

#[test]
fn files_for_a_dropped_table_hold_the_job_until_they_are_given_up() {
    let Some(job) = Job::new("id INT") else { return };
    let hold = job.catalog.hold(Moment::Before, is_commit);
    job.send(&json!([{"id": 1}]));
    let mut run = job.start();
    let commit = hold.wait("a commit");
    job.table.python("catalog.drop_table(name)");
    job.table.create("('other', pa.string()), ('id', pa.int32())", json!({}));
    assert_eq!(commit.release(), 409);
    until_held(&mut run, &["not the table"]);
    crash(run, 2);

    job.edit(json!({"restore": {"token": "once", "from": "Checkpoint", "allowDataLoss": true}}));
    job.send(&json!([{"id": 2}]));
    let given_up = condition(&job.finish(0), "DataGivenUp");
    assert!(given_up["message"].as_str().is_some_and(|it| it.contains(&job.table.name)), "{given_up}");
    assert_eq!(job.table.python_rows(), [json!({"id": 2, "other": null})]);
}
