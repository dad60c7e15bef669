//! One step of the controller.

use std::hash::{DefaultHasher, Hash, Hasher};

use streamjob_api::{Duration, Hold, Phase, Status, Strategy, StrategyInForce, Timestamp, compact};

use super::{Action, Job, Revision, Role, Settings, Slot, Worker, memory::Memory};

/// Something that happened to the job, told once its status is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Equal to the job's own if there is nothing to write yet.
    pub status: Status,
    /// The plan does or decides something, so it must rest on a live read. Otherwise it at most
    /// reports progress.
    pub decisive: bool,
    /// There is progress that `status` leaves out until `wake`, so more of it changes nothing before.
    pub defers_progress: bool,
    pub events: Vec<Event>,
    pub actions: Vec<Action>,
    /// When to plan again even if nothing changes.
    pub wake: Option<Timestamp>,
}

/// Decides what follows from `job` and `workers`, which are all that carry the job's name.
pub fn plan(job: &Job, workers: &[Worker], settings: &Settings, now: Timestamp) -> Plan {
    let mut planner = Planner {
        job,
        workers,
        settings,
        now,
        status: job.status.clone(),
        memory: Memory::of(&job.status),
        hold: None,
        pending: None,
        spares: false,
        events: Vec::new(),
        actions: Vec::new(),
        wake: None,
    };
    planner.status.observed_generation = Some(job.generation);

    planner.choose_strategy();
    planner.supervise();
    planner.steer();
    planner.choose_strategy();
    planner.arrange();
    planner.explain();
    planner.status.selector =
        Some(format!("streamjob.dev/job={},streamjob.dev/attempt={}", job.id.name, planner.status.attempt));
    planner.finish()
}

/// A plan in the making.
pub(super) struct Planner<'a> {
    pub job: &'a Job,
    pub workers: &'a [Worker],
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub status: Status,
    pub memory: Memory,
    /// What the current attempt waits for.
    pub hold: Option<Hold>,
    /// Where the spec's unapplied edit stands.
    pub pending: Option<Pending>,
    /// The next attempt's workers are wanted ahead of time.
    pub spares: bool,
    pub events: Vec<Event>,
    pub actions: Vec<Action>,
    wake: Option<Timestamp>,
}

pub(super) enum Pending {
    Settling,
    Checking(Box<Revision>),
    Refused(Hold),
}

impl<'a> Planner<'a> {
    /// Whether `wait` has passed since `start`. If not, the driver plans again when it has.
    pub fn due(&mut self, start: Timestamp, wait: Duration) -> bool {
        let time = wait.after(start);
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    pub fn tell(&mut self, warning: bool, what: &Hold) {
        self.events.push(Event { warning, reason: what.reason.clone(), message: what.message.clone() });
    }

    /// The applied revision, if the job has an attempt that has not ended.
    pub fn active(&self) -> Option<Revision> {
        let active = matches!(self.status.phase, Phase::Pending | Phase::Running | Phase::Restarting);
        self.memory.applied.clone().filter(|_| active)
    }

    pub fn strategy(&self) -> Strategy {
        self.status.restart_strategy.map_or(Strategy::None, |in_force| in_force.strategy)
    }

    pub fn occupant(&self, slot: &Slot) -> Option<&'a Worker> {
        self.workers.iter().find(|worker| !worker.gone && worker.slot == *slot)
    }

    pub fn slots(revision: &Revision, attempt: u32) -> Vec<Slot> {
        let id = revision.id();
        (0..revision.spec.workers())
            .map(|index| Slot { revision: id.clone(), attempt, role: Role::Worker(index) })
            .collect()
    }

    /// The current attempt's workers that can be found, with their indexes.
    pub fn current(&self) -> Vec<(u32, &'a Worker)> {
        let find = |uid: &String| self.workers.iter().find(|worker| worker.uid == *uid);
        self.memory.attempt.uids.iter().filter_map(|(index, uid)| Some((*index, find(uid)?))).collect()
    }

    /// From 0 to 1, and the same whenever this attempt's failure is planned.
    pub fn chance(&self) -> f64 {
        let mut hasher = DefaultHasher::new();
        (&self.job.id.uid, self.status.attempt).hash(&mut hasher);
        hasher.finish() as f64 / u64::MAX as f64
    }

    /// Under an invalid spec the last strategy stays in force.
    fn choose_strategy(&mut self) {
        let Ok(spec) = &self.job.spec else { return };
        let checkpointing = self.memory.applied.as_ref().map_or(spec, |applied| &applied.spec).checkpointing.is_some();
        let chosen =
            StrategyInForce::choose(spec.restart_strategy.as_ref(), self.settings.default_strategy, checkpointing);
        self.status.restart_strategy = chosen.ok().or(self.status.restart_strategy);
    }

    fn finish(mut self) -> Plan {
        let (old, old_memory) = (&self.job.status, Memory::of(&self.job.status));
        let decided = self.memory != old_memory || essence(&self.status) != essence(old) || !self.events.is_empty();
        let last_write = self.memory.written_at.unwrap_or(Timestamp::UNIX_EPOCH);
        let progressed = !decided && self.status != *old;
        let defers_progress = progressed && !self.due(last_write, self.settings.progress_interval);
        if decided || progressed && !defers_progress {
            self.memory.written_at = Some(self.now);
            self.status.internal = Some(compact(&self.memory));
        } else {
            self.status = old.clone();
        }
        let decisive = decided || !self.actions.is_empty();
        Plan {
            status: self.status,
            decisive,
            defers_progress,
            events: self.events,
            actions: self.actions,
            wake: self.wake,
        }
    }
}

/// A status without what changes all the time in a steady job, or with each try in an outage.
fn essence(status: &Status) -> Status {
    let mut essence = Status {
        last_checkpoint: None,
        checkpoints: Vec::new(),
        records: None,
        lag: None,
        internal: None,
        ..status.clone()
    };
    essence.conditions.iter_mut().for_each(|condition| condition.message.clear());
    essence
}
