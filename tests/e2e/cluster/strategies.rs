//! The same two kills under each way of choosing a restart strategy.

use super::*;
use crate::support::{
    cluster::{Counter, Namespace},
    wait::{self, PATIENCE},
};

#[test]
fn without_checkpointing_or_a_strategy_the_first_kill_fails_the_job() {
    let Some(ns) = Namespace::with_nodes("no-strategy") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"checkpointing": null})));
    counter.assert_exact();
    job.until_phase(Phase::Running);
    job.kill(1);

    let status = job.until_phase(Phase::Failed);
    assert_eq!((status.attempt, status.restarts, causes(&status)), (1, 0, vec![(1, Reason::Crashed)]));
    assert_eq!((&*ready(&status).reason, status.failures[0].exit_code), ("NoRestartStrategy", Some(137)));
    assert_says(&ready(&status).message, &["worker 1 was killed by signal 9", "kubectl annotate"]);
    ns.kubectl(&["wait", "--for", "condition=Failed", "sj/count"]);
    wait::until("only the culprit's pod to be left", PATIENCE, || (ns.pods("").len() == 1).then_some(()));
    assert_says(&job.log(1, 1), &["None"]);
}

#[test]
fn without_checkpointing_fixed_delay_restarts_from_empty_state_and_says_so() {
    let Some(ns) = Namespace::with_nodes("fixed-delay") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({"checkpointing": null, "restartStrategy": fixed_delay(3, "1s")})));
    let until_read = |times: usize| {
        wait::until("all input to be counted once more", PATIENCE, || {
            let counts = counter.counts();
            let complete = counts.values().flatten().filter(|count| **count == 10).count();
            (complete == 10 * times && counter.ids().len() == 100 * times).then_some(())
        })
    };
    job.until_phase(Phase::Running);
    until_read(1);
    for restart in 1..=2 {
        let status = job.until_running_after(job.kill(restart % 2));
        assert_eq!((status.restarts, status.restored_from), (restart, None));
        assert_says(&job.until_event(&format!("restart {restart} of 3 in 1s")), &["state starts empty"]);
        assert_says(&ready(&status).message, &["state starts empty"]);
        until_read(restart as usize + 1);
    }
    assert_eq!(counter.counts().into_values().flatten().max(), Some(10));
}

#[test]
fn with_checkpointing_the_default_is_exponential_delay_and_counts_carry_on() {
    let Some(ns) = Namespace::with_nodes("exponential") else { return };
    let counter = Counter::new(&ns, "count");
    let job = ns.job("count", counter.spec(json!({})));
    counter.assert_exact();
    let strategy = json!(job.until_phase(Phase::Running).restart_strategy);
    assert_eq!([&strategy["type"], &strategy["source"]], ["ExponentialDelay", "CheckpointingDefault"]);
    for restart in 1..=2 {
        counter.feed();
        let status = job.until_running_after(job.kill(restart % 2));
        assert_says(
            &ready(&status).message,
            &[&format!("resumed from checkpoint {}", status.restored_from.unwrap().id)],
        );
        assert_says(&job.until_event(&format!("restart {restart} in")), &["was killed by signal 9"]);
        counter.assert_carries_on();
    }
    let status = job.status();
    assert_eq!((status.restarts, causes(&status)), (2, vec![(1, Reason::Crashed), (0, Reason::Crashed)]));
}
