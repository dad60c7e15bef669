//! `spec.restore` and savepoints.

use serde_json::{Value, json};

use super::{Job, found};
use crate::support::{
    self,
    minio::Minio,
    run::{Project, streamjob},
};

#[test]
fn a_restore_from_empty_resets_once_whatever_follows() {
    let Some(minio) = Minio::start() else { return };
    let mut job = Job::new(&minio, "once");
    job.run();
    job.spec["restore"] = json!({"token": "reset", "from": "Empty"});
    let mut run = job.start();
    assert_eq!(found(&mut run, 1), "");
    run.kill_worker(0);
    assert_eq!(found(&mut run, 2), "x since-2");
    run.stop();
    job.forget();
    assert_eq!(job.run().0, "xx since-2");
}

#[test]
fn a_restore_of_a_checkpoint_that_is_not_there_changes_nothing() {
    let Some(minio) = Minio::start() else { return };
    let mut job = Job::new(&minio, "typo");
    let (_, first) = job.run();
    job.run();
    let before = job.objects("");
    job.spec["restore"] = json!({"token": "back", "from": "Checkpoint", "checkpoint": 9999});
    assert!(job.fails("InvalidSpec").contains("has no checkpoint 9999"));
    assert_eq!(job.objects(""), before);
    job.spec["restore"]["checkpoint"] = json!(first);
    assert_eq!(job.run().0, "x since-1");
}

fn save(job: &Job, name: &str) -> Value {
    savepoint(&job.spec["checkpointing"]["storage"], Some(job.minio.secret()), name)
}

/// Runs the savepoint task as its pod would, and returns its report.
pub fn savepoint(storage: &Value, secret: Option<std::path::PathBuf>, name: &str) -> Value {
    let task = json!({
        "job": {"namespace": "default", "name": "test", "uid": "any"},
        "storage": storage,
        "name": name,
        "site": {"baseDir": "/", "scratchDir": "/", "secrets": {"s3": secret.unwrap_or_default()}, "local": true},
    });
    let folder = Project::new("");
    let mut worker = streamjob();
    worker.arg("worker").env("STREAMJOB_SAVEPOINT_TASK", task.to_string());
    support::output(worker.env("STREAMJOB_REPORT_FILE", folder.path("report")));
    serde_json::from_str(&folder.read("report")).unwrap()
}

#[test]
fn a_savepoint_of_a_running_job_outlives_it_and_restores_as_another_job() {
    let Some(minio) = Minio::start() else { return };
    let mut old = Job::new(&minio, "old");
    old.spec["checkpointing"]["retain"] = json!(1);
    let mut run = old.start();
    found(&mut run, 1);
    let report = save(&old, "before-move");
    run.stop();
    assert_eq!(save(&old, "before-move"), report);
    let url = report["ending"]["Saved"]["url"].as_str().unwrap();
    assert_eq!(url, minio.url("old/default/_savepoints/test/before-move"));
    old.delete("");

    let mut new = Job::new(&minio, "new");
    new.spec["restore"] = json!({"token": "move", "from": "Savepoint", "savepoint": "before-move"});
    let mut run = new.start_with(&["--savepoint", url]);
    assert_eq!(found(&mut run, 1), "x since-1");
    run.stop();
    minio.list("old").iter().for_each(|key| minio.delete(key));
    assert_eq!(new.run().0, "xx since-1");
}
