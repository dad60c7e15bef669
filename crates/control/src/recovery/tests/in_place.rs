//! Which pods the next attempt takes over.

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
