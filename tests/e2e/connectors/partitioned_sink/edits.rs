//! A sink that is edited while the job is down after a crash, with rows waiting.

use std::fs;

use serde_json::json;

use super::{
    job::{Job, crash, feed, start_with_bucket, until_read},
    output::{DuckDb, INPUT, OUTPUT, download, ending_in, published, row_count, until_published},
};
use crate::{
    checkpoint::restore::savepoint,
    connectors::freezing_proxy::{FreezingProxy, Moment},
    support::{minio::Minio, run::Project},
};

/// The ids below 60 wait in its checkpoint, and those up to 120 are yet to be read.
fn crashed() -> Project {
    let project = Job::waiting().project();
    feed(&project, 0..60);
    let mut run = project.start(&[]);
    until_read(&mut run, 60);
    crash(run, 2);
    feed(&project, 60..120);
    project
}

/// Finishes the job as `edited`. `old` and `new` select `id` and `k` of what the sink wrote before and after the edit.
#[track_caller]
fn assert_waiting_rows_stay_as_they_were(edited: &Job, old: &str, new: &str) {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = crashed();
    project.set_spec(&edited.finite().spec());
    project.write("printed.jsonl", project.run(&[], 0).stdout());
    let found = format!("SELECT *, true FROM ({old}) UNION ALL SELECT *, false FROM ({new})");
    duckdb.assert_same(&project, &found, &format!("SELECT id, k, id < 60 FROM {INPUT}"));
    assert_eq!(ending_in(&project, "out", ".staged"), [""; 0]);
}

/// Runs `edited` until it has written the waiting rows, kills it before its first checkpoint, and undoes the edit.
#[track_caller]
fn assert_undoing_repeats_nothing(edited: &Job) {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = crashed();
    project.set_spec(&edited.with(json!({"checkpointing": {"interval": "1h"}})).spec());
    let mut run = project.start(&[]);
    run.until("the edit to run", |status| status["phase"] == "Running");
    until_published(&project, 60);
    crash(run, 2);
    project.set_spec(&Job::waiting().workers(3).finite().spec());
    project.run(&[], 0);
    duckdb.assert_exact(&project);
}

const OLD: &str = "SELECT id, k FROM 'out/k=*/*-lake-*.parquet'";

fn removed() -> Job {
    Job::waiting().sink(json!({"name": "printed", "file": null, "stdout": {}}))
}

fn renamed() -> Job {
    Job::waiting().sink(json!({"name": "pond"}))
}

fn repointed() -> Job {
    Job::waiting().sink(json!({"file": {"path": "elsewhere"}}))
}

fn with_another_column() -> Job {
    Job::waiting().sql("SELECT 'new' AS era, k, id FROM t")
}

#[test]
fn a_removed_sink_still_gets_its_waiting_rows() {
    assert_waiting_rows_stay_as_they_were(&removed().workers(1), OLD, "SELECT id, k FROM 'printed.jsonl'");
}

#[test]
fn a_renamed_sink_writes_its_waiting_rows_under_its_old_name() {
    assert_waiting_rows_stay_as_they_were(&renamed(), OLD, "SELECT id, k FROM 'out/*/*-pond-*.parquet'");
}

#[test]
fn a_repointed_sink_writes_its_waiting_rows_to_its_old_path() {
    assert_waiting_rows_stay_as_they_were(&repointed().workers(3), OLD, "SELECT id, k FROM 'elsewhere/*/*.parquet'");
}

#[test]
fn a_sink_with_another_format_and_other_folders_writes_its_waiting_rows_as_before() {
    let edited = Job::waiting().sink(json!({"file": {"format": "Json", "partitionBy": ["id"]}}));
    assert_waiting_rows_stay_as_they_were(&edited, OLD, "SELECT id, k FROM 'out/id=*/*.jsonl'");
}

#[test]
fn a_sink_that_no_longer_rolls_writes_its_waiting_rows_as_before() {
    let edited = Job::new(json!({"partitionBy": null}));
    assert_waiting_rows_stay_as_they_were(&edited, OLD, "SELECT id, k FROM 'out/*.parquet'");
}

