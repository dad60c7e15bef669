//! From a fault to its cause, its count and its answer.

use streamjob_api::Hold;

use super::*;

fn program(changes: Value) -> World {
    let mut world =
        World::new(json!({"suspend": true, "pipeline": null, "checkpointing": null, "program": {"image": "p"}}));
    world.edit(changes);
    world.edit(json!({"suspend": false}));
    world
}

#[test]
fn ten_dead_workers_count_as_one_failure() {
    let mut world = World::new(json!({"parallelism": 10}));
    (0..10).for_each(|index| world.exit(index, Exit { code: Some(1), ..Exit::default() }));
    world.wait(5);
    assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 2, 1), vec![Reason::Crashed]));
}

#[test]
fn a_kill_for_memory_that_shows_after_the_bystanders_is_still_the_cause() {
    let mut world = World::new(json!({"restartStrategy": {"type": "FixedDelay", "attempts": 3, "delay": "10s"}}));
    world.commit();
    world.worker(1).contact = Contact::Fails { silent_for: Duration::ZERO, refused: true };
    world.end(0, bystander(1), 75);
    world.end(2, bystander(0), 75);
    let first_sign = world.now;
    world.wait(4);
    assert_eq!(world.counts(), (Phase::Running, 1, 0));

    world.exit(1, Exit { code: Some(137), out_of_memory: Some("limit 256Mi".into()), ..Exit::default() });
    world.on_create = |worker| worker.process = Process::Waiting(None);
    let plan = plan(&world.job, &world.workers, &world.settings, world.now);
    assert_eq!(plan.events[0].message, "worker 1 was OOMKilled (limit 256Mi); restart 1 of 3 in 10s from checkpoint 1");
    // The wait for evidence is part of the delay, and the next workers are there already.
    assert_eq!(plan.status.next_restart_time, Some(Duration::from_secs(10).after(first_sign)));
    assert_eq!(plan.actions.iter().filter(|action| matches!(action, Action::Start { .. })).count(), 3);
}

#[test]
fn a_fatal_report_outranks_all_else_and_keeps_only_the_culprit() {
    let mut world = World::new(json!({}));
    world.worker(0).deleting = true;
    world.end(2, fatal(Reason::BadRecord), 1);
    world.wait(30);
    assert_eq!(world.counts(), (Phase::Failed, 1, 0));
    world.assert_is("Stalled", "BadRecord", "worker 2 failed: the way out");
    assert_eq!(world.workers.iter().map(|worker| worker.slot.role).collect::<Vec<_>>(), [Role::Worker(2)]);
}

#[test]
fn a_disruption_waits_for_the_last_checkpoint_and_spends_no_budget() {
    let mut world = World::new(json!({"restartStrategy": {"type": "FixedDelay", "attempts": 1}}));
    for attempt in 1..=3 {
        let evicted = world.worker(1);
        (evicted.deleting, evicted.disruption) = (true, Some("drain".into()));
        world.wait(5);
        assert_eq!(world.counts(), (Phase::Running, attempt, 0));
        world.commit();
        world.end(1, Ending::Terminated, 0);
        [0, 2].into_iter().for_each(|index| world.end(index, Ending::Stopped, 0));
        world.wait(0);
        assert_eq!(world.job.status.restored_from.unwrap().id, u64::from(attempt));
    }
    world.crash(0);
    assert_eq!(world.counts(), (Phase::Running, 5, 1));
}

#[test]
fn a_disruption_under_none_fails_the_job() {
    let mut world = program(json!({}));
    let evicted = world.worker(1);
    (evicted.deleting, evicted.disruption) = (true, Some("drain".into()));
    world.exit(1, Exit { code: Some(0), ..Exit::default() });
    world.wait(0);
    world.assert_is("Stalled", "NoRestartStrategy", "worker 1 was disrupted (drain)");
}

#[test]
fn exit_0_completes_a_program_unless_it_answers_a_deletion() {
    for (deleted, phase) in [(false, Phase::Completed), (true, Phase::Failed)] {
        let mut world = program(json!({}));
        world.exit(0, Exit { code: Some(0), ..Exit::default() });
        world.wait(0);
        // A worker that is done may lose its pod.
        world.workers.remove(0);
        world.worker(1).deleting = deleted;
        (1..3).for_each(|index| world.exit(index, Exit { code: Some(0), ..Exit::default() }));
        world.wait(0);
        assert_eq!(world.counts(), (phase, 1, 0));
    }
}

