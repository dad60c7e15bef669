//! When the sink commits, and when it does not.

use serde_json::{Value, json};

use super::job::{Job, is_commit, until_held};
use crate::support::{
    http::Reply,
    http_proxy::{Moment, forward},
};

#[test]
fn rows_wait_through_a_kill_until_a_stop_commits_those_of_all_workers_in_one_snapshot() {
    let Some(job) = Job::new("id INT") else { return };
    let mut run = job.start_interval("1h");
    for attempt in 1..=2 {
        job.send_ids();
        job.until_read(&mut run);
        run.kill_worker(attempt % 2);
        run.until("the next attempt", |status| status["attempt"] == attempt + 1 && status["phase"] == "Running");
    }
    job.send_ids();
    job.until_read(&mut run);
    assert_eq!(job.table.snapshots().len(), 1);
    run.stop();

    let [_, snapshot] = &job.table.snapshots()[..] else { panic!("{}", job.table.metadata()) };
    let said = |name: &str| snapshot["summary"][name].as_str().unwrap();
    assert_eq!([said("operation"), said("added-data-files"), said("streamjob.job")], ["append", "2", "default/test"]);
    let property = format!("streamjob.{}.lake", said("streamjob.lineage"));
    let marker: Value = serde_json::from_str(job.table.metadata()["properties"][property].as_str().unwrap()).unwrap();
    assert_eq!(marker["checkpoint"].to_string(), said("streamjob.checkpoint"));
    assert_eq!(job.table.python_rows(), job.ids());
    job.table.check_files();
}

#[test]
fn commits_are_an_interval_apart_also_across_kills() {
    const INTERVAL_MS: u64 = 2000;
    let Some(job) = Job::new("id INT") else { return };
    let mut run = job.start_interval(&format!("{INTERVAL_MS}ms"));
    let mut attempt = 1;
    while job.table.snapshots().len() < 3 {
        job.send_ids();
        job.until_read(&mut run);
        run.kill_worker(attempt % 2);
        attempt += 1;
        run.until("the next attempt", |status| status["attempt"] == attempt && status["phase"] == "Running");
        assert!(attempt < 30, "kills keep putting the commit off");
    }
    let times = Vec::from_iter(job.table.snapshots().iter().map(|it| it["timestamp-ms"].as_u64().unwrap()));
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= INTERVAL_MS), "{times:?}");
    job.until_appended(&mut run, 0);
    assert_eq!(job.table.python_rows(), job.ids());
}

#[test]
fn a_worker_whose_input_has_ended_does_not_hasten_the_commits() {
    let Some(job) = Job::new("id INT") else { return };
    job.start_interval("1h").stop();
    job.edit_source(json!({"file": {"rowsPerSecond": 100}}));
    // One of the workers has this file, and the others have nothing to read.
    job.send(&(1..60).map(|id| json!({"id": id})).collect());
    job.edit(json!({"parallelism": 3}));
    job.finish(0);
    assert_eq!((job.table.python_rows(), job.table.snapshots().len()), (job.ids(), 2));
}

#[test]
fn without_checkpointing_rows_are_committed_while_the_job_runs() {
    let Some(job) = Job::new("id INT") else { return };
    job.edit(json!({"checkpointing": null}));
    let mut run = job.start();
    for _ in 0..2 {
        job.send_ids();
        job.until_appended(&mut run, 0);
    }
    assert_eq!(job.table.python_rows(), job.ids());
}

#[test]
fn an_idle_job_leaves_the_table_as_it_is() {
    let Some(job) = Job::new("id INT") else { return };
    job.set_sql("SELECT id FROM t WHERE id >= 0");
    job.send_ids();
    let mut run = job.start();
    job.until_appended(&mut run, 0);
    let before = job.table.metadata();
    for _ in 0..2 {
        job.send(&json!([{"id": -1}]));
        job.until_read(&mut run);
    }
    run.kill_worker(0);
    run.until("the next attempt", |status| status["attempt"] == 2 && status["phase"] == "Running");
    run.stop();
    assert_eq!(job.table.metadata(), before);
}

#[test]
fn a_catalog_that_is_down_holds_the_job_without_a_restart() {
    let Some(job) = Job::new("id INT") else { return };
    let busy =
        || Reply::new(503, &json!({"error": {"message": "back soon", "type": "ServiceUnavailable", "code": 503}}));
    job.catalog.answer(|_, _| None);
    job.send_ids();
    let mut run = job.start();
    until_held(&mut run, &["lake"]);
    job.catalog.answer(forward);
    job.until_appended(&mut run, 0);

    // The catalog fails after it has taken the commit.
    let hold = job.catalog.hold(Moment::After, is_commit);
    job.send_ids();
    let commit = hold.wait("a commit");
    job.catalog.answer(move |_, _| Some(busy()));
    commit.answer(&busy());
    job.send_ids();
    until_held(&mut run, &["back soon"]);
    job.catalog.answer(forward);
    job.until_appended(&mut run, 0);
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(0), job.ids()));
}
