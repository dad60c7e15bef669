//! Upgrading the chart from the last release, with jobs running.

use std::path::Path;

use kube::ResourceExt;

use super::helm::{Release, helm};
use crate::{
    cluster::*,
    support::{
        cluster::{BUSYBOX_IMAGE, Counter, Namespace, STREAMJOB_IMAGE, kubectl, operator},
        repository,
        wait::{self, PATIENCE},
    },
};

const RELEASED_IMAGE: &str = "localhost/released:test";
/// Adds its attempt to its state, and prints the result.
const RECORD_ATTEMPTS: &str = "trap exit TERM; cd $STREAMJOB_STATE_DIR; echo $(cat 0) $STREAMJOB_ATTEMPT > .0; mv .0 0
    echo attempts $(cat 0); sleep 1000 & wait";

fn workers(job: &Job) -> Vec<Option<String>> {
    job.pods("streamjob.dev/role=worker").iter().map(ResourceExt::uid).collect()
}

fn image(job: &Job, attempt: u32) -> String {
    job.pod(attempt, 0).spec.unwrap().containers.remove(0).image.unwrap()
}

#[test]
#[ignore = "needs a build of the last release; run tests/upgrade"]
fn jobs_of_the_last_release_run_through_an_upgrade_and_keep_their_state_on_the_new_image() {
    let Some(ns) = Namespace::alone("release") else { return };
    let released = std::env::var("STREAMJOB_TEST_RELEASED_CHART").expect("run tests/upgrade");
    let release = Release::current();
    helm(&["uninstall", operator::NAME, "--wait"]);
    kubectl(&["delete", "--filename", repository("crds").to_str().unwrap()]);
    release.install(Path::new(&released), json!({"image": {"repository": "localhost/released"}}));

    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"restartStrategy": fixed_delay(3, "1 s")})));
    let program = json!({"image": BUSYBOX_IMAGE, "command": ["sh", "-c", RECORD_ATTEMPTS]});
    let recorder = ns.job("recorder", json!({"program": program, "checkpointing": {"interval": "PT1S"}}));
    counter.assert_exact();
    job.until_running_after(job.kill(1));
    counter.assert_carries_on();
    recorder.until_checkpointed();
    wait::until("the first attempt's pods to go", PATIENCE, || (workers(&job).len() == 2).then_some(()));
    let before = [&job, &recorder].map(workers);
    assert_eq!(image(&job, 2), RELEASED_IMAGE);

    release.install(&repository("charts/streamjob"), json!({}));
    let is_new = |pod: &k8s_openapi::api::core::v1::Pod| {
        pod.spec.as_ref().unwrap().containers[0].image.as_deref() == Some(STREAMJOB_IMAGE)
    };
    wait::until("the old operator to go", PATIENCE, || operator::pods().iter().all(is_new).then_some(()));
    let seen = job.status().last_checkpoint;
    job.until("the new operator to report a checkpoint", |status| status.last_checkpoint != seen);
    counter.assert_carries_on();
    assert_eq!(
        ([&job, &recorder].map(workers), job.status().attempt, assert_unharmed(&recorder).attempt),
        (before, 2, 1)
    );

    // The new operator restarts the old image, from the budget that the old operator left.
    assert_eq!(job.until_running_after(job.kill(0)).restarts, 2);
    job.until_event("restart 2 of 3");
    assert_eq!(image(&job, 3), RELEASED_IMAGE);
    counter.assert_carries_on();

    job.restart();
    recorder.restart();
    assert_eq!(job.until_running_after(3).restarts, 2);
    assert_eq!(image(&job, 4), STREAMJOB_IMAGE);
    counter.assert_carries_on();
    recorder.until_running_after(1);
    wait::until("the program's state", PATIENCE, || recorder.log(2, 0).contains("attempts 1 2").then_some(()));
}
