//! From a change of the spec to the attempt that it asks for.

use streamjob_api::{Hold, Invalid, Storage};

use super::*;

/// A job that has made a checkpoint, and has one restart to spend.
fn checkpointed() -> World {
    let mut world = World::new(json!({"restartStrategy": {"type": "FixedDelay", "attempts": 1}}));
    world.commit();
    world.wait(0);
    world
}

fn sql(world: &World) -> String {
    world.spec().pipeline.unwrap().steps[0].sql.clone().unwrap()
}

#[test]
fn a_checked_edit_starts_from_a_last_checkpoint_and_spends_nothing() {
    let mut world = checkpointed();
    world.edit(json!({"pipeline": pipeline("two")}));
    assert_eq!(sql(&world), "one");
    world.wait(3);
    assert_eq!((world.counts(), sql(&world).as_str(), world.workers.len()), ((Phase::Running, 2, 0), "two", 3));
    world.assert_is("Ready", "Running", "resumed from checkpoint 2");
}

#[test]
fn after_a_refused_edit_the_old_spec_runs_on_and_restarts_as_itself() {
    let mut world = checkpointed();
    world.check_ending = fatal(Reason::IncompatibleState);
    world.edit(json!({"pipeline": pipeline("two")}));
    world.wait(10);
    world.assert_is(
        "Stalled",
        "IncompatibleState",
        "the edit is not applied: the way out. Meanwhile attempt 1 is running",
    );
    world.crash(0);
    assert_eq!((world.counts(), sql(&world).as_str()), ((Phase::Running, 2, 1), "one"));
    world.edit(json!({"pipeline": pipeline("one")}));
    world.assert_is("Ready", "Running", "attempt 2");
}

#[test]
fn an_edit_that_cannot_be_read_leaves_the_job_running_and_suspendable() {
    let mut world = checkpointed();
    world.job.spec = Err(Invalid::new("spec.x", "wrong"));
    world.wait(10);
    world.assert_is("Stalled", "InvalidSpec", "spec.x: wrong. Meanwhile attempt 1 is running");
    world.job.suspend = true;
    world.wait(0);
    assert_eq!(world.counts(), (Phase::Suspended, 1, 0));
    world.job.suspend = false;
    world.wait(0);
    assert_eq!(world.counts(), (Phase::Running, 2, 0));
}

#[test]
fn an_edit_that_keeps_failing_is_rolled_back_with_the_budget_it_found() {
    let mut world = checkpointed();
    world.edit(json!({"pipeline": pipeline("two")}));
    world.wait(3);
    (0..2).for_each(|_| world.crash(1));
    world.wait(60);
    assert_eq!((world.counts(), sql(&world).as_str()), ((Phase::Running, 4, 1), "one"));
    world.assert_is("Stalled", "RolledBack", "was rolled back: worker 1 exited with code 1");
    world.crash(0);
    assert_eq!(world.counts(), (Phase::Running, 5, 2));
}

#[test]
fn nothing_is_rolled_back_if_turned_off_or_after_a_checkpoint_or_a_restore() {
    for (more, checkpoint) in [
        (json!({"rollback": false}), false),
        (json!({}), true),
        (json!({"restore": {"token": "t", "from": "Empty"}}), false),
    ] {
        let mut world = checkpointed();
        world.edit(json!({"pipeline": pipeline("two")}));
        world.edit(more);
        world.wait(3);
        if checkpoint {
            world.commit();
        }
        (0..2).for_each(|_| world.crash(1));
        assert_eq!((world.counts().0, sql(&world).as_str()), (Phase::Failed, "two"));
    }
}

#[test]
fn a_burst_of_rescales_causes_one_restart_and_no_check() {
    let mut world = checkpointed();
    for parallelism in [4, 5, 2] {
        world.edit(json!({"parallelism": parallelism}));
        world.wait(2);
    }
    world.wait(10);
    assert_eq!((world.counts(), world.created, world.job.status.workers), ((Phase::Running, 2, 0), 5, 2));
}

