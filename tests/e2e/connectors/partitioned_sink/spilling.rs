//! More waiting rows, in more folders, than the memory for state holds.

use std::fs;

use serde_json::json;

use super::{
    job::{Job, crash, feed_rows, until_read},
    output::{DuckDb, INPUT, OUTPUT, files, folders_of, published},
};
use crate::support::{run::Project, wait};

const FOLDERS: u64 = 1000;
const ROWS: u64 = 12_000;
/// With this, the rows take some 12 MB, of which a worker may hold 2.
const PADDED: &str = "SELECT id, k, repeat(md5(CAST(id AS TEXT)), 32) AS pad FROM";

fn job() -> Job {
    Job::waiting().sql(&format!("{PADDED} t")).with(json!({"pipeline": {"state": {"memory": "8Mi"}}}))
}

fn feed(project: &Project, ids: std::ops::Range<u64>) {
    feed_rows(project, &ids.start.to_string(), ids.map(|id| json!({"id": id, "k": id * 7 / 3 % FOLDERS})));
}

#[track_caller]
fn assert_one_file_in_each_folder(duckdb: &DuckDb, project: &Project) {
    let paths = files(&project.path("out"));
    assert_eq!([paths.len(), folders_of(&paths).len()], [FOLDERS as usize; 2]);
    duckdb.assert_same(project, &format!("SELECT id, k, pad FROM {OUTPUT}"), &format!("{PADDED} {INPUT}"));
}

fn state_bytes(project: &Project) -> u64 {
    let state = project.log_dir().join("state");
    files(&state).iter().flat_map(|path| fs::metadata(state.join(path))).map(|file| file.len()).sum()
}

#[test]
fn a_thousand_folders_wait_in_the_store_through_kills_and_leave_it_once_they_have_rolled() {
    let Some(duckdb) = DuckDb::find() else { return };
    let job = job().with(json!({"checkpointing": {"retain": 1, "retainFor": "0s"}}));
    let project = job.project();
    feed(&project, 0..ROWS / 2);
    let mut run = project.start(&[]);
    until_read(&mut run, ROWS / 2);
    feed(&project, ROWS / 2..ROWS);
    run.kill_worker(1);
    until_read(&mut run, ROWS);
    crash(run, 2);
    assert_eq!(files(&project.path("out")), [""; 0]);
    assert!(state_bytes(&project) > ROWS * 16);

    project.set_spec(&job.workers(1).sink(json!({"file": {"rollAfter": "1s"}})).spec());
    let mut run = project.start(&[]);
    wait::until("the files", wait::PATIENCE, || (published(&project).len() as u64 >= FOLDERS).then_some(()));
    wait::until("collection", wait::PATIENCE, || (state_bytes(&project) < 10_000).then_some(()));
    run.stop();
    assert_one_file_in_each_folder(&duckdb, &project);
}

#[test]
fn a_folder_that_has_rolled_out_of_files_it_shared_with_others_is_not_restored_from_them() {
    let Some(duckdb) = DuckDb::find() else { return };
    let job = job().workers(1).sink(json!({"file": {"rollSize": "3Mi", "compression": "Uncompressed"}}));
    let project = job.project();
    // Most rows go to one folder, which is full only after the worker has spilled.
    for ids in [0..2400, 2400..6000] {
        let rows = ids.clone().map(|id| json!({"id": id, "k": if id % 4 == 0 { id % 20 } else { 1 }}));
        feed_rows(&project, &ids.start.to_string(), rows);
        let mut run = project.start(&[]);
        until_read(&mut run, ids.end);
        crash(run, 1);
    }
    project.set_spec(&job.finite().spec());
    project.run(&[], 0);
    assert_eq!(files(&project.path("out/k=1")).len(), 2);
    duckdb.assert_same(&project, &format!("SELECT id, k, pad FROM {OUTPUT}"), &format!("{PADDED} {INPUT}"));
}

#[test]
fn without_checkpointing_a_thousand_folders_wait_on_the_disk() {
    let Some(duckdb) = DuckDb::find() else { return };
    let project = job().workers(1).finite().with(json!({"checkpointing": null})).project();
    feed(&project, 0..ROWS);
    project.run(&[], 0);
    assert_one_file_in_each_folder(&duckdb, &project);
}
