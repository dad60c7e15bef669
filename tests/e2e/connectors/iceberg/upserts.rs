//! Upserts and deletes, as Iceberg's Java library reads them.

use serde_json::{Value, json};

use super::job::{Job, is_commit};
use crate::support::{http_proxy::Moment, iceberg::sorted};

#[test]
fn the_last_row_of_a_key_wins_in_a_commit_and_across_commits_and_partitions() {
    let Some(job) = Job::new("id INT, shop TEXT, city TEXT") else { return };
    job.edit_sink(json!({"key": ["shop", "id"], "partitionBy": "city"}));
    let row = |id: i32, shop: &str, city: &str| json!({"id": id, "shop": shop, "city": city});
    job.send(&json!([row(1, "a", "Rome"), row(1, "b", "Oslo"), row(2, "a", "Oslo"), row(1, "a", "Oslo")]));
    let mut run = job.start();
    let first = [row(1, "a", "Oslo"), row(1, "b", "Oslo"), row(2, "a", "Oslo")];
    job.until_rows(&first);
    assert_eq!(job.table.python_rows(), first, "the first commit has no delete file");

    job.send(&json!([row(1, "a", "Bern"), row(2, "a", "Bern"), row(2, "a", "Oslo"), row(3, "é", "Bern")]));
    job.until_rows(&[row(1, "a", "Bern"), row(1, "b", "Oslo"), row(2, "a", "Oslo"), row(3, "é", "Bern")]);
    assert_eq!(run.stop()["restarts"], 0);
    job.table.check_files();
    let spec = job.table.python("result = [field.name for field in table.spec().fields]");
    assert_eq!(
        (spec, &job.table.snapshots().pop().unwrap()["summary"]["operation"]),
        (json!(["city"]), &json!("overwrite"))
    );
}

#[test]
fn a_key_of_any_type_replaces_the_row_that_another_writer_has_just_added() {
    let schema = "id INT, yes BOOLEAN, price DECIMAL(5, 1), day DATE, clock TIME, seen TIMESTAMP, data BYTEA, n INT";
    let Some(job) = Job::new(schema) else { return };
    job.table.create(
        "('n', pa.int32()), ('ID', pa.int64()), ('yes', pa.bool_()), ('price', pa.decimal128(20, 2)), ('day', pa.date32()), \
         ('clock', pa.time64('us')), ('seen', pa.timestamp('us')), ('data', pa.binary())",
        json!({}),
    );
    job.edit_sink(json!({"key": ["id", "yes", "price", "day", "clock", "seen", "data"]}));
    let mut row = json!({
        "ID": 1, "yes": true, "price": "-1.50", "day": "1969-12-31", "clock": "01:00:00.000000",
        "seen": "1969-12-31T01:00:00.000000", "data": "AP8=", "n": 2,
    });
    // The table is empty when the sink first tries, so only its second try needs a delete file.
    let hold = job.catalog.hold(Moment::Before, is_commit);
    job.send(&json!([row]));
    let mut run = job.start();
    let commit = hold.wait("a commit");
    job.table.python(
        "seen = datetime.datetime(1969, 12, 31, 1)
         key = {'ID': 1, 'yes': True, 'price': decimal.Decimal('-1.5'), 'data': b'\\0\\xff'}
         append(table, [key | {'day': seen.date(), 'clock': seen.time(), 'seen': seen, 'n': 1}])",
    );
    assert_eq!(commit.release(), 409);
    run.stop();
    row["data"] = "00ff".into();
    assert_eq!(job.table.java_rows(), [row]);
    job.table.check_files();
}

#[test]
fn a_group_by_is_upserted_by_its_groups_of_which_null_is_one() {
    let Some(job) = Job::new("id INT") else { return };
    job.set_sql("SELECT count(*) AS n, nullif(id % 4, 0) AS rest FROM t GROUP BY 2");
    let run = job.start();
    for round in 1..=3 {
        job.send_ids();
        let n = job.ids().len() / 4;
        job.until_rows(&sorted([None, Some(1), Some(2), Some(3)].map(|rest| json!({"rest": rest, "n": n})).into()));
        if round == 2 {
            run.kill_worker(0);
        }
    }
    job.table.check_files();
}

#[test]
fn deletes_remove_rows_also_when_a_commit_has_nothing_else() {
    let Some(job) = Job::new("id INT, city TEXT") else { return };
    job.table.create("pa.field('id', pa.int32(), False), pa.field('city', pa.string(), False)", json!({}));
    job.table.python("table.update_spec().add_identity('city').commit()");
    job.edit_source(json!({"envelope": "Debezium", "primaryKey": "id"}));
    let row = |id: i32, city: &str| json!({"id": id, "city": city});
    let put = |id, city| json!({"op": "u", "after": row(id, city)});
    let delete = |id: i32| json!({"op": "d", "before": {"id": id}});
    let steps: [(Value, &[Value]); 4] = [
        (json!([put(1, "Oslo"), put(2, "Oslo"), put(3, "Bern"), delete(3)]), &[row(1, "Oslo"), row(2, "Oslo")]),
        (json!([delete(1)]), &[row(2, "Oslo")]),
        (json!([delete(2), put(2, "Rome"), put(1, "Bern")]), &[row(1, "Bern"), row(2, "Rome")]),
        (json!([put(1, "Oslo"), delete(1), delete(2)]), &[]),
    ];
    let mut run = job.start();
    for (events, rows) in steps {
        job.send(&events);
        job.until_rows(rows);
    }
    assert_eq!(run.stop()["restarts"], 0);
    job.table.check_files();
}

#[test]
fn uuids_serve_as_keys_and_partitions_and_are_read_as_uuids_at_any_depth() {
    let Some(job) = Job::new("token TEXT, others MAP<TEXT, ARRAY<TEXT>>") else { return };
    job.table.create("('token', pa.uuid()), ('others', pa.map_(pa.uuid(), pa.list_(pa.uuid())))", json!({}));
    job.table.python("table.update_spec().add_identity('token').commit()");
    job.edit_sink(json!({"key": "token"}));
    let [low, high] = ["079c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"];
    let _run = job.start();
    for others in [Value::Null, json!({low: [high]})] {
        let rows = [low, high].map(|token| json!({"token": token, "others": others}));
        job.send(&json!(rows));
        job.until_rows(&rows);
    }
    job.table.check_files();
}

#[test]
fn the_last_row_of_a_key_wins_when_a_commit_has_more_keys_than_fit_in_memory() {
    const KEYS: i32 = 30_000;
    let Some(job) = Job::new("id INT, version INT") else { return };
    job.edit(json!({"parallelism": 1, "pipeline": {"state": {"memory": "16Mi"}}}));
    job.edit_sink(json!({"key": "id"}));
    job.start_interval("1h").stop();
    let rows = |version| (0..KEYS).map(move |id| json!({"id": id, "version": version}));
    job.send(&(0..3).flat_map(rows).collect());
    job.finish(0);
    assert!(job.table.java_rows().into_iter().eq(rows(2)));
    assert_eq!(job.table.snapshots().len(), 2);
}