#[test]
fn a_new_strategy_operator_image_or_default_storage_restarts_nothing() {
    let storage = |url: &str| Some(Storage { url: url.into(), ..Storage::default() });
    let mut world = World::new(json!({"checkpointing": {}}));
    world.assert_is("Stalled", "InvalidSpec", "defaults.storage");
    world.settings.default_storage = storage("s3://first");
    world.wait(0);
    world.commit();
    (world.settings.image, world.settings.default_storage) = ("two".into(), storage("s3://second"));
    world.edit(json!({"restartStrategy": {"type": "FailureRate"}}));
    world.crash(0);
    world.wait(10);
    let image = |world: &World| Revision::applied(&world.job.status).unwrap().image;
    assert_eq!((world.counts(), image(&world).as_str()), ((Phase::Running, 2, 1), "one"));

    world.job.restarted_at = Some("now".into());
    world.wait(3);
    world.job.restarted_at = None;
    world.wait(10);
    assert_eq!((world.counts(), image(&world).as_str()), ((Phase::Running, 3, 1), "two"));
    assert_eq!(world.spec().storage(), storage("s3://first").as_ref());
}

#[test]
fn a_flink_job_is_refused_a_default_storage_that_flink_is_not_set_up_for() {
    let mut world = World::new(json!({"checkpointing": {}}));
    world.settings.default_storage = Some(Storage { url: "az://checkpoints".into(), ..Storage::default() });
    world.edit(json!({"pipeline": null, "flink": {"image": "flink"}}));
    world.assert_is("Stalled", "InvalidSpec", "a Flink job cannot keep its state at az://");
}

#[test]
fn a_revisions_id_is_the_same_in_every_release() {
    // Were it to change, upgrading the operator would restart every job.
    assert_eq!(Revision::applied(&World::new(json!({})).job.status).unwrap().id(), "cce0f6de5fae9b52");
}

#[test]
fn a_requested_restart_or_a_changed_spec_revives_a_failed_job_with_a_fresh_budget() {
    let revivals: [fn(&mut World); 2] =
        [|world| world.job.restarted_at = Some("now".into()), |world| world.edit(json!({"parallelism": 2}))];
    for revive in revivals {
        let mut world = checkpointed();
        (0..2).for_each(|_| world.crash(0));
        world.wait(60);
        world.assert_is("Stalled", "RestartsExhausted", "kubectl annotate -n n streamjob j");
        revive(&mut world);
        world.wait(0);
        world.crash(0);
        assert_eq!(world.counts(), (Phase::Running, 4, 2));
    }
}

#[test]
fn the_fix_for_workers_that_cannot_start_applies_at_once() {
    let mut world = checkpointed();
    world.on_create =
        |worker| (worker.process, worker.report) = (Process::Waiting(Some(Hold::new("ErrImagePull", "no"))), None);
    world.crash(0);
    world.assert_is("Reconciling", "ErrImagePull", "worker 0: no");
    world.on_create = |_| {};
    world.edit(json!({"pipeline": pipeline("two")}));
    assert_eq!(world.counts(), (Phase::Running, 3, 1));
}

#[test]
fn a_job_created_suspended_has_no_workers_and_a_completed_one_stays_completed() {
    let mut world = World::new(json!({"suspend": true}));
    world.assert_is("Ready", "Suspended", "suspended");
    assert_eq!(world.created, 0);
    world.edit(json!({"suspend": false}));
    (0..3).for_each(|index| world.end(index, Ending::Completed, 0));
    world.wait(0);
    world.edit(json!({"suspend": true}));
    world.edit(json!({"suspend": false}));
    assert_eq!(world.counts(), (Phase::Completed, 1, 0));
}

