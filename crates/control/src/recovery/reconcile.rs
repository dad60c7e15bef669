//! The workers that the status calls for, and the orders that they lack.

use std::net::SocketAddr;

use streamjob_api::{
    Duration, Hold, Phase, Spec, Timestamp,
    protocol::{Peer, Site, Stage, StartOrder, StopOrder},
};

use super::{
    Process, Revision, Role, SavepointState, Slot, Worker,
    attempt::program_is_done,
    plan::{Pending, Planner},
};

/// How long the other containers of a completed job's pods get to end by themselves.
const LINGER: Duration = Duration::from_secs(10);

/// Something for the driver to do. Doing it twice, or late, does no harm.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create {
        slots: Vec<Slot>,
        revision: Box<Revision>,
        avoid_nodes: Vec<String>,
    },
    /// `at_once` is for a worker that would not notice being asked.
    Delete {
        uid: String,
        at_once: bool,
    },
    /// The driver fills in the order's `site`.
    Start {
        uid: String,
        order: Box<StartOrder>,
    },
    Stop {
        uid: String,
        order: StopOrder,
    },
}

impl Planner<'_> {
    pub fn arrange(&mut self) {
        let mut wanted = Vec::new();
        self.status.workers = 0;
        if let Some(revision) = self.active() {
            self.arrange_attempt(&revision);
            wanted.extend(self.task_managers(&revision).iter().map(|worker| worker.slot.clone()));
            if (self.spares || self.wants_standby()) && revision.spec.takes_orders() {
                let spares = Self::slots(&revision, self.status.attempt + 1);
                self.create(&revision, spares.clone());
                wanted.extend(spares);
            }
        }
        if let Some(Pending::Checking(revision)) = &self.pending {
            let (revision, slot) = (revision.clone(), Slot::check(revision));
            self.create(&revision, vec![slot.clone()]);
            if let Some(checker) = self.occupant(&slot).filter(|checker| checker.process == Process::Running) {
                self.order(&revision, checker, Vec::new());
            }
            wanted.push(slot);
        }
        let active = self.active().is_some();
        for worker in self.workers.iter().filter(|worker| !worker.gone && !worker.deleting) {
            let current = self.memory.attempt.uids.values().any(|uid| *uid == worker.uid);
            let keep = match current {
                true => active || self.keeps_log_of(worker),
                false if self.memory.unexplained.as_ref().is_some_and(|it| it.uid == worker.uid) => true,
                false => wanted.contains(&worker.slot) && worker.disruption.is_none() && !self.is_spent_spare(worker),
            };
            if !keep && worker.slot.attempt == self.status.attempt + 1 {
                self.memory.attempt.dropped_spares.insert(worker.uid.clone());
            }
            if !keep || self.memory.attempt.dropped_spares.contains(&worker.uid) {
                let at_once = worker.is_silent(self.settings.silence) && worker.disruption.is_none()
                    || worker.slot.role == Role::Check;
                self.actions.push(Action::Delete { uid: worker.uid.clone(), at_once });
            }
        }
    }

    /// A spare that died is replaced, unless it is about to take over and so be a failure.
    fn is_spent_spare(&self, worker: &Worker) -> bool {
        worker.slot.role != Role::Check && worker.has_stopped() && (self.hold.is_some() || !self.spares)
    }

    fn keeps_log_of(&mut self, worker: &Worker) -> bool {
        let Some(end) = self.memory.end.clone() else { return false };
        match self.status.phase {
            Phase::Completed => !worker.lingers || !self.due(end.time, LINGER),
            Phase::Failed => {
                end.culprit.as_ref() == Some(&worker.uid) && (worker.has_stopped() || worker.ending().is_some())
            }
            _ => false,
        }
    }

    fn arrange_attempt(&mut self, revision: &Revision) {
        let (spec, current) = (&revision.spec, self.current());
        let task_managers = self.task_managers(revision);
        let counted = if spec.flink.is_some() {
            task_managers.clone()
        } else {
            current.iter().map(|(_, worker)| *worker).collect()
        };
        // A worker's own report may come before its kubelet's.
        let runs = |worker: &Worker| worker.process == Process::Running || worker.is_at(Stage::Running);
        self.status.workers = counted.iter().filter(|worker| runs(worker) && !worker.has_stopped()).count() as u32;
        let delay_is_over = self.memory.attempt.not_before.is_none_or(|time| self.due(time, Duration::ZERO));
        if delay_is_over {
            self.status.next_restart_time = None;
        }
        let obstacle = self.obstacle(revision);
        if self.memory.attempt.stopping_since.is_some() {
            let restore = self.job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref());
            let is_new = |token| self.memory.spent_restore.as_ref() != Some(token);
            let keep_checkpoints =
                restore.is_some_and(|restore| restore.checkpoint.is_some() && is_new(&restore.token));
            return self.stop(&current, StopOrder { finished: false, keep_checkpoints });
        }
        if spec.takes_orders() || delay_is_over && obstacle.is_none() {
            let slots = (0..).zip(Self::slots(revision, self.status.attempt));
            let new = slots.filter(|(index, _)| !self.memory.attempt.uids.contains_key(index));
            self.create(revision, new.map(|(_, slot)| slot).collect());
        }
        let lacking = self.missing_task_managers(revision);
        let lacks_pods = !lacking.is_empty() || self.spares;
        if obstacle.is_none() && self.memory.attempt.troubled_since.is_none() {
            self.create(revision, lacking);
        }
        let complete = current.len() == spec.workers() as usize;
        let peers: Option<Vec<_>> = current.iter().map(|(_, worker)| peer(worker)).collect();
        if let Some(peers) =
            peers.filter(|_| complete && obstacle.is_none() && self.memory.attempt.troubled_since.is_none())
        {
            for (_, worker) in &current {
                self.memory.attempt.ordered |= self.order(revision, worker, peers.clone());
            }
        }
        if complete && spec.program.is_some() && current.iter().all(|(_, worker)| program_is_done(worker)) {
            self.stop(&current, StopOrder { finished: true, ..StopOrder::default() });
        }
        let refusal = self.job.refusal.clone().filter(|_| !complete || lacks_pods);
        let held = current.iter().find_map(|(index, worker)| {
            worker.hold().map(|hold| Hold::new(&hold.reason, format!("worker {index}: {}", hold.message)))
        });
        let unplaced = task_managers.iter().find_map(|worker| worker.hold());
        let unplaced = unplaced.map(|hold| Hold::new(&hold.reason, format!("a TaskManager: {}", hold.message)));
        self.hold = self.hold.take().or(refusal).or(unplaced).or(held).or(obstacle);
    }

    /// The Savepoint that `revision` has yet to restore from, if that is the one that the driver looked up.
    fn savepoint(&self, revision: &Revision) -> Option<(&String, &SavepointState)> {
        let name = self.job.spec.as_ref().ok()?.restore.as_ref()?.savepoint.as_ref()?;
        let same = revision.spec.restore.as_ref()?.savepoint.as_ref() == Some(name);
        (same && self.is_unspent(revision)).then_some((name, &self.job.savepoint))
    }

    /// What must be over before this attempt's work may begin.
    fn obstacle(&self, revision: &Revision) -> Option<Hold> {
        if self.memory.attempt.ordered {
            return None;
        }
        if let Some((name, SavepointState::Pending)) = self.savepoint(revision) {
            let message =
                format!("waiting for Savepoint {name} to be ready; if this job has restored from it before, delete it");
            return Some(Hold::new("SavepointNotReady", message));
        }
        // Only the log can fence an old worker. Without one, it has to be seen to stop.
        let is_old = |worker: &&Worker| {
            let earlier = worker.slot.attempt < self.status.attempt || worker.slot.revision.is_empty();
            let unfenced = !revision.spec.is_fenced()
                || !worker.slot.revision.is_empty() && worker.slot.attempt <= self.memory.last_unfenced;
            // A JobManager may outlive the sidecar by which it is judged.
            let lives = !worker.has_stopped() || revision.spec.flink.is_some() && worker.lingers && !worker.gone;
            earlier && unfenced && worker.slot.role != Role::Check && lives
        };
        let old = self.workers.iter().find(is_old)?;
        let way_out =
            old.node.as_ref().map(|node| format!("; if node {node} is gone for good: kubectl delete node {node}"));
        let message =
            format!("waiting for the workers of attempt {} to stop{}", old.slot.attempt, way_out.unwrap_or_default());
        Some(Hold::new(OLD_WORKERS, message))
    }

    fn create(&mut self, revision: &Revision, mut slots: Vec<Slot>) {
        slots.retain(|slot| self.occupant(slot).is_none());
        if !slots.is_empty() {
            let mut avoid_nodes: Vec<_> = self.memory.avoid.keys().cloned().collect();
            if avoid_nodes.is_empty() && !self.spares && slots[0].attempt > self.status.attempt {
                // A standby is of most use if it does not go down with the workers that it stands by.
                avoid_nodes.extend(self.current().iter().filter_map(|(_, worker)| worker.node.clone()));
            }
            self.actions.push(Action::Create { slots, revision: Box::new(revision.clone()), avoid_nodes });
        }
    }

    /// Orders `worker` to start if it is idle, and tells whether it was.
    fn order(&mut self, revision: &Revision, worker: &Worker, peers: Vec<Peer>) -> bool {
        let check_only = worker.slot.role == Role::Check;
        if !worker.is_at(Stage::Idle)
            || check_only && matches!(self.savepoint(revision), Some((_, SavepointState::Pending)))
        {
            return false;
        }
        let order = StartOrder {
            job: self.job.id.clone(),
            attempt: worker.slot.attempt,
            spec: Spec { pod_template: None, ..revision.spec.clone() },
            peers,
            not_before: self.memory.attempt.not_before.filter(|_| !check_only).unwrap_or(Timestamp::UNIX_EPOCH),
            last_checkpoint: self.status.last_checkpoint.map(|checkpoint| checkpoint.id),
            savepoint_url: match self.savepoint(revision) {
                Some((_, SavepointState::Ready(url))) => Some(url.clone()),
                _ => None,
            },
            restore_spent: revision.restore_token().is_some() && !self.is_unspent(revision),
            note: self.memory.note.as_ref().and_then(|note| note.parse().ok()),
            strategy: self.status.restart_strategy.map(|in_force| in_force.to_string()).unwrap_or_default(),
            restart_strategy: Some(self.strategy()),
            silence: self.settings.silence,
            site: Site::default(),
            check_only,
        };
        self.actions.push(Action::Start { uid: worker.uid.clone(), order: Box::new(order) });
        true
    }

    fn stop(&mut self, current: &[(u32, &Worker)], order: StopOrder) {
        if let Some((_, worker)) = current.iter().find(|(_, worker)| worker.is_at(Stage::Running)) {
            self.actions.push(Action::Stop { uid: worker.uid.clone(), order });
        }
    }
}

/// The reason of a hold that is an ordinary part of a restart, until it lasts.
pub(super) const OLD_WORKERS: &str = "OldWorkersRunning";

fn peer(worker: &Worker) -> Option<Peer> {
    let (control, report) = (worker.address?, worker.live_report()?);
    Some(Peer { control, data: SocketAddr::new(control.ip(), report.data_port) })
}
