//! Which pods the next attempt takes over.

use streamjob_api::Hold;

use super::*;

fn supervised(changes: Value) -> World {
    let mut world = World::new(json!({"suspend": true}));
    world.on_create = |worker| {
        let supervisor = SupervisorReport { attempt: worker.slot.attempt, ..SupervisorReport::default() };
        worker.report.get_or_insert_default().supervisor = (worker.slot.role != Role::Check).then_some(supervisor);
    };
    world.edit(json!({"suspend": false, "restartStrategy": {"type": "FixedDelay", "attempts": 9, "delay": "0s"}}));
    world.edit(changes);
    world.wait(5);
    world
}

impl World {
    fn supervisor(&mut self, index: u32) -> &mut SupervisorReport {
        self.worker(index).report.as_mut().unwrap().supervisor.as_mut().unwrap()
    }

    fn kill(&mut self, index: u32) {
        self.supervisor(index).exit_code = Some(137);
        self.settle();
    }

    fn uids(&self) -> Vec<String> {
        self.workers.iter().map(|worker| worker.uid.clone()).collect()
    }
}

#[test]
fn only_the_third_failure_without_a_checkpoint_replaces_the_pods() {
    let mut world = supervised(json!({}));
    let first = world.uids();
    for _ in 0..3 {
        world.commit();
        world.kill(1);
    }
    world.kill(2);
    assert_eq!((world.counts(), world.uids()), ((Phase::Running, 5, 4), first.clone()));
    world.kill(0);
    assert_eq!(world.counts(), (Phase::Running, 6, 5));
    assert!(world.uids().iter().all(|uid| !first.contains(uid)));
}

#[test]
fn a_peers_accusation_waits_for_what_the_supervisor_sees() {
    let mut world = supervised(json!({}));
    world.worker(0).report.as_mut().unwrap().ending = Some(bystander(1));
    world.supervisor(0).exit_code = Some(75);
    world.wait(8);
    world.kill(1);
    assert_eq!((world.reasons(), world.created), (vec![Reason::Crashed], 3));
}

#[test]
fn a_reused_pod_that_turns_out_to_have_died_too_is_no_second_failure() {
    let mut world = supervised(json!({}));
    world.obeys_supervisor_orders = false;
    world.kill(0);
    world.worker(1).address = None;
    world.obeys_supervisor_orders = true;
    world.crash(1);
    assert_eq!((world.counts(), world.created), ((Phase::Running, 3, 1), 4));
}

#[test]
fn without_a_log_to_fence_it_no_work_begins_until_every_old_process_is_gone() {
    let mut world = supervised(json!({"checkpointing": null}));
    world.obeys_supervisor_orders = false;
    world.kill(0);
    let attempt = world.job.status.attempt;
    for index in 0..2 {
        let (uid, assignment) = (world.worker(index).uid.clone(), Assignment { attempt, parallelism: 3 });
        world.reassign(PodOrder::Assign { uid, assignment });
    }
    world.wait(3);
    assert!(world.worker(0).is_at(Stage::Idle));
    world.obeys_supervisor_orders = true;
    world.settle();
    assert_eq!(world.counts(), (Phase::Running, attempt, 1));
}

#[test]
fn pods_stay_through_an_edit_unless_it_changes_what_they_are_made_from() {
    let storage = json!({"storage": {"url": "s3://b", "secretName": "keys"}});
    let mut with_function = pipeline("one");
    with_function["steps"][0] = json!({"name": "b", "function": {"image": "f", "schema": "x INT"}});
    for (edit, image, stay) in [
        (json!({"pipeline": pipeline("two")}), "one", true),
        (json!({"parallelism": 4}), "two", true),
        (json!({"pipeline": pipeline("two")}), "two", false),
        (json!({"podTemplate": {"spec": {"priorityClassName": "high"}}}), "one", false),
        (json!({"checkpointing": storage}), "one", false),
        (json!({"pipeline": with_function}), "one", false),
    ] {
        let mut world = supervised(json!({}));
        let first = world.uids();
        world.settings.image = image.into();
        world.edit(edit.clone());
        world.wait(5);
        assert_eq!(world.counts(), (Phase::Running, 2, 0), "{edit}");
        assert_eq!(first.iter().filter(|uid| world.uids().contains(uid)).count(), if stay { 3 } else { 0 }, "{edit}");
    }
}

#[test]
fn pods_that_a_rescale_waits_with_give_way_to_the_replacement_of_a_lost_one() {
    let mut world = supervised(json!({}));
    world.on_create = |worker| {
        (worker.process, worker.report) = (Process::Waiting(Some(Hold::new("Unschedulable", "no room"))), None);
    };
    world.edit(json!({"parallelism": 5}));
    world.wait(5);
    assert_eq!(world.workers.len(), 5);
    world.worker(1).address = None;
    world.crash(1);
    let mut roles: Vec<_> = world.workers.iter().map(|worker| worker.slot.role).collect();
    roles.sort();
    assert_eq!(roles, [0, 1, 2].map(Role::Worker));
}

#[test]
fn an_added_pod_that_fails_is_named_and_tried_again_only_after_a_pause() {
    let mut world = supervised(json!({}));
    world.on_create = |worker| {
        let exit = Exit { explanation: Some("OutOfcpu".into()), ..Exit::default() };
        (worker.process, worker.report) = (Process::Exited(exit), None);
    };
    world.edit(json!({"parallelism": 4}));
    world.wait(65);
    world.assert_is("Stalled", "Crashed", "an added worker cannot start: worker 3 failed: OutOfcpu");
    assert_eq!(world.created, 4);
    world.wait(65);
    assert_eq!((world.counts(), world.created), ((Phase::Running, 1, 0), 5));
}

#[test]
fn a_restore_does_not_wait_for_added_pods_while_its_checkpoint_may_be_collected() {
    let mut world = supervised(json!({}));
    world.on_create = |worker| _ = worker.report.take_if(|_| worker.slot.role != Role::Check);
    world.edit(json!({"parallelism": 4, "restore": {"token": "a", "from": "Checkpoint", "checkpoint": 1}}));
    assert_eq!(world.counts(), (Phase::Restarting, 2, 0));
}
