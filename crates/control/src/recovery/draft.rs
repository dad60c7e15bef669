//! The status, events and timer that the passes of a plan write in turn.

use streamjob_api::{Duration, Hold, Phase, Status, Strategy, Timestamp};

use super::{Event, Revision, Worker, evidence::Cause, internal::InternalStatus, observed::Input};

pub struct Draft {
    pub status: Status,
    /// `status.internal`, decoded. It is encoded again once all passes have run.
    pub internal: InternalStatus,
    pub events: Vec<Event>,
    pub timer: Timer,
}

impl Draft {
    pub fn new(status: &Status, now: Timestamp) -> Self {
        Self {
            status: status.clone(),
            internal: InternalStatus::of(status),
            events: Vec::new(),
            timer: Timer { now, wake: None },
        }
    }

    pub fn emit(&mut self, warning: bool, what: &Hold) {
        self.events.push(Event { warning, reason: what.reason.clone(), message: what.message.clone() });
    }

    /// Adds to `status.failures`, which keeps the first failure and the latest nine.
    pub fn record_failure(&mut self, cause: &Cause, time: Timestamp) {
        let failures = &mut self.status.failures;
        if failures.len() >= 10 {
            failures.remove(1);
        }
        failures.push(cause.record(self.status.attempt, time));
    }

    /// The applied revision, if the job has an attempt that has not ended.
    pub fn active(&self) -> Option<Revision> {
        let active = matches!(self.status.phase, Phase::Pending | Phase::Running | Phase::Restarting);
        self.internal.applied.clone().filter(|_| active)
    }

    pub fn strategy(&self) -> Strategy {
        self.status.restart_strategy.map_or(Strategy::None, |in_force| in_force.strategy)
    }

    /// The current attempt's workers that can be found, with their indexes.
    pub fn workers<'a>(&self, input: &Input<'a>) -> Vec<(u32, &'a Worker)> {
        let find = |uid: &String| input.workers.iter().find(|worker| worker.uid == *uid);
        self.internal.attempt.uids.iter().filter_map(|(index, uid)| Some((*index, find(uid)?))).collect()
    }
}

/// Keeps the earliest deadline that a pass has asked about and that is still ahead.
pub struct Timer {
    now: Timestamp,
    pub wake: Option<Timestamp>,
}

impl Timer {
    /// Whether `wait` has passed since `start`. If not, the driver plans again when it has.
    pub fn has_elapsed(&mut self, start: Timestamp, wait: Duration) -> bool {
        let time = wait.after(start);
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }
}
