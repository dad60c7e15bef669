//! The folders in which local workers cache state.
#![cfg(all(feature = "pipeline", target_os = "linux"))]

use std::{fs, path::PathBuf};

use nix::sys::signal::Signal;

use crate::support::{
    run::{Project, Run},
    wait,
};

const SPEC: &str = "
parallelism: 2
checkpointing: {interval: 100ms}
pipeline:
  sources: [{name: t, schema: n INT, file: {path: in, watch: true}}]
  sinks: [{name: out, file: {path: out}}]
";

/// Leaves a file in each worker's folder.
fn fill_caches(run: &Run) -> [PathBuf; 2] {
    [0, 1].map(|worker| {
        let environment = fs::read_to_string(format!("/proc/{}/environ", run.worker(worker))).unwrap();
        let folder = environment.split('\0').find_map(|it| it.strip_prefix("STREAMJOB_CACHE_DIR=")).unwrap();
        fs::write(format!("{folder}/block"), "").unwrap();
        folder.into()
    })
}

#[test]
fn each_worker_has_a_cache_folder_that_goes_when_it_ends_or_at_the_next_run() {
    let project = Project::new(SPEC);
    project.write("in/a.csv", "n\n1\n");
    let mut run = project.start(&[]);
    run.until_checkpointed(1);
    let first = fill_caches(&run);
    assert!(first[0] != first[1] && first[0].starts_with(project.path(".streamjob").canonicalize().unwrap()));
    run.kill_worker(1);
    run.until_checkpointed(2);
    wait::until("the folders to go", wait::PATIENCE, || first.iter().all(|it| !it.exists()).then_some(()));

    let stale = fill_caches(&run);
    run.signal(Signal::SIGKILL);
    drop(run);
    let mut run = project.start(&[]);
    run.until_checkpointed(3);
    assert!(stale.iter().all(|folder| !folder.join("block").exists()));
    let last = fill_caches(&run);
    run.stop();
    assert!(last.iter().all(|folder| !folder.exists()));
}
