//! The operator dies, and jobs do not notice.

use crate::{
    cluster::*,
    support::cluster::{Counter, Namespace, operator},
};

#[test]
fn the_count_and_the_deadline_outlive_the_operator_and_healthy_jobs_checkpoint_all_along() {
    let Some(ns) = Namespace::alone("operator") else { return };
    let [healthy_counter, counter] = ["healthy", "count"].map(|name| Counter::new(&ns, name));
    let healthy = ns.job("healthy", healthy_counter.spec(json!({})));
    let job = ns.job("count", counter.spec(json!({"restartStrategy": fixed_delay(3, "20s")})));
    counter.assert_exact();
    job.until_phase(Phase::Running);
    healthy.until_phase(Phase::Running);

    job.kill(1);
    let waiting = job.until_phase(Phase::Restarting);
    assert_says(&ready(&waiting).message, &["worker 1 was killed by signal 9", "restart 1 of 3 in 20s"]);
    operator::kill_leader();
    healthy_counter.assert_carries_on();
    let status = job.until("the second attempt to run", |status| {
        assert!([waiting.next_restart_time, None].contains(&status.next_restart_time), "the deadline moved");
        status.phase == Phase::Running
    });
    assert_eq!((status.attempt, status.restarts), (2, 1));
    let first = job.log_entries().into_iter().find(|entry| entry["writer"]["attempt"] == 2).unwrap();
    assert!(first["time"].as_str().unwrap().parse().ok() >= waiting.next_restart_time, "it started early");

    job.patch(json!({"restartStrategy": fixed_delay(3, "1s")}));
    job.status();
    let stopped = operator::stop();
    job.kill(0);
    healthy_counter.assert_carries_on();
    drop(stopped);
    let status = job.until_running_after(2);
    assert_eq!((status.restarts, causes(&status)), (2, vec![(1, Reason::Crashed), (0, Reason::Crashed)]));
    assert_says(&job.until_event("restart 2 of 3"), &["worker 0 was killed by signal 9"]);
    counter.assert_carries_on();
    assert_eq!(assert_unharmed(&healthy).attempt, 1);
}
