//! The autoscaler's choices, as the plan carries them out.

use streamjob_api::{AutoscalingStatus, Hold, Invalid, WorkerLoad};

use super::*;
use crate::autoscaler::tests::{
    LOOK,
    days::{Controller, DAYS, MAX},
    worker,
};

fn autoscaled(parallelism: u32) -> World {
    let mut world = World::new(json!({"parallelism": parallelism, "autoscaling": {"min": 1, "max": MAX}}));
    world.wait(4);
    world.commit();
    world.settle();
    world
}

impl World {
    fn autoscaling(&self) -> AutoscalingStatus {
        self.job.status.autoscaling.clone().unwrap()
    }

    /// The workers that run, and the reason for their number.
    #[track_caller]
    fn assert_sized(&self, workers: u32, reason: &str) {
        let status = self.autoscaling();
        assert_eq!((self.spec().parallelism, status.parallelism, &*status.reason), (workers, workers, reason));
    }

    /// The current workers report that they are this busy, for `seconds`.
    fn work(&mut self, busy: f64, seconds: u64) {
        for index in 0..self.spec().parallelism {
            self.worker(index).report.as_mut().unwrap().load = Some(worker(busy, 1000.0));
        }
        self.wait(seconds);
    }

    /// Until the autoscaler has decided, and its choice is about to be applied.
    fn overload(&mut self) {
        for _ in 0..300 {
            if self.autoscaling().parallelism != self.spec().parallelism {
                return;
            }
            self.work(1.0, 1);
        }
        panic!("no more workers were asked for: {:?}", self.autoscaling());
    }
}

impl Controller for World {
    fn step(&mut self, loads: Vec<WorkerLoad>, is_outage: bool) -> AutoscalingStatus {
        for (index, load) in (0..).zip(loads) {
            let report = self.worker(index).report.as_mut().unwrap();
            (report.load, report.hold) = (Some(load), is_outage.then(|| Hold::new(Hold::SINK_UNAVAILABLE, "down")));
        }
        self.now = LOOK.after(self.now);
        self.commit();
        let attempt = self.job.status.attempt;
        self.settle();
        if self.autoscaling().parallelism != self.job.status.workers {
            self.wait(4);
            assert_eq!(
                (self.counts(), self.job.status.workers),
                ((Phase::Running, attempt + 1, 0), self.autoscaling().parallelism)
            );
        }
        self.autoscaling()
    }
}

/// Whole days take the plan minutes in a debug build, so these are the hours in which something happens.
#[test]
fn the_eventful_hours_of_the_simulated_days_go_well_through_the_plan() {
    let hours = [(3.0, 4.5), (7.9, 8.5), (11.9, 12.6), (10.7, 11.5), (10.7, 11.5), (10.3, 11.0)];
    for (day, hours) in DAYS.iter().zip(hours) {
        let mut world = autoscaled(day.ideal(hours.0));
        let outcome = day.run(1, hours, &mut world);
        assert!(!outcome.rescales.is_empty(), "{}", day.name);
        let allowed = (hours.1 - hours.0) * 360.0 + 10.0 * (outcome.rescales.len() + 2) as f64;
        assert!(f64::from(world.writes) <= allowed, "{}: {} writes", day.name, world.writes);
    }
}

#[test]
fn a_rescale_is_an_event_and_spends_no_restart() {
    let mut world = autoscaled(1);
    world.work(1.0, 40);
    world.now = Duration::from_secs(60).after(world.now);
    let Plan { events, .. } = plan(&world.job, &world.workers, &world.settings, world.now);
    assert!(matches!(&events[..], [it] if it.reason == "ScalingUp" && !it.warning), "{events:?}");
    world.wait(4);
    world.assert_sized(2, "ScalingUp");
    assert_eq!(world.counts(), (Phase::Running, 2, 0));
}

#[test]
fn a_load_that_swings_across_a_threshold_is_written_once_in_ten_seconds() {
    let mut world = autoscaled(2);
    let before = world.writes;
    for step in 0..150 {
        world.commit();
        world.work([0.2, 0.9, 0.6][step % 3], 2);
    }
    assert!(world.writes - before <= 31, "{} writes", world.writes - before);
    world.assert_sized(2, "SetBySpec");
}

