//! The merging of manifests, and the size of data files.

use serde_json::json;

use super::job::Job;

const FIELDS: &str = "('id', pa.int32()), ('version', pa.int32())";
const COMMITS: i32 = 7;

/// Commits one new key and one changed key at a time, and returns the number of manifests that remain.
fn upsert_in_many_commits(job: &Job) -> u64 {
    let row = |id, version| json!({"id": id, "version": version});
    job.table.python(
        "table.update_spec().add_field('id', 'identity').commit()
         append(table, [{'id': -1, 'version': -1}, {'id': 100, 'version': 0}])",
    );
    job.edit_sink(json!({"key": "id"}));
    let mut run = job.start();
    for last in 0..COMMITS {
        job.send(&json!([row(last - 1, last), row(last, last)]));
        job.until_rows(&Vec::from_iter((-1..=last).map(|id| row(id, last.min(id + 1))).chain([row(100, 0)])));
    }
    assert_eq!(run.stop()["restarts"], 0);
    job.table.check_files();
    job.table.python("result = len(table.current_snapshot().manifests(table.io))").as_u64().unwrap()
}

#[test]
fn merged_manifests_keep_each_delete_between_the_rows_before_and_after_it() {
    let Some(job) = Job::new("id INT, version INT") else { return };
    job.table.create(FIELDS, json!({"commit.manifest.min-count-to-merge": "3"}));
    let manifests = upsert_in_many_commits(&job);
    assert!(manifests <= 7, "{manifests}");
}

#[test]
fn manifests_stay_apart_where_the_table_forbids_merging() {
    let Some(job) = Job::new("id INT, version INT") else { return };
    let properties = json!({"commit.manifest.min-count-to-merge": "3", "commit.manifest-merge.enabled": "false"});
    job.table.create(FIELDS, properties);
    assert!(upsert_in_many_commits(&job) > 2 * COMMITS as u64);
}

#[test]
fn rows_beyond_the_tables_target_size_go_to_further_files() {
    const ROWS: usize = 40_000;
    let Some(job) = Job::new("id INT") else { return };
    job.table.create("('id', pa.int32())", json!({"write.target-file-size-bytes": (1 << 20).to_string()}));
    job.set_sql(
        "SELECT id, md5(CAST(id AS TEXT)) || md5(CAST(-id AS TEXT)) || md5(id || 'x') || md5(id || 'y') AS hash FROM t",
    );
    job.start_interval("1h").stop();
    job.send(&(1..ROWS).map(|id| json!({"id": id})).collect());
    job.finish(0);
    job.table.python(&format!(
        "sizes = [task.file.file_size_in_bytes for task in table.scan().plan_files()]
         assert 2 < len(sizes) < 10 and max(sizes) < 2 << 20, sizes
         assert sorted(table.scan().to_arrow()['id'].to_pylist()) == list(range({ROWS}))"
    ));
    assert_eq!(job.table.snapshots().len(), 2);
}