#[test]
fn a_sink_with_another_column_writes_its_waiting_rows_without_it() {
    let [old, new] = ["IS NULL", "= 'new'"].map(|era| format!("SELECT id, k FROM {OUTPUT} WHERE era {era}"));
    assert_waiting_rows_stay_as_they_were(&with_another_column(), &old, &new);
}

#[test]
fn a_removal_that_is_killed_and_undone_repeats_no_row() {
    assert_undoing_repeats_nothing(&removed());
}

#[test]
fn a_renaming_that_is_killed_and_undone_repeats_no_row() {
    assert_undoing_repeats_nothing(&renamed());
}

#[test]
fn a_repointing_that_is_killed_and_undone_repeats_no_row() {
    assert_undoing_repeats_nothing(&repointed());
}

#[test]
fn a_new_column_that_is_killed_and_undone_repeats_no_row() {
    assert_undoing_repeats_nothing(&with_another_column());
}

#[test]
fn waiting_rows_that_a_consumer_has_taken_away_are_not_written_again() {
    let project = crashed();
    project.set_spec(&renamed().with(json!({"checkpointing": {"interval": "1h"}})).spec());
    let mut run = project.start(&[]);
    run.until("the edit to run", |status| status["phase"] == "Running");
    crash(run, 2);
    let taken = published(&project);
    assert!(!taken.is_empty());
    taken.iter().for_each(|path| fs::remove_file(project.path("out").join(path)).unwrap());
    project.set_spec(&renamed().finite().spec());
    project.run(&[], 0);
    assert!(published(&project).iter().all(|path| path.contains("-pond-")));
}

#[test]
fn a_job_from_a_savepoint_that_writes_elsewhere_leaves_the_waiting_rows_to_the_first_job() {
    let Some(duckdb) = DuckDb::find() else { return };
    let (first, copy) = (crashed(), Project::new(""));
    let storage = json!({"url": format!("file://{}", first.path(".streamjob/checkpoints").display())});
    let url = savepoint(&storage, None, "copy")["ending"]["Saved"]["url"].as_str().unwrap().to_owned();
    let restore = json!({"restore": {"token": "copy", "from": "Savepoint", "savepoint": "copy"}});
    copy.set_spec(&Job::waiting().source(json!({"file": {"path": first.path("in")}})).with(restore).finite().spec());
    let status = copy.start(&["--savepoint", &url]).finish(0);
    assert!(status.to_string().contains("left the savepoint's waiting rows"), "{status}");
    assert_eq!((published(&first).len(), row_count(&copy)), (0, 60));
    first.set_spec(&Job::waiting().finite().spec());
    first.run(&[], 0);
    duckdb.assert_exact(&first);
}

#[test]
fn an_edit_that_is_killed_while_it_writes_the_waiting_rows_and_is_undone_loses_and_repeats_none() {
    const STAGE: &[&str] = &["PUT ", ".staged HTTP"];
    const MARK: &[&str] = &["PUT ", ".rolled HTTP"];
    const COPY: &[&str] = &["PUT ", "x-amz-copy-source"];
    let steps: [(&str, &[&[&str]], Moment); 3] = [
        ("some staged files", &[STAGE, STAGE], Moment::After),
        ("the marker", &[MARK], Moment::After),
        ("some published files", &[COPY, COPY], Moment::After),
    ];
    let Some((duckdb, minio)) = DuckDb::find().zip(Minio::start()) else { return };
    let proxy = FreezingProxy::start("127.0.0.1", minio.address());
    let in_bucket = |job: Job| job.in_bucket(&minio, &format!("http://{}", proxy.address));
    let (job, edited) = (in_bucket(Job::waiting()), in_bucket(with_another_column()));
    let project = job.project();
    for ((step, requests, moment), round) in steps.into_iter().zip(0..) {
        project.set_spec(&job.spec());
        feed(&project, round * 60..round * 60 + 60);
        let mut run = start_with_bucket(&project, &minio, &[]);
        until_read(&mut run, round * 60 + 60);
        crash(run, 2);

        proxy.set(requests, moment);
        project.set_spec(&edited.spec());
        let run = start_with_bucket(&project, &minio, &[]);
        proxy.until_frozen(step);
        crash(run, 2);
    }
    project.set_spec(&job.finite().spec());
    start_with_bucket(&project, &minio, &[]).finish(0);
    download(&minio, "out", &project);
    duckdb.assert_exact(&project);
}
