//! Good edits, bad edits, and rescaling.

use serde_json::json;
use streamjob::api::Phase;

use super::{assert_counts, until_steady, with_sql};
use crate::support::cluster::{Counter, Namespace, busybox, merged, ready};

#[test]
fn bad_edits_leave_the_old_attempt_running_and_a_good_one_replays_nothing() {
    let Some(namespace) = Namespace::with_nodes("edits") else { return };
    let counter = Counter::new(&namespace, "count");
    let job = namespace.job("count", counter.spec(json!({"parallelism": 1})));
    until_steady(&job);

    job.patch(json!({"podTemplate": {"spec": {"containers": [{"name": "worker", "image": "localhost/none:1", "imagePullPolicy": "Never"}]}}}));
    let message = job.until_reason(&["ErrImageNeverPull"]);
    assert!(message.contains("localhost/none:1") && message.contains("Meanwhile attempt 1 is running"), "{message}");
    job.patch(json!({"podTemplate": {"spec": {"containers": null, "nodeSelektor": {}}}}));
    assert!(job.until_reason(&["InvalidPod"]).contains("nodeSelektor"));
    job.patch(with_sql(&counter, "SELECT kk, count(*) AS n FROM events GROUP BY kk"));
    job.patch(json!({"podTemplate": null}));
    let message = job.until_reason(&["InvalidSpec"]);
    assert!(message.contains("steps[0].sql: line 1, column ") && message.contains("did you mean `k`?"), "{message}");
    job.patch(with_sql(&counter, "SELECT id AS k, count(*) AS n FROM events GROUP BY id"));
    assert!(job.until_reason(&["IncompatibleState"]).contains("counts"));
    counter.assert_carries_on();
    assert_counts(&job.status(), 1, 0);
    assert_eq!(job.status().condition("Stalled").unwrap().status, "True");

    // The refused edit is still in the spec, and the restart is of the old one.
    job.kill(0);
    job.until_running_after(1);
    counter.assert_carries_on();

    job.patch(with_sql(&counter, "SELECT k, count(*) AS n FROM events WHERE id >= 0 GROUP BY k"));
    let status = until_steady(&job);
    assert_counts(&status, 3, 1);
    job.until_event(&format!(
        "the spec changed; starting attempt 3 from checkpoint {}",
        status.restored_from.unwrap().id
    ));
    counter.assert_carries_on();
}

#[test]
fn an_edit_that_passes_its_check_and_then_keeps_failing_is_rolled_back() {
    let Some(namespace) = Namespace::new("rollback") else { return };
    let counter = Counter::new(&namespace, "count");
    let job =
        namespace.job("count", counter.spec(json!({"parallelism": 1, "restartStrategy": {"type": "FixedDelay"}})));
    until_steady(&job);
    counter.assert_exact();

    // It fails in a worker's pod only, as a fault does that no check can foresee.
    let role =
        json!({"name": "ROLE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['streamjob.dev/role']"}}});
    let setup = merged(busybox("setup", "test $ROLE = check || exit 7"), json!({"env": [role]}));
    job.patch(json!({"podTemplate": {"spec": {"initContainers": [setup]}}}));
    let status = job
        .until("the old spec to run", |status| status.phase == Phase::Running && ready(status).reason == "RolledBack");
    assert!(ready(&status).message.contains("container setup exited with code 7"), "{status:#?}");
    assert_counts(&status, 4, 1);
    counter.assert_carries_on();

    job.patch(json!({"podTemplate": null}));
    assert_counts(&until_steady(&job), 4, 1);
}

#[test]
fn kubectl_scale_goes_from_two_workers_to_three_to_one_with_a_restart_for_each_burst() {
    let Some(namespace) = Namespace::new("scale") else { return };
    let counter = Counter::new(&namespace, "count");
    let job = namespace.job("count", counter.spec(json!({})));
    counter.assert_exact();
    for (attempt, burst) in [(2, &["5", "3"][..]), (3, &["1"])] {
        counter.feed();
        for replicas in burst {
            namespace.kubectl(&["scale", "sj", "count", "--replicas", replicas]);
        }
        let status = until_steady(&job);
        assert_counts(&status, attempt, 0);
        assert_eq!(status.workers.to_string(), burst[burst.len() - 1]);
        assert_eq!(namespace.pods(&status.selector.unwrap()).len() as u32, status.workers);
        counter.assert_carries_on();
    }
}