#[test]
fn a_worker_that_only_we_cannot_reach_is_left_alone() {
    let mut world = World::new(json!({}));
    world.worker(1).contact = SILENT;
    world.wait(120);
    assert_eq!((world.counts(), world.created), ((Phase::Running, 1, 0), 3));
}

#[test]
fn silent_workers_are_stopped_only_once_their_replacements_answer() {
    let mut world = World::new(json!({"parallelism": 1}));
    world.on_create = |worker| worker.contact = Contact::Unknown;
    world.worker(0).contact = SILENT;
    world.wait(30);
    world.assert_is("Reconciling", "WorkerUnreachable", "worker 0 has not answered for 5s on node a");
    assert!(!world.worker(0).deleting);
    world.worker(0).contact = Contact::Answers;
    world.wait(0);
    assert_eq!((world.counts(), world.workers.len()), ((Phase::Running, 1, 0), 1));

    world.on_create = |_| {};
    world.worker(0).contact = SILENT;
    world.wait(1);
    assert_eq!(world.counts(), (Phase::Running, 1, 0));
    world.wait(1);
    assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 2, 1), vec![Reason::Unresponsive]));
    assert_eq!(world.worker(0).node.as_deref(), Some("b"));
}

#[test]
fn without_a_fence_the_next_attempt_waits_until_the_old_workers_have_stopped() {
    let mut world = World::new(json!({"checkpointing": null, "restartStrategy": {"type": "FixedDelay"}}));
    world.worker(1).contact = SILENT;
    world.end(0, bystander(1), 75);
    world.wait(61);
    world.assert_is("Stalled", "Unresponsive", "waiting for the workers of attempt 1 to stop; if node a is gone");
    world.workers.retain(|worker| !worker.deleting);
    world.wait(0);
    world.assert_is("Ready", "Running", "state starts empty");
}

#[test]
fn a_node_that_takes_pods_and_never_starts_them_costs_no_restart() {
    let mut world = World::new(json!({"suspend": true}));
    world.on_create = |worker| {
        if worker.node.as_deref() == Some("a") {
            (worker.process, worker.report) =
                (Process::Unclaimed(Timestamp::from_second(1_700_000_000).unwrap()), None);
        }
    };
    world.edit(json!({"suspend": false}));
    world.wait(15);
    assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 2, 0), vec![]));
}

#[test]
fn nodes_that_are_slow_to_start_pods_get_twice_the_time_for_each_new_set() {
    let mut world = World::new(json!({"suspend": true}));
    world.on_create = |worker| (worker.process, worker.report) = (Process::Waiting(None), None);
    world.edit(json!({"suspend": false}));
    for (attempt, seconds) in [(1, 15), (2, 30), (3, 60)] {
        world.workers.iter_mut().for_each(|worker| worker.process = Process::Unclaimed(world.now));
        world.wait(seconds - 1);
        assert_eq!(world.counts(), (Phase::Pending, attempt, 0));
        world.wait(1);
        assert_eq!(world.counts(), (Phase::Pending, attempt + 1, 0));
    }
}

#[test]
fn a_hold_spends_nothing_and_stalls_the_job_after_a_minute() {
    let mut world = World::new(json!({}));
    world.worker(0).report.as_mut().unwrap().hold = Some(Hold::new(Hold::STORAGE_UNAVAILABLE, "down"));
    world.wait(59);
    world.assert_is("Reconciling", "StorageUnavailable", "worker 0: down; still trying");
    assert_eq!(world.job.status.condition("CheckpointHealthy").unwrap().status, "False");
    world.wait(1);
    world.assert_is("Stalled", "StorageUnavailable", "down");
    world.worker(0).report.as_mut().unwrap().hold = None;
    world.wait(0);
    world.assert_is("Ready", "Running", "attempt 1");
}

#[test]
fn a_checkpoint_is_overdue_only_once_its_worker_has_been_asked() {
    let mut world = World::new(json!({}));
    world.commit();
    let steps = [
        (Contact::Unknown, "Committed"),
        (Contact::Answers, "CheckpointOverdue"),
        (Contact::Unknown, "CheckpointOverdue"),
    ];
    for (contact, reason) in steps {
        world.worker(0).contact = contact;
        world.wait(300);
        assert_eq!(world.job.status.condition("CheckpointHealthy").unwrap().reason, reason);
    }
}

