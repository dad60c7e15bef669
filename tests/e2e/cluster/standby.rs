//! The next attempt's pods, waiting ahead of time.

use kube::ResourceExt;

use super::*;
use crate::support::{
    cluster::{Counter, Namespace},
    wait::{self, PATIENCE},
};

#[test]
fn a_standby_on_another_node_takes_over_and_is_replaced_after_use_loss_and_an_edit() {
    let Some(ns) = Namespace::with_nodes("standby") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"parallelism": 1, "standby": true})));
    let standby_other_than = |old: Option<String>| {
        wait::until("a standby to run", PATIENCE, || {
            let pod =
                job.pods(&format!("streamjob.dev/role=worker,streamjob.dev/attempt={}", job.status().attempt + 1));
            let runs = |pod: &k8s_openapi::api::core::v1::Pod| json!(pod)["status"]["phase"] == "Running";
            pod.into_iter().find(|pod| runs(pod) && pod.uid() != old)
        })
    };
    let lost = standby_other_than(None);
    assert_ne!(json!(lost)["spec"]["nodeName"], json!(job.pod(1, 0))["spec"]["nodeName"]);
    ns.kubectl(&["delete", "pod", &lost.name_any()]);
    let standby = standby_other_than(lost.uid());
    assert_unharmed(&job);

    counter.assert_exact();
    // A restart in place does not need it, and keeps it for the attempt after.
    let status = job.until_running_after(job.signal_worker(0, "KILL"));
    assert_eq!(job.pod(status.attempt + 1, 0).uid(), standby.uid());
    counter.assert_carries_on();
    let status = job.until_running_after(job.kill(0));
    assert_eq!((job.pod(status.attempt, 0).uid(), status.restarts), (standby.uid(), 2));
    counter.assert_carries_on();

    let outdated = standby_other_than(standby.uid());
    job.patch(json!({"checkpointing": {"interval": "2s"}}));
    let status = job.until_running_after(status.attempt);
    assert_ne!(job.pod(status.attempt, 0).uid(), outdated.uid());
    standby_other_than(outdated.uid());
    counter.assert_carries_on();
    assert_eq!(causes(&job.status()), [(0, Reason::Crashed); 2]);
}