#[test]
fn edits_of_the_bounds_and_of_parallelism_apply_at_once_and_only_a_new_number_restarts() {
    let mut world = autoscaled(3);
    let cases = [
        (json!({"autoscaling": {"min": 2, "max": 8, "catchUpTime": "1m"}}), 3, 1),
        (json!({"autoscaling": {"min": 4, "max": 8}}), 4, 2),
        (json!({"autoscaling": {"min": 1, "max": 8}}), 4, 2),
        (json!({"autoscaling": {"min": 1, "max": 2}}), 2, 3),
        (json!({"autoscaling": {"min": 1, "max": 8}, "parallelism": 5}), 5, 4),
        (json!({"parallelism": 20}), 8, 5),
        (json!({"autoscaling": null}), 20, 6),
        (json!({"autoscaling": {"min": 1, "max": 32}}), 20, 6),
    ];
    for (changes, workers, attempt) in cases {
        world.edit(changes.clone());
        world.wait(4);
        assert_eq!((world.spec().parallelism, world.counts()), (workers, (Phase::Running, attempt, 0)), "{changes}");
        assert_eq!(world.job.status.autoscaling.is_some(), changes != json!({"autoscaling": null}));
    }
}

#[test]
fn the_chosen_number_outlasts_a_suspension_an_interruption_and_an_invalid_spec() {
    let mut world = autoscaled(1);
    world.overload();
    world.wait(4);
    world.edit(json!({"suspend": true}));
    world.edit(json!({"suspend": false}));
    world.assert_sized(2, "ScalingUp");

    (world.job.status, world.workers) = (interrupted(world.job.status.clone()), Vec::new());
    world.settle();
    world.assert_sized(2, "ScalingUp");

    world.job.spec = Err(Invalid::new("spec.autoscaling.min", "wrong"));
    world.work(1.0, 100);
    world.assert_sized(2, "ScalingUp");
}

#[test]
fn nothing_is_decided_while_an_edit_is_refused() {
    let mut world = autoscaled(1);
    world.check_ending = fatal(Reason::InvalidSpec);
    world.edit(json!({"pipeline": pipeline("two")}));
    world.work(1.0, 100);
    world.assert_sized(1, "SetBySpec");
}

#[test]
fn workers_that_report_no_load_keep_their_number_and_the_status_tells_the_way_out() {
    let mut world = autoscaled(3);
    world.wait(40);
    world.assert_sized(3, "LoadUnknown");
    assert!(world.autoscaling().message.contains("Request a restart"));
}

#[test]
fn pods_that_cannot_be_scheduled_are_withdrawn_before_the_job_stalls_and_tried_again() {
    let mut world = autoscaled(2);
    world.on_create = |worker| {
        worker.process = Process::Waiting(Some(Hold::new("Unschedulable", "Insufficient cpu.")));
        (worker.address, worker.contact, worker.report) = (None, Contact::Unknown, None);
    };
    world.overload();
    for _ in 0..100 {
        world.wait(1);
        assert_eq!(world.job.status.condition("Stalled").unwrap().status, "False");
    }
    world.assert_sized(2, "WorkersCannotStart");
    assert!(world.autoscaling().message.contains("Insufficient cpu. The next try is in 2m"));
    assert_eq!((world.counts(), world.workers.len()), ((Phase::Running, 1, 0), 2));
    world.assert_is("Ready", "Running", "2 workers");

    world.on_create = |_| {};
    world.overload();
    world.wait(4);
    world.assert_sized(4, "ScalingUp");
}

#[test]
fn a_rescale_that_is_rolled_back_leaves_the_job_ready_and_is_not_repeated() {
    let mut world = autoscaled(1);
    world.overload();
    world.wait(4);
    for _ in 0..3 {
        assert_eq!(world.spec().parallelism, 2);
        world.crash(1);
        world.wait(15);
    }
    world.commit();
    world.work(1.0, 200);
    world.assert_sized(1, "RescaleRolledBack");
    world.assert_is("Ready", "Running", "1 worker");
}

#[test]
fn a_rescale_that_is_still_to_come_does_not_revive_a_job_that_ends() {
    for (ending, phase) in [(Ending::Completed, Phase::Completed), (fatal(Reason::BadRecord), Phase::Failed)] {
        let mut world = autoscaled(1);
        world.overload();
        world.end(0, ending, 0);
        world.wait(60);
        assert_eq!(world.counts(), (phase, 1, 0));
        world.assert_sized(1, "JobEnded");
    }
}
