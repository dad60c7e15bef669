//! The plan against workers that obey their orders, and faults that each test injects.

mod autoscaling;
mod edits;
mod failures;
mod flink;
mod in_place;
mod load;
mod standby;

use serde_json::{Value, json};
use streamjob_api::{
    CheckpointSummary, Duration, Failure, Phase, Reason, RestoredFrom, Status, Timestamp, compact, parse,
    protocol::{Assignment, Ending, JobId, Report, Stage, SupervisorReport},
};

use super::*;

const SILENT: Contact = Contact::Fails { silent_for: Duration::from_secs(5), refused: false };

/// A job and its workers.
struct World {
    job: Job,
    workers: Vec<Worker>,
    settings: Settings,
    now: Timestamp,
    /// What becomes of each new worker.
    on_create: fn(&mut Worker),
    stage_on_order: Stage,
    obeys_supervisor_orders: bool,
    /// How a check ends.
    check_ending: Ending,
    newest: Option<CheckpointSummary>,
    created: u32,
    writes: u32,
}

fn pipeline(sql: &str) -> Value {
    json!({"sources": [{"name": "a", "schema": "x INT", "file": {"path": "in"}}], "steps": [{"name": "b", "sql": sql}], "sinks": [{"name": "c", "stdout": {}}]})
}

impl World {
    /// Three workers of a pipeline that checkpoints, but for the fields in `changes`.
    fn new(changes: Value) -> Self {
        let spec =
            json!({"parallelism": 3, "checkpointing": {"storage": {"url": "s3://b"}}, "pipeline": pipeline("one")});
        let job = Job {
            id: JobId { namespace: "n".into(), name: "j".into(), uid: "u".into() },
            generation: 0,
            spec: parse("spec", &spec),
            suspend: false,
            restarted_at: None,
            status: Status::default(),
            savepoint: SavepointState::Absent,
            refusal: None,
        };
        let settings = Settings {
            default_strategy: None,
            default_storage: None,
            image: "one".into(),
            silence: Duration::from_secs(5),
            progress_interval: Duration::from_secs(10),
        };
        let now = Timestamp::from_second(1_700_000_000).unwrap();
        let mut world = Self {
            job,
            workers: Vec::new(),
            settings,
            now,
            on_create: |_| {},
            stage_on_order: Stage::Running,
            obeys_supervisor_orders: true,
            check_ending: Ending::Checked,
            newest: None,
            created: 0,
            writes: 0,
        };
        world.edit(changes);
        world
    }

    fn edit(&mut self, changes: Value) {
        let mut spec = compact(self.job.spec.as_ref().unwrap());
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.job.suspend = spec["suspend"] == true;
        self.job.spec = parse("spec", &spec);
        self.job.generation += 1;
        self.settle();
    }

    fn wait(&mut self, seconds: u64) {
        self.settle();
        for _ in 0..seconds {
            self.now = Duration::from_secs(1).after(self.now);
            self.settle();
        }
    }

    fn settle(&mut self) {
        for _ in 0..20 {
            let plan = plan(&self.job, &self.workers, &self.settings, self.now);
            let mut orders = pod_orders(&plan.status, &self.workers);
            orders.retain(|order| self.obeys_supervisor_orders || matches!(order, PodOrder::Label { .. }));
            if plan.status == self.job.status && plan.actions.is_empty() && orders.is_empty() {
                return;
            }
            self.writes += u32::from(plan.status != self.job.status);
            self.job.status = parse("status", &compact(&plan.status)).unwrap();
            orders.into_iter().for_each(|order| self.reassign(order));
            plan.actions.into_iter().for_each(|action| self.carry_out(action));
        }
        panic!("the plan does not come to rest: {:#?}", self.job.status);
    }

