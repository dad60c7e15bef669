//! A kill at every step of a commit, with the table and the checkpoints in a bucket.

use serde_json::json;

use super::job::{Job, is_commit};
use crate::support::{
    http::Request,
    http_proxy::{HttpProxy, Moment},
    minio::Minio,
};

/// Passes the first PUT to a key with the last of `parts`, after one with each of the others.
fn puts(parts: &'static [&str]) -> impl FnMut(&Request) -> bool + use<> {
    let mut seen = 0;
    move |request| {
        seen += usize::from(request.method == "PUT" && request.target.contains(parts[seen]));
        seen == parts.len()
    }
}

#[test]
fn every_row_is_appended_once_after_a_kill_at_each_step_of_a_commit() {
    let Some((mut job, minio)) = Job::new("id INT").zip(Minio::start()) else { return };
    let bucket = HttpProxy::start(minio.address());
    job.table.keep_in(minio.address(), &minio.url("tables"));
    job.edit_sink(json!({"endpoint": bucket.endpoint(), "partitionBy": "bucket(2, id)"}));
    let storage = json!({"url": minio.url("state"), "endpoint": bucket.endpoint(), "secretName": "lake"});
    job.edit(json!({"checkpointing": {"storage": storage}}));

    let steps: [(&str, &[&str]); 5] = [
        ("a data file", &[".parquet"]),
        ("the checkpoint's commit", &[".parquet", "/log/0"]),
        ("a manifest", &[".avro"]),
        ("the manifest list", &["/snap-"]),
        ("the table's commit", &[]),
    ];
    let (mut run, mut attempt) = (job.start(), 1);
    for (step, parts) in steps {
        for moment in [Moment::Before, Moment::After] {
            let hold = match parts {
                [] => job.catalog.hold(moment, is_commit),
                _ => bucket.hold(moment, puts(parts)),
            };
            job.send_ids();
            let held = hold.wait(&format!("{moment:?} {step}"));
            // Worker 0 commits, so it is the one to die in all later steps.
            run.kill_worker(u32::from(attempt == 2));
            attempt += 1;
            run.until("the next attempt", |status| status["attempt"] == attempt && status["phase"] == "Running");
            drop(held);
            job.until_appended(&mut run, 0);
        }
    }
    assert_eq!((&run.stop()["restarts"], job.table.python_rows()), (&json!(10), job.ids()));
    job.table.check_files();
}
