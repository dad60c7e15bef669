//! Attempts that take over before the kubelet has told what happened.

use super::*;

/// A job whose worker 1 has just vanished, as its peer and our own poll have seen.
fn vanished(standby: bool, attempts: u32, delay: &str) -> World {
    let strategy = json!({"type": "FixedDelay", "attempts": attempts, "delay": delay});
    let mut world = World::new(json!({"standby": standby, "restartStrategy": strategy}));
    world.worker(1).contact = Contact::Fails { silent_for: Duration::ZERO, refused: true };
    world.end(0, bystander(1), 75);
    world.wait(0);
    world
}

fn kubelet_reports(world: &mut World, change: impl FnOnce(&mut Worker)) {
    change(world.workers.iter_mut().find(|it| (it.slot.attempt, it.slot.role) == (1, Role::Worker(1))).unwrap());
    world.wait(0);
}

#[test]
fn standbys_start_at_the_end_of_the_delay_and_the_cause_is_recorded_when_it_comes() {
    let mut world = vanished(true, 1, "2s");
    world.wait(1);
    assert_eq!(world.counts(), (Phase::Running, 1, 0));
    world.wait(1);
    assert_eq!(world.counts(), (Phase::Running, 2, 1));
    let exit = Exit { code: Some(137), out_of_memory: Some("limit 1Gi".into()), ..Exit::default() };
    kubelet_reports(&mut world, |worker| worker.process = Process::Exited(exit));
    assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 2, 1), vec![Reason::OOMKilled]));
    assert!(world.workers.iter().all(|worker| worker.slot.attempt > 1));
}

#[test]
fn a_disruption_that_is_told_late_gives_the_budget_back() {
    let mut world = vanished(true, 1, "0s");
    kubelet_reports(&mut world, |worker| {
        (worker.process, worker.disruption) = (Process::Exited(Exit::default()), Some("evicted".into()))
    });
    world.crash(0);
    assert_eq!((world.counts().0, world.reasons()), (Phase::Running, vec![Reason::Disrupted, Reason::Crashed]));
}

#[test]
fn the_cause_is_waited_for_without_standbys_or_when_the_job_would_fail() {
    for mut world in [vanished(false, 1, "0s"), vanished(true, 0, "0s")] {
        world.wait(5);
        assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 1, 0), vec![]));
    }
}

#[test]
fn an_exit_that_a_busy_kubelet_reports_after_the_restart_is_still_recorded() {
    let mut world = vanished(false, 1, "1s");
    world.wait(10);
    assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 2, 1), vec![Reason::Crashed]));
    world.wait(40);
    kubelet_reports(&mut world, |worker| worker.process = Process::Exited(Exit { code: Some(137), ..Exit::default() }));
    assert_eq!(world.job.status.failures[0].message, "worker 1 was killed by signal 9 (exit code 137)");
    assert!(world.workers.iter().all(|worker| worker.slot.attempt > 1));
}

#[test]
fn a_vanished_workers_pod_is_deleted_if_its_kubelet_never_reports() {
    let mut world = vanished(false, 1, "1s");
    world.wait(70);
    assert!(world.workers.iter().all(|worker| worker.slot.attempt > 1));
}

#[test]
fn an_exit_status_that_is_still_awaited_does_not_hold_up_the_next_restart() {
    let mut world = vanished(true, 2, "1s");
    world.wait(20);
    world.worker(1).contact = Contact::Fails { silent_for: Duration::ZERO, refused: true };
    world.end(0, bystander(1), 75);
    world.wait(1);
    assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 3, 2), vec![Reason::Crashed; 2]));
}
