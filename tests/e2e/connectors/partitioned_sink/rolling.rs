//! When files roll, and when they do not.

use std::{fs, time::Instant};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{
    job::{Job, KEYS, feed, feed_rows, until_read, until_running},
    output::{DuckDb, files, folders_of, published, until_published, workers_of},
};

#[test]
fn rows_of_many_checkpoints_wait_until_a_stop_rolls_one_file_for_each_worker_and_folder() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::waiting().project();
    feed(&project, 0..60);
    let mut run = project.start(&[]);
    for sent in [60, 120, 180] {
        until_read(&mut run, sent);
        feed(&project, sent..sent + 60);
    }
    until_read(&mut run, 240);
    assert_eq!(files(&project.path("out")), [""; 0]);
    run.signal(Signal::SIGTERM);
    run.finish(0);
    duckdb.assert_exact(&project);
    assert_eq!(published(&project).len() as u64, 2 * KEYS);

    // The last checkpoint holds no row that has rolled.
    feed(&project, 240..300);
    project.set_spec(&Job::waiting().finite().spec());
    project.run(&[], 0);
    duckdb.assert_exact(&project);
    assert_eq!(published(&project).len() as u64, 4 * KEYS);
}

#[test]
fn a_job_that_has_fallen_silent_rolls_once_roll_after_has_passed_and_no_sooner() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::new(json!({"rollAfter": "2s"})).workers(1).project();
    fs::create_dir(project.path("in")).unwrap();
    let mut run = project.start(&[]);
    until_running(&mut run, 1);
    // The second round shows that the wait starts anew.
    for sent in [0, 60] {
        let since = Instant::now();
        feed(&project, sent..sent + 60);
        until_published(&project, sent + 1);
        assert!(since.elapsed().as_secs() >= 2);
        until_published(&project, sent + 60);
    }
    run.stop();
    duckdb.assert_exact(&project);
}

#[test]
fn without_roll_after_each_checkpoint_publishes_its_rows() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::new(json!({})).project();
    feed(&project, 0..60);
    let mut run = project.start(&[]);
    until_published(&project, 60);
    feed(&project, 60..120);
    until_published(&project, 120);
    run.stop();
    duckdb.assert_exact(&project);
}

#[test]
fn a_folder_that_comes_to_roll_size_rolls_alone_in_files_of_about_that_size() {
    const ROWS: u64 = 6000;
    let Some(duckdb) = DuckDb::find() else { return };
    let project = Job::new(json!({"rollSize": "1Mi", "compression": "Uncompressed"}))
        .sql("SELECT id, k, repeat(md5(CAST(id AS TEXT)), 32) AS pad FROM t")
        .workers(1)
        .project();
    // Some 6 MB for one folder, and a few rows for the other.
    feed_rows(&project, "a", (0..ROWS).map(|id| json!({"id": id, "k": u8::from(id % 1000 == 0)})));
    let mut run = project.start(&[]);
    until_read(&mut run, ROWS);
    until_published(&project, ROWS * 2 / 3);
    let rolled = published(&project);
    assert_eq!(folders_of(&rolled), ["k=0"].into());
    let sizes = Vec::from_iter(rolled.iter().map(|path| fs::metadata(project.path("out").join(path)).unwrap().len()));
    assert!(sizes.iter().all(|size| (1 << 19..2 << 20).contains(size)), "{sizes:?}");
    run.stop();
    duckdb.assert_exact(&project);
}

#[test]
fn rows_that_compress_worse_than_the_first_still_give_files_near_roll_size() {
    const ROWS: u64 = 24_000;
    let Some(duckdb) = DuckDb::find() else { return };
    let noise = (1..=8).map(|salt| format!("md5(id || '-{salt}')")).collect::<Vec<_>>().join(" || ");
    let pad = format!("CASE WHEN id < 8000 THEN repeat('x', 256) ELSE {noise} END");
    let job = Job::new(json!({"rollSize": "1Mi"})).sql(&format!("SELECT id, k, {pad} AS pad FROM t"));
    let project = job.workers(1).finite().project();
    for part in 0..3 {
        feed_rows(
            &project,
            &part.to_string(),
            (part * ROWS / 3..(part + 1) * ROWS / 3).map(|id| json!({"id": id, "k": 0})),
        );
    }
    project.run(&[], 0);
    let size = |path: &String| fs::metadata(project.path("out").join(path)).unwrap().len();
    let sizes = Vec::from_iter(published(&project).iter().map(size));
    assert!(sizes.len() > 1 && sizes.iter().all(|size| *size < 2 << 20), "{sizes:?}");
    duckdb.assert_exact(&project);
}

#[test]
fn without_checkpointing_files_roll_after_their_time_and_at_the_end() {
    let Some(duckdb) = DuckDb::find() else { return };
    let unsaved = |job: Job| job.with(json!({"checkpointing": null})).project();
    let project = unsaved(Job::new(json!({"rollAfter": "500ms"})));
    feed(&project, 0..60);
    let mut run = project.start(&[]);
    until_published(&project, 60);
    run.stop();
    duckdb.assert_exact(&project);

    let project = unsaved(Job::waiting().finite());
    feed(&project, 0..60);
    project.run(&[], 0);
    duckdb.assert_exact(&project);
    assert_eq!(published(&project).len() as u64, 2 * KEYS);
}

#[test]
fn at_least_once_publishes_before_any_checkpoint_and_a_kill_repeats_rows_but_loses_none() {
    let Some(duckdb) = DuckDb::find() else { return };
    let job = Job::new(json!({})).sink(json!({"delivery": "AtLeastOnce"}));
    let project = job.with(json!({"checkpointing": {"interval": "1h"}})).project();
    feed(&project, 0..60);
    let mut run = project.start(&[]);
    until_published(&project, 60);
    duckdb.assert_exact(&project);
    assert_eq!(workers_of(&published(&project)), ["00", "01"].into());
    run.kill_worker(1);
    until_running(&mut run, 2);
    until_published(&project, 120);
    run.stop();
    let twice = "SELECT id, k FROM read_json('in/*'), range(2)";
    duckdb.assert_same(&project, "SELECT id, k FROM 'out/*/*.parquet'", twice);
}