#[test]
fn an_edit_that_is_stuck_in_its_check_does_not_slip_in_with_a_restart() {
    let mut world = checkpointed();
    world.on_create = |worker| {
        if worker.slot.role == Role::Check {
            worker.process = Process::Waiting(Some(Hold::new("ErrImagePull", "no")));
        }
    };
    world.edit(json!({"pipeline": pipeline("two")}));
    world.job.refusal = Some(Hold::new("QuotaExceeded", "for a moment"));
    world.crash(0);
    assert_eq!((world.counts(), sql(&world).as_str()), ((Phase::Running, 2, 1), "one"));
}

#[test]
fn a_requested_restart_revives_the_spec_that_ran_and_not_a_refused_one() {
    let mut world = checkpointed();
    world.check_ending = fatal(Reason::IncompatibleState);
    world.edit(json!({"pipeline": pipeline("two")}));
    (0..2).for_each(|_| world.crash(0));
    assert_eq!(world.counts().0, Phase::Failed);
    world.job.restarted_at = Some("now".into());
    world.wait(10);
    assert_eq!((world.counts(), sql(&world).as_str()), ((Phase::Running, 3, 1), "one"));
    world.assert_is("Stalled", "IncompatibleState", "the edit is not applied");
}

#[test]
fn a_rescale_that_finds_no_room_leaves_the_job_running_but_with_other_pods_is_rolled_back() {
    let mut world = checkpointed();
    world.on_create = |worker| {
        if worker.slot.role == Role::Worker(3) {
            (worker.process, worker.report) = (Process::Waiting(Some(Hold::new("Unschedulable", "no room"))), None);
        }
    };
    world.edit(json!({"parallelism": 4}));
    world.wait(303);
    assert_eq!((world.counts(), world.job.status.workers), ((Phase::Running, 1, 0), 3));
    world.assert_is("Stalled", "Unschedulable", "an added worker cannot start: no room");

    world.edit(json!({"podTemplate": {"spec": {"priorityClassName": "high"}}}));
    world.wait(303);
    assert_eq!((world.counts(), world.job.status.workers), ((Phase::Running, 3, 0), 3));
    world.assert_is("Stalled", "RolledBack", "no room");
}

#[test]
fn a_corrected_default_storage_reaches_a_job_that_never_ran() {
    let mut world = World::new(json!({"checkpointing": {}}));
    world.on_create = |worker| worker.contact = Contact::Unknown;
    for url in ["s3://wrong", "s3://right"] {
        world.settings.default_storage = Some(Storage { url: url.into(), ..Storage::default() });
        world.wait(0);
        assert_eq!(world.spec().storage().unwrap().url, url);
    }
}

#[test]
fn a_requested_restart_revives_once_however_long_the_refused_edit_is_checked() {
    let mut world = checkpointed();
    world.check_ending = fatal(Reason::IncompatibleState);
    world.edit(json!({"pipeline": pipeline("two"), "rollback": false}));
    (0..2).for_each(|_| world.crash(0));
    world.on_create = |worker| {
        if worker.slot.role == Role::Check {
            worker.process = Process::Waiting(Some(Hold::new("ErrImagePull", "no")));
        }
    };
    world.job.restarted_at = Some("now".into());
    world.wait(0);
    (0..4).for_each(|_| world.crash(0));
    assert_eq!(world.counts().0, Phase::Failed);
}

#[test]
fn a_requested_restart_onto_a_bad_worker_image_says_that_it_was_rolled_back() {
    let mut world = checkpointed();
    (world.settings.image, world.job.restarted_at) = ("two".into(), Some("now".into()));
    world.wait(3);
    (0..2).for_each(|_| world.crash(1));
    world.wait(60);
    assert_eq!(Revision::applied(&world.job.status).unwrap().image, "one");
    world.assert_is("Stalled", "RolledBack", "worker 1 exited with code 1");
}

#[test]
fn removing_checkpointing_is_refused_once_there_is_a_checkpoint() {
    let mut world = checkpointed();
    world.edit(json!({"checkpointing": null}));
    world.wait(10);
    world.assert_is("Stalled", "InvalidSpec", "Meanwhile attempt 1 is running");
}
