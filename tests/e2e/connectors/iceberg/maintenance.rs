//! What other tools do to a table while the job writes to it.

use serde_json::json;

use super::job::{Job, is_commit, until_held};
use crate::support::{http::Reply, http_proxy::Moment};

#[test]
fn a_renamed_column_holds_the_job_and_is_not_added_again() {
    let Some(job) = Job::new("id INT") else { return };
    let mut run = job.start_interval("0s");
    job.table.python("table.update_schema().rename_column('id', 'user_id').commit()");
    job.send_ids();
    until_held(&mut run, &["`id` was renamed to `user_id`"]);
    job.table.python("table.update_schema().rename_column('user_id', 'id').commit()");
    job.until_rows(&job.ids());
}

#[test]
fn a_key_that_the_tables_rows_lack_holds_the_job() {
    let Some(job) = Job::new("id INT, name TEXT") else { return };
    job.table.create("('name', pa.string()),", json!({}));
    job.table.python("append(table, [{'name': 'Ada'}])");
    job.edit_sink(json!({"key": "id"}));
    until_held(&mut job.start(), &["it has rows but no column `id`"]);
}

#[test]
fn a_delete_by_a_range_that_covers_a_files_bounds_keeps_its_nan() {
    let Some(job) = Job::new("x DOUBLE") else { return };
    job.send(&json!([{"x": 1.0}, {"x": "NaN"}]));
    job.finish(0);
    job.table.python("table.delete('x < 10')");
    assert_eq!(job.table.python_rows(), [json!({"x": "NaN"})]);
}

#[test]
fn deletes_lie_in_their_keys_partition_until_the_partitions_are_changed() {
    let Some(job) = Job::new("id INT, version INT") else { return };
    job.edit_sink(json!({"key": "id", "partitionBy": "bucket(4, id)"}));
    let _run = job.start();
    let upsert = |version| {
        let rows = Vec::from_iter((0..20).map(|id| json!({"id": id, "version": version})));
        job.send(&json!(rows));
        job.until_rows(&rows);
    };
    (0..2).for_each(upsert);
    assert_eq!(job.table.metadata()["partition-specs"].as_array().unwrap().len(), 1);
    job.table.python("table.update_spec().remove_field('id_bucket').add_field('id', 'bucket[3]', 'three').commit()");
    upsert(2);
    job.table.check_files();
}

#[test]
fn a_spec_for_deletes_that_is_removed_before_their_commit_is_added_again() {
    let Some(job) = Job::new("id INT, city TEXT") else { return };
    job.edit_sink(json!({"key": "id", "partitionBy": "city"}));
    let rows = |city| [json!({"id": 1, "city": city})];
    job.send(&json!(rows("Oslo")));
    let _run = job.start();
    job.until_rows(&rows("Oslo"));
    let hold = job.catalog.hold(Moment::Before, is_commit);
    job.send(&json!(rows("Bern")));
    let commit = hold.wait("a commit");
    job.table.python(
        "update = {'action': 'remove-partition-specs', 'spec-ids': [1]}
         url = catalog.url('namespaces') + '/%s/tables/%s' % table.name()
         reply = catalog._session.post(url, json={'requirements': [], 'updates': [update]})
         assert len(reply.json()['metadata']['partition-specs']) == 1, reply.text",
    );
    commit.answer(&Reply::new(503, &json!({})));
    job.until_rows(&rows("Bern"));
}

#[test]
fn deletes_for_one_partition_reach_a_row_that_comes_under_a_new_spec_before_their_commit() {
    let Some(job) = Job::new("id INT, version INT") else { return };
    job.edit_sink(json!({"key": "id", "partitionBy": "bucket(4, id)"}));
    let rows = |version| [json!({"id": 1, "version": version})];
    job.send(&json!(rows(0)));
    let _run = job.start();
    job.until_rows(&rows(0));
    let hold = job.catalog.hold(Moment::Before, is_commit);
    job.send(&json!(rows(2)));
    let commit = hold.wait("a commit");
    job.table.python(
        "table.update_spec().remove_field('id_bucket').add_identity('id').commit()
         append(table, [{'id': 1, 'version': 1}])",
    );
    assert_eq!(commit.release(), 409);
    job.until_rows(&rows(2));
    job.table.check_files();
}

#[test]
fn a_renamed_field_of_a_row_holds_the_job() {
    let Some(job) = Job::new("id INT, device ROW<os TEXT>") else { return };
    let mut run = job.start_interval("0s");
    job.table.python("table.update_schema().rename_column('device.os', 'system').commit()");
    job.send_ids();
    until_held(&mut run, &["`device.os` was renamed to `device.system`"]);
}
