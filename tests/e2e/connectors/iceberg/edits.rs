//! Edits of a job that has crashed while rows waited, or while files waited for their commit.

use serde_json::json;

use super::job::{Job, crash, is_commit};
use crate::support::{http_proxy::Moment, iceberg::Table};

/// After [`Job::start_interval`], runs until all input is in a checkpoint, and crashes with none of it in the table.
fn crash_with_rows_waiting(job: &Job, workers: u32) {
    job.edit(json!({"parallelism": workers}));
    let mut run = job.start();
    job.until_read(&mut run);
    crash(run, workers);
}

fn crash_before_the_commit(job: &Job) {
    job.edit_sink(json!({"commitInterval": "0s"}));
    let hold = job.catalog.hold(Moment::Before, is_commit);
    let run = job.start();
    let _lost = hold.wait("a commit");
    crash(run, 2);
}

#[test]
fn appended_rows_go_on_waiting_through_crashes_and_rescales() {
    let Some(job) = Job::new("id INT") else { return };
    job.start_interval("1h").stop();
    for workers in [2, 3, 1] {
        job.send_ids();
        crash_with_rows_waiting(&job, workers);
    }
    job.edit(json!({"parallelism": 2}));
    job.finish(0);
    assert_eq!((job.table.python_rows(), job.table.snapshots().len()), (job.ids(), 2));
}

#[test]
fn the_last_row_of_a_key_wins_through_crashes_and_rescales() {
    let Some(job) = Job::new("id INT, version INT") else { return };
    job.edit_sink(json!({"key": "id"}));
    job.start_interval("1h").stop();
    // Each version is for fewer keys, so that some rows of every version remain.
    let row = |id, version| json!({"id": id, "version": version});
    for (version, workers) in [(0, 2), (1, 3), (2, 1), (3, 2)] {
        job.send(&(version * 10..50).map(|id| row(id, version)).collect());
        crash_with_rows_waiting(&job, workers);
    }
    job.send(&(40..50).map(|id| row(id, 4)).collect());
    job.finish(0);
    assert_eq!(job.table.java_rows(), Vec::from_iter((0..50).map(|id| row(id, id / 10))));
    job.table.check_files();
}

/// After a crash with rows waiting and after one with files waiting, `edit` must lose and repeat none of them.
fn assert_rows_arrive_after(edit: impl Fn(&Job)) {
    for crash in [|job: &Job| crash_with_rows_waiting(job, 2), crash_before_the_commit] {
        let Some(job) = Job::new("id INT") else { return };
        // A folder needs no keys, and a Secret would have to stay in the spec.
        job.edit_sink(json!({"secretName": null}));
        job.start_interval("1h").stop();
        job.send_ids();
        crash(&job);
        edit(&job);
        // The first try at it dies just after the catalog has taken a commit.
        let hold = job.catalog.hold(Moment::After, is_commit);
        let mut run = job.start();
        let reply = hold.wait("a commit");
        run.kill_worker(0);
        drop(reply);
        run.until("the next attempt", |status| status["phase"] == "Running" && status["restarts"] == 1);
        job.until_read(&mut run);
        run.stop();
        assert_eq!(job.table.python_rows(), job.ids());
    }
}

#[test]
fn what_waited_for_a_sink_arrives_once_after_it_is_renamed() {
    assert_rows_arrive_after(|job| job.edit(json!({"pipeline": {"sinks": [{"name": "renamed"}]}})));
}

#[test]
fn what_waited_for_a_sink_arrives_once_after_it_is_removed() {
    assert_rows_arrive_after(|job| {
        job.edit(json!({"pipeline": {"sinks": [{"name": "files", "iceberg": null, "file": {"path": "out"}}]}}));
    });
}

#[test]
fn what_waited_for_a_table_goes_to_it_after_the_sink_is_pointed_at_another() {
    let Some((job, other)) = Job::new("id INT").zip(Table::new()) else { return };
    job.start_interval("1h").stop();
    job.send_ids();
    crash_with_rows_waiting(&job, 2);
    let waited = job.ids();
    job.edit_sink(json!({"table": other.name}));
    job.set_sql("SELECT id, 'new' AS note FROM t");
    job.send(&json!([{"id": -1}]));
    job.finish(0);
    assert_eq!((job.table.python_rows(), other.python_rows()), (waited, vec![json!({"id": -1, "note": "new"})]));
}

#[test]
fn listing_the_key_in_another_order_leaves_one_row_of_each() {
    let Some(job) = Job::new("id INT, shop INT, version INT") else { return };
    job.edit_sink(json!({"key": ["id", "shop"]}));
    job.start_interval("1h").stop();
    let rows = |version| (1..30).map(move |id| json!({"id": id, "shop": id % 3, "version": version}));
    job.send(&rows(0).collect());
    crash_with_rows_waiting(&job, 2);
    job.edit_sink(json!({"key": ["shop", "id"]}));
    job.send(&rows(1).collect());
    job.finish(0);
    assert!(job.table.java_rows().into_iter().skip(1).eq(rows(1)));
}

#[test]
fn restoring_a_checkpoint_whose_waiting_rows_were_committed_since_does_not_repeat_them() {
    let Some(job) = Job::new("id INT") else { return };
    job.edit(json!({"checkpointing": {"retain": 100}}));
    let mut run = job.start_interval("1h");
    job.send_ids();
    let waiting = job.until_read(&mut run)["lastCheckpoint"]["id"].clone();
    run.stop();
    job.edit(json!({"restore": {"token": "back", "from": "Checkpoint", "checkpoint": waiting}}));
    job.finish(0);
    assert_eq!(job.table.python_rows(), job.ids());
}
