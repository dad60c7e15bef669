//! A JobManager and its TaskManagers under the same plan.

use streamjob_api::Hold;

use super::*;

/// A job that has made a checkpoint.
fn checkpointed() -> World {
    let mut world = World::new(json!({"suspend": true, "pipeline": null, "flink": {"image": "good"}}));
    world.edit(json!({"suspend": false}));
    world.commit();
    world.wait(0);
    world
}

/// The same after an edit, whose JobManager waits for TaskManagers.
fn edited(on_create: fn(&mut Worker)) -> World {
    let mut world = checkpointed();
    (world.on_create, world.stage_on_order) = (on_create, Stage::Starting);
    world.edit(json!({"flink": {"image": "bad"}}));
    world.wait(3);
    world
}

fn crash_a_task_manager(world: &mut World) {
    let found = world.workers.iter_mut().find(|worker| matches!(worker.slot.role, Role::TaskManager(_)));
    found.unwrap().process = Process::Exited(Exit { code: Some(1), log_tail: "too small".into(), ..Exit::default() });
    world.wait(5);
}

#[test]
fn a_report_of_no_checkpoints_empties_the_list_and_a_truncated_one_keeps_it() {
    let mut world = checkpointed();
    let own = Vec::from_iter(world.newest);
    for (reported, listed) in [(Some(own.clone()), own.clone()), (None, own), (Some(Vec::new()), Vec::new())] {
        world.worker(0).report.as_mut().unwrap().checkpoints = reported;
        world.wait(10);
        assert_eq!(world.job.status.checkpoints, listed);
    }
}

#[test]
fn a_task_manager_of_a_running_job_is_replaced_within_the_attempt() {
    let mut world = checkpointed();
    crash_a_task_manager(&mut world);
    assert_eq!((world.counts(), world.job.status.workers), ((Phase::Running, 1, 0), 3));
}

#[test]
fn an_edit_whose_task_managers_cannot_start_is_rolled_back_with_their_log() {
    let mut world = edited(|_| {});
    (0..3).for_each(|_| crash_a_task_manager(&mut world));
    assert_eq!(world.job.status.failures[0].message, "a TaskManager exited with code 1\ntoo small");
    assert_eq!(world.spec().flink.unwrap().image, "good");
}

#[test]
fn an_edit_whose_task_managers_find_no_room_is_rolled_back() {
    let mut world = edited(|worker| {
        if matches!(worker.slot.role, Role::TaskManager(_)) {
            worker.process = Process::Waiting(Some(Hold::new("Unschedulable", "no room")));
        }
    });
    world.wait(301);
    assert_eq!(world.spec().flink.unwrap().image, "good");
}

#[test]
fn no_attempt_starts_while_an_old_job_manager_outlives_its_sidecar() {
    let mut world = checkpointed();
    world.end(0, Ending::Failed(Failure::new(Reason::Unresponsive, "silent")), 1);
    (world.worker(0).lingers, world.worker(0).contact) = (true, SILENT);
    world.wait(20);
    assert!(world.job.status.attempt == 2 && world.worker(0).is_at(Stage::Idle));
    world.workers.retain(|worker| !worker.deleting);
    world.wait(0);
    assert_eq!(world.counts(), (Phase::Running, 2, 1));
}