    fn reassign(&mut self, order: PodOrder) {
        let (PodOrder::Label { uid, .. } | PodOrder::Assign { uid, .. } | PodOrder::Exit { uid, .. }) = &order;
        let worker = self.workers.iter_mut().find(|worker| worker.uid == *uid).unwrap();
        match order {
            PodOrder::Label { slot, .. } => worker.slot = slot,
            PodOrder::Assign { assignment: Assignment { attempt, .. }, .. } => {
                let supervisor = Some(SupervisorReport { attempt, ..SupervisorReport::default() });
                worker.report = Some(Report { supervisor, ..Report::default() });
            }
            PodOrder::Exit { .. } => (worker.address, worker.contact) = (None, Contact::Unknown),
        }
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Create { slots, revision, avoid_nodes } => {
                for slot in slots {
                    self.created += 1;
                    let mut worker = Worker::new(slot, self.created.to_string());
                    worker.node = ["a", "b"].map(String::from).into_iter().find(|node| !avoid_nodes.contains(node));
                    if revision.spec.takes_orders() && !matches!(worker.slot.role, Role::TaskManager(_)) {
                        (worker.address, worker.contact) = ("127.0.0.1:1".parse().ok(), Contact::Answers);
                        worker.report = Some(Report::default());
                    }
                    (self.on_create)(&mut worker);
                    self.workers.push(worker);
                }
            }
            // Nothing confirms the end of a worker that cannot be reached.
            Action::Delete { uid, .. } => self.workers.retain_mut(|worker| {
                worker.deleting |= worker.uid == uid;
                !worker.deleting || worker.contact == SILENT
            }),
            Action::Start { uid, order } => {
                let worker = self.workers.iter_mut().find(|worker| worker.uid == uid).unwrap();
                worker.report = Some(Report {
                    stage: self.stage_on_order,
                    restored_from: self.newest.map(|newest| RestoredFrom { id: newest.id, time: newest.time }),
                    last_checkpoint: self.newest,
                    ending: order.check_only.then(|| self.check_ending.clone()),
                    supervisor: worker.supervisor().cloned(),
                    ..Report::default()
                });
            }
            Action::Stop { .. } => {
                self.commit();
                (0..self.spec().workers()).for_each(|index| self.end(index, Ending::Stopped, 0));
            }
        }
    }

    fn spec(&self) -> streamjob_api::Spec {
        Revision::applied(&self.job.status).unwrap().spec
    }

    fn worker(&mut self, index: u32) -> &mut Worker {
        let attempt = self.job.status.attempt;
        self.workers
            .iter_mut()
            .find(|worker| (worker.slot.attempt, worker.slot.role) == (attempt, Role::Worker(index)))
            .unwrap()
    }

    fn commit(&mut self) {
        let id = self.newest.map_or(1, |newest| newest.id + 1);
        self.newest = Some(CheckpointSummary { id, time: self.now, bytes: 0, duration: Duration::ZERO });
        self.worker(0).report.as_mut().unwrap().last_checkpoint = self.newest;
    }

    fn exit(&mut self, index: u32, exit: Exit) {
        let worker = self.worker(index);
        (worker.process, worker.contact) = (Process::Exited(exit), Contact::Unknown);
    }

    fn end(&mut self, index: u32, ending: Ending, code: i32) {
        self.worker(index).report.as_mut().unwrap().ending = Some(ending);
        match self.worker(index).report.as_mut().unwrap().supervisor.as_mut() {
            Some(supervisor) => supervisor.exit_code = Some(code),
            None => self.exit(index, Exit { code: Some(code), ..Exit::default() }),
        }
    }

    fn crash(&mut self, index: u32) {
        self.exit(index, Exit { code: Some(1), ..Exit::default() });
        self.settle();
    }

    /// The phase, the attempt and the restarts.
    fn counts(&self) -> (Phase, u32, u32) {
        (self.job.status.phase, self.job.status.attempt, self.job.status.restarts)
    }

    fn reasons(&self) -> Vec<Reason> {
        self.job.status.failures.iter().map(|failure| failure.reason).collect()
    }

    /// Asserts which of the three conditions holds, and what it says.
    #[track_caller]
    fn assert_is(&self, kind: &str, reason: &str, part: &str) {
        let conditions = &self.job.status.conditions;
        let holding: Vec<_> = conditions[..3].iter().filter(|condition| condition.status == "True").collect();
        assert!(
            matches!(holding[..], [it] if it.type_ == kind && it.reason == reason && it.message.contains(part)),
            "{holding:#?}"
        );
    }
}

fn bystander(lost: u32) -> Ending {
    Ending::Bystander { lost, message: "no heartbeat".into() }
}

fn fatal(reason: Reason) -> Ending {
    Ending::Failed(Failure::new(reason, "the way out"))
}
