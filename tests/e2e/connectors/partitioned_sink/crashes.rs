//! Each row is in one file, through kills, rescales and outages.

use serde_json::json;

use super::{
    job::{Job, KEYS, crash, feed, start_with_bucket, until_read, until_running},
    output::{DuckDb, INPUT, download, files, published, until_in_bucket, workers_of},
};
use crate::{
    connectors::freezing_proxy::{FreezingProxy, Moment},
    support::{
        minio::Minio,
        proxy::Proxy,
        run::{Project, Run, condition},
        wait,
    },
};

const COMMIT: &[&str] = &["PUT ", "/log/0"];

/// A name, and the requests at the last of which a worker is killed.
type Step<'a> = (&'a str, &'a [&'a [&'static str]], Moment);

/// Each step gets new rows. `settle` waits until the job has done all that it will with this many.
fn assert_exact_after_a_kill_at_each(job: &Job, steps: &[Step], settle: fn(&mut Run, &Minio, &Project, u64)) {
    let Some((duckdb, minio)) = DuckDb::find().zip(Minio::start()) else { return };
    let proxy = FreezingProxy::start("127.0.0.1", minio.address());
    let project = job.in_bucket(&minio, &format!("http://{}", proxy.address)).project();
    feed(&project, 0..60);
    let mut run = start_with_bucket(&project, &minio, &["--use-storage"]);
    settle(&mut run, &minio, &project, 60);
    for (&(step, requests, moment), attempt) in steps.iter().zip(1..) {
        let sent = u64::from(attempt) * 60;
        proxy.set(requests, moment);
        feed(&project, sent..sent + 60);
        proxy.until_frozen(step);
        run.kill_worker(attempt % 2);
        until_running(&mut run, attempt + 1);
        settle(&mut run, &minio, &project, sent + 60);
    }
    run.stop();
    download(&minio, "out", &project);
    duckdb.assert_exact(&project);
}

#[test]
fn a_kill_at_any_step_of_saving_waiting_rows_neither_loses_nor_repeats_one() {
    const ROWS: &[&str] = &["PUT ", "/state/", "-rows_"];
    let steps: [Step; 4] = [
        ("the eve of a state file", &[ROWS], Moment::Before),
        ("a state file", &[ROWS], Moment::After),
        ("the commit's eve", &[ROWS, COMMIT], Moment::Before),
        ("the commit", &[ROWS, COMMIT], Moment::After),
    ];
    assert_exact_after_a_kill_at_each(&Job::waiting(), &steps, |run, _, _, rows| drop(until_read(run, rows)));
}

#[test]
fn a_kill_at_any_step_of_a_roll_neither_loses_nor_repeats_a_row() {
    const STAGE: &[&str] = &["PUT ", ".staged HTTP"];
    const COPY: &[&str] = &["PUT ", "x-amz-copy-source"];
    const DELETE: &[&str] = &[".staged</Key>"];
    let steps: [Step; 7] = [
        ("some staged files", &[STAGE, STAGE], Moment::After),
        ("the commit's eve", &[STAGE, COMMIT], Moment::Before),
        ("the commit", &[STAGE, COMMIT], Moment::After),
        ("the first copy", &[COPY], Moment::Before),
        ("a later copy", &[COPY, COPY], Moment::After),
        ("the eve of a delete", &[COPY, DELETE], Moment::Before),
        ("a delete", &[COPY, DELETE], Moment::After),
    ];
    assert_exact_after_a_kill_at_each(&Job::new(json!({"rollAfter": "300ms"})), &steps, |_, minio, project, rows| {
        until_in_bucket(minio, project, rows);
        let is_staged = |key: &String| key.ends_with(".staged");
        wait::until("the staged files to go", wait::PATIENCE, || {
            (!minio.list("out").iter().any(is_staged)).then_some(())
        });
    });
}

#[test]
fn rows_go_on_waiting_through_crashes_with_more_workers_and_with_fewer() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::waiting().project();
    for (workers, sent) in [(2, 0), (3, 60), (1, 120)] {
        project.set_spec(&Job::waiting().workers(workers).spec());
        feed(&project, sent..sent + 60);
        let mut run = project.start(&[]);
        until_read(&mut run, sent + 60);
        crash(run, workers);
        assert_eq!(files(&project.path("out")), [""; 0]);
    }
    project.set_spec(&Job::waiting().finite().spec());
    project.run(&[], 0);
    duckdb.assert_exact(&project);
    assert!(published(&project).len() as u64 <= 2 * KEYS);
}

#[test]
fn after_crashes_and_rescales_the_last_row_of_a_key_by_file_name_is_its_total() {
    let Some(duckdb) = DuckDb::find() else { return };
    let totals = "SELECT k, id % 20 AS account, count(*) AS n FROM";
    let job = Job::waiting().sql(&format!("{totals} t GROUP BY 1, 2"));
    let project = job.project();
    // Each stage updates every key.
    for (workers, sent) in [(2, 0), (2, 60), (3, 120), (1, 180)] {
        project.set_spec(&job.workers(workers).spec());
        feed(&project, sent..sent + 60);
        let mut run = project.start(&[]);
        until_read(&mut run, sent + 60);
        crash(run, workers);
    }
    feed(&project, 240..300);
    project.set_spec(&job.finite().spec());
    project.run(&[], 0);

    assert_eq!(workers_of(&published(&project)).len(), 3);
    // Each key must count from 1 to its total, so a row that is out of order shows too.
    let place = "row_number() OVER (PARTITION BY k, account ORDER BY filename, file_row_number)";
    duckdb.assert_same(
        &project,
        &format!("SELECT k, account, n, {place} FROM read_parquet('out/*/*.parquet')"),
        &format!("SELECT k, account, i, i FROM ({totals} {INPUT} GROUP BY 1, 2), generate_series(1, n) counts(i)"),
    );
}

#[test]
fn a_bucket_that_is_down_when_files_roll_is_waited_for() {
    let Some((duckdb, minio)) = DuckDb::find().zip(Minio::start()) else { return };
    let proxy = Proxy::start("127.0.0.1:0", minio.address());
    let project = Job::new(json!({"rollAfter": "300ms"})).in_bucket(&minio, &proxy.endpoint()).project();
    feed(&project, 0..60);
    let mut run = start_with_bucket(&project, &minio, &[]);
    until_in_bucket(&minio, &project, 60);
    proxy.refuse();
    feed(&project, 60..120);
    run.until("the outage", |status| condition(status, "Ready")["reason"] == "SinkUnavailable");
    feed(&project, 120..180);
    proxy.drop_reply_after("x-amz-copy-source");
    proxy.forward();
    until_in_bucket(&minio, &project, 180);
    assert_eq!((&run.stop()["attempt"], proxy.dropped_replies()), (&json!(1), 1));
    download(&minio, "out", &project);
    duckdb.assert_exact(&project);
}
