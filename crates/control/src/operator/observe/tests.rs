//! Pods as a kubelet describes them.

use serde_json::{Value, json};

use super::*;

fn seen(status: Value) -> ObservedPod {
    let labels = json!({ROLE_LABEL: "worker", WORKER_LABEL: "0", ATTEMPT_LABEL: "1", REVISION_LABEL: "r"});
    let function =
        json!({"name": "function-f", "restartPolicy": "Always", "env": [{"name": "STREAMJOB_FUNCTION_PORT"}]});
    let pod = json!({
        "metadata": {"name": "pod", "uid": "uid", "labels": labels, "creationTimestamp": Timestamp::UNIX_EPOCH},
        "spec": {"initContainers": [{"name": "proxy", "restartPolicy": "Always"}, function], "containers": [{"name": MAIN}]},
        "status": status,
    });
    ObservedPod::of(&serde_json::from_value(pod).unwrap()).unwrap()
}

/// A pod whose worker waits for this sidecar, which has died before unless `restarts` is 0.
fn behind(name: &str, restarts: u32, state: Value) -> ObservedPod {
    let last = if restarts > 0 { died() } else { json!({}) };
    let sidecar = json!({"name": name, "restartCount": restarts, "state": state, "lastState": last});
    let worker = json!({"name": MAIN, "state": {"waiting": {"reason": "PodInitializing"}}});
    seen(json!({"phase": "Pending", "initContainerStatuses": [sidecar], "containerStatuses": [worker]}))
}

fn died() -> Value {
    json!({"terminated": {"exitCode": 1, "message": "ImportError"}})
}

#[test]
fn an_eviction_is_a_disruption_unless_the_pod_passed_a_limit_or_its_memory_request() {
    let low = |resource: &str, request: &str| {
        format!(
            "The node was low on resource: {resource}. Threshold quantity: 1Gi, available: 9Mi. \
             Container worker was using 90Mi, request is {request}, has larger consumption of {resource}. "
        )
    };
    for (message, is_disruption) in [
        (low("ephemeral-storage", "0"), true),
        (low("ephemeral-storage", "10Mi"), true),
        (low("memory", "0"), true),
        (low("memory", "64Mi"), false),
        ("The node was low on resource: inodes. ".into(), true),
        ("The node was low on resource: pids. ".into(), true),
        ("Pod was rejected: The node had condition: [DiskPressure]. ".into(), true),
        ("Usage of EmptyDir volume \"scratch\" exceeds the limit \"1Mi\". ".into(), false),
        ("Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. ".into(), false),
        ("Container worker exceeded its local ephemeral storage limit \"1Mi\". ".into(), false),
    ] {
        let target = json!({"type": "DisruptionTarget", "status": "True", "message": message});
        for conditions in [json!([target]), json!([])] {
            let status = json!({"phase": "Failed", "reason": "Evicted", "message": message, "conditions": conditions});
            assert_eq!(seen(status).worker.disruption.is_some(), is_disruption, "{message} {conditions}");
        }
    }
}

#[test]
fn a_function_that_has_died_twice_ends_a_worker_that_is_not_at_work() {
    let (running, backing_off) = (json!({"running": {}}), json!({"waiting": {"reason": "CrashLoopBackOff"}}));
    for (restarts, state, stage, ends) in [
        (0, died(), None, false),
        (1, running.clone(), Some(Stage::Starting), false),
        (1, died(), None, true),
        (1, backing_off.clone(), Some(Stage::Starting), true),
        (2, running, Some(Stage::Idle), false),
        (2, backing_off, Some(Stage::Running), false),
    ] {
        let seen = behind("function-f", restarts, state.clone());
        let mut worker =
            Worker { report: stage.map(|stage| Report { stage, ..Report::default() }), ..seen.worker.clone() };
        seen.end_if_crash_looping(&mut worker, &Status::default(), Timestamp::UNIX_EPOCH);
        assert_eq!(worker.exit().map(|exit| &*exit.log_tail), ends.then_some("ImportError"), "{restarts} {state}");
    }
}

#[test]
fn a_dying_function_ends_no_worker_during_the_restart_delay_or_once_the_job_has_failed() {
    let (seen, now) = (behind("function-f", 1, died()), Timestamp::UNIX_EPOCH);
    let later = Duration::from_secs(1).after(now);
    for (role, phase, next_restart_time, ends) in [
        (Role::Worker(0), Phase::Restarting, Some(later), false),
        (Role::Worker(0), Phase::Restarting, Some(now), true),
        (Role::Worker(0), Phase::Failed, None, false),
        (Role::Check, Phase::Restarting, Some(later), true),
    ] {
        let mut worker = seen.worker.clone();
        worker.slot.role = role;
        seen.end_if_crash_looping(&mut worker, &Status { phase, next_restart_time, ..Status::default() }, now);
        assert_eq!(worker.has_stopped(), ends, "{role:?} {phase:?} {next_restart_time:?}");
    }
}

#[test]
fn a_function_beside_a_container_that_it_may_need_gets_four_tries() {
    let (running, done) = (json!({"running": {}}), json!({"terminated": {"exitCode": 0}}));
    for (other, restarts, ends) in [(&running, 2, false), (&running, 3, true), (&done, 1, true)] {
        let function = json!({"name": "function-f", "restartCount": restarts, "state": died()});
        let seen = seen(json!({"initContainerStatuses": [{"name": "proxy", "state": other}, function]}));
        assert_eq!(seen.crash_loop.is_some(), ends, "{other} {restarts}");
    }
}

#[test]
fn a_worker_that_is_turned_away_is_disrupted_unless_it_does_not_fit() {
    for (reason, is_disruption) in [("Evicted", true), ("OutOfcpu", false), ("DeadlineExceeded", false)] {
        assert_eq!(seen(json!({"phase": "Failed", "reason": reason})).worker.disruption.is_some(), is_disruption);
    }
}

#[test]
fn a_sidecar_that_holds_the_worker_back_is_named_and_no_image_is_blamed() {
    for (restarts, state, words) in [
        (3, died(), "Its init container proxy exited with code 1."),
        (0, json!({"running": {}}), "Its init container proxy has not passed its startup probe."),
    ] {
        let seen = behind("proxy", restarts, state);
        let message = seen.slow_start_hold.unwrap().message;
        assert!(seen.crash_loop.is_none() && message.contains(words) && !message.contains("image"), "{message}");
    }
}