#[test]
fn restarts_without_a_new_checkpoint_stall_the_job_with_the_first_cause() {
    let mut world = World::new(json!({}));
    world.commit();
    world.crash(2);
    (0..11).for_each(|_| world.crash(0));
    world.assert_is(
        "Stalled",
        "CrashLooping",
        "12 failures without a new checkpoint, and the first cause was: worker 2",
    );
    let attempts: Vec<_> = world.job.status.failures.iter().map(|failure| failure.attempt).collect();
    assert_eq!(attempts, [1, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    world.commit();
    world.wait(0);
    world.assert_is("Ready", "Running", "resumed from checkpoint 1");
}

#[test]
fn a_steady_job_writes_its_status_once_in_ten_seconds() {
    let mut world = World::new(json!({}));
    world.commit();
    world.wait(0);
    world.writes = 0;
    for _ in 0..100 {
        world.commit();
        world.wait(1);
    }
    assert_eq!((world.writes, world.job.status.last_checkpoint), (10, world.newest));
}

#[test]
fn a_plan_that_defers_progress_wakes_when_it_may_be_written() {
    let mut world = World::new(json!({}));
    let next = |world: &World| plan(&world.job, &world.workers, &world.settings, world.now);
    world.commit();
    world.wait(0);
    assert!(!next(&world).defers_progress);
    world.commit();
    let Plan { defers_progress, wake, .. } = next(&world);
    assert_eq!((defers_progress, wake), (true, Some(Duration::from_secs(10).after(world.now))));
    world.now = wake.unwrap();
    let Plan { defers_progress, status, .. } = next(&world);
    assert_eq!((defers_progress, status.last_checkpoint), (false, world.newest));
}

#[test]
fn a_spare_whose_deletion_is_under_way_never_takes_over() {
    let mut world = World::new(json!({"parallelism": 1}));
    world.worker(0).contact = SILENT;
    world.wait(0);
    world.worker(0).contact = Contact::Answers;
    // The status is written, and the request that deletes the spare is slow.
    world.job.status = plan(&world.job, &world.workers, &world.settings, world.now).status;
    world.crash(0);
    assert_eq!((world.counts(), world.worker(0).uid.clone()), ((Phase::Running, 3, 1), "3".into()));
}

#[test]
fn a_node_shutdown_that_the_kubelet_tells_only_later_spends_no_budget() {
    for mut world in [
        World::new(json!({"parallelism": 1})),
        program(json!({"parallelism": 1, "restartStrategy": {"type": "FixedDelay"}})),
    ] {
        world.worker(0).lingers = true;
        world.exit(0, Exit { code: Some(0), ..Exit::default() });
        world.worker(0).report.iter_mut().for_each(|report| report.ending = Some(Ending::Terminated));
        world.wait(2);
        let worker = world.worker(0);
        (worker.lingers, worker.disruption) = (false, Some("TerminationByKubelet".into()));
        world.wait(0);
        assert_eq!((world.counts(), world.reasons()), ((Phase::Running, 2, 0), vec![Reason::Disrupted]));
    }
}

#[test]
fn disruptions_that_never_let_the_job_checkpoint_stall_it_and_then_slow_its_restarts() {
    let mut world = World::new(json!({"parallelism": 1}));
    for _ in 0..6 {
        world.worker(0).disruption = Some("preempted".into());
        world.crash(0);
    }
    world.assert_is("Stalled", "CrashLooping", "worker 0 was disrupted (preempted)");
    world.on_create =
        |worker| (worker.process, worker.disruption) = (Process::Exited(Exit::default()), Some("full".into()));
    world.worker(0).disruption = Some("preempted".into());
    world.crash(0);
    world.wait(30);
    assert_eq!((world.job.status.attempt, world.job.status.restarts, world.created), (10, 0, 10));
}

#[test]
fn workers_that_report_work_before_their_kubelet_does_count_as_running() {
    let mut world = World::new(json!({}));
    world.on_create = |worker| worker.process = Process::Waiting(None);
    world.crash(0);
    world.wait(2);
    assert_eq!((world.counts(), world.job.status.workers), ((Phase::Running, 2, 1), 3));
}
