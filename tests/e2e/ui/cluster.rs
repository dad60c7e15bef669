//! The page in Chromium, for a job on the cluster.

use std::path::Path;

use serde_json::json;
use streamjob::api::Phase;

use super::{
    browser::{MARKUP, driver::Browser, page},
    server::served::Served,
};
use crate::support::{
    cluster::{self, Counter, Namespace},
    wait::{self, PATIENCE},
};

#[test]
fn a_job_in_pods_shows_what_went_wrong_and_obeys_each_action() {
    let Some(browser) = Browser::find() else { return };
    let Some(namespace) = Namespace::with_nodes("page") else { return };
    let counter = Counter::new(&namespace, "counter");
    namespace.bucket.put(&namespace.key("counter/in/bad.jsonl"), format!("{}\n", json!({"id": MARKUP, "k": 1})));
    let job = namespace.job("counter", counter.spec(json!({"pipeline": {"onError": {"skipLimit": 100}}})));
    let served = Served::start(Path::new(&cluster::kubeconfig()), &["-n", &namespace.name]);
    job.until_checkpointed();

    let mut attempt = 0;
    browser.play(&page(&served), &["pods", "records", "failure", "actions"], |cue| match cue {
        "kill worker 1" => {
            counter.assert_exact();
            attempt = job.until_running_after(job.kill(1)).attempt;
            job.until_checkpointed();
        }
        "nothing has changed" => {
            assert_eq!(job.status().attempt, attempt);
            assert_eq!(namespace.kubectl(&["get", "savepoints", "-o", "name"]), "");
        }
        "the savepoint is taken" => {
            assert!(
                namespace.kubectl(&["get", "savepoint", "first", "-o", "jsonpath={.status.url}"]).contains("s3://")
            );
            counter.assert_carries_on();
        }
        "the job restarts" | "the job resumes" => attempt = job.until_running_after(attempt).attempt,
        "the job is suspended" => drop(job.until_phase(Phase::Suspended)),
        "the output since the savepoint is repeated" => {
            let ids = wait::until("the rows", PATIENCE, || Some(counter.ids()).filter(|ids| ids.len() >= 300));
            assert_eq!(ids, Vec::from_iter((0..100).chain((100..200).flat_map(|id| [id, id]))));
        }
        _ => panic!("{cue}"),
    });
}
