//! The pass that creates, starts, stops and deletes workers until they match the status.

use std::net::SocketAddr;

use streamjob_api::{
    Duration, Hold, Phase, Spec, Timestamp,
    protocol::{Peer, Site, Stage, StartOrder, StopOrder},
};

use super::{
    Action, Process, Revision, Role, SavepointState, Slot, Worker, draft::Draft, edit::Pending, flink, in_place,
    observed::Input, standby, supervise::Supervision,
};

/// How long the other containers of a completed job's pods get to end by themselves.
const LINGER: Duration = Duration::from_secs(10);
/// Long enough for the job to count as stalled, and for the autoscaler to withdraw its request.
const RETRY_PAUSE: Duration = Duration::from_secs(70);

/// Returns the actions that bring the workers in line with the draft, and what the current attempt waits for.
pub fn run(
    input: &Input,
    draft: &mut Draft,
    supervision: Supervision,
    pending: Option<&Pending>,
) -> (Vec<Action>, Option<Hold>) {
    let Supervision { hold, wants_spares } = supervision;
    let mut pass = ReconcilePass { input, draft, wants_spares, hold, added: Vec::new(), actions: Vec::new() };
    pass.reconcile(pending);
    (pass.actions, pass.hold)
}

struct ReconcilePass<'a> {
    input: &'a Input<'a>,
    draft: &'a mut Draft,
    wants_spares: bool,
    hold: Option<Hold>,
    /// The slots that a rescale is about to add.
    added: Vec<Slot>,
    actions: Vec<Action>,
}

impl ReconcilePass<'_> {
    fn reconcile(&mut self, pending: Option<&Pending>) {
        let mut wanted = Vec::new();
        self.draft.status.workers = 0;
        if let Some(revision) = self.draft.active() {
            self.reconcile_attempt(&revision);
            wanted.extend(
                flink::task_managers(self.input, self.draft, &revision).iter().map(|worker| worker.slot.clone()),
            );
            if revision.capabilities().takes_orders {
                wanted.extend(self.reconcile_spares(&revision));
            }
        }
        match pending {
            Some(Pending::Checking(revision)) => wanted.push(self.reconcile_check(revision)),
            Some(Pending::AddingWorkers(revision, slots)) if !self.is_recovering() => {
                self.create(revision, slots.clone());
                wanted.extend(slots.iter().cloned());
                self.added.clone_from(slots);
            }
            _ => {}
        }
        self.delete_unwanted(&wanted);
    }

    /// Whether the job may need new pods in order to go on. Those of a rescale must not take their room.
    fn is_recovering(&self) -> bool {
        let attempt = &self.draft.internal.attempt;
        attempt.stopping_since.is_none() && (!attempt.ordered || attempt.suspected_since.is_some())
    }

    /// Creates the pods that the next attempt should find waiting, and returns the slots to keep for it.
    fn reconcile_spares(&mut self, revision: &Revision) -> Vec<Slot> {
        let all = || revision.slots(self.draft.status.attempt + 1);
        let needed = match standby::wants_standby(self.input, self.draft) {
            true => all(),
            false if self.wants_spares => in_place::slots_to_replace(self.input, self.draft, revision),
            false => Vec::new(),
        };
        let kept = if self.input.has_standby() { all() } else { needed.clone() };
        self.create(revision, needed);
        kept
    }

    /// Creates and starts the pod that checks an edit, and returns its slot.
    fn reconcile_check(&mut self, revision: &Revision) -> Slot {
        let slot = revision.check_slot();
        self.create(revision, vec![slot.clone()]);
        if let Some(checker) = self.input.worker_in(&slot).filter(|checker| checker.process == Process::Running) {
            self.order(revision, checker, Vec::new());
        }
        slot
    }

    fn delete_unwanted(&mut self, wanted: &[Slot]) {
        let active = self.draft.active().is_some();
        for worker in self.input.workers.iter().filter(|worker| !worker.gone && !worker.deleting) {
            let current = self.draft.internal.attempt.uids.values().any(|uid| *uid == worker.uid);
            let keep = match current {
                true => active || self.keeps_log_of(worker),
                false if self.draft.internal.unexplained.as_ref().is_some_and(|it| it.uid == worker.uid) => true,
                false if self.added.contains(&worker.slot) && worker.has_stopped() => !self.is_retry_due(),
                false => wanted.contains(&worker.slot) && worker.disruption.is_none() && !self.is_dead_spare(worker),
            };
            if !keep && worker.slot.attempt == self.draft.status.attempt + 1 {
                self.draft.internal.attempt.dropped_spares.insert(worker.uid.clone());
            }
            if !keep || self.draft.internal.attempt.dropped_spares.contains(&worker.uid) {
                let at_once = worker.is_silent(self.input.settings.silence) && worker.disruption.is_none()
                    || worker.slot.role == Role::Check;
                self.actions.push(Action::Delete { uid: worker.uid.clone(), at_once });
            }
        }
    }

    /// An added pod that has failed is kept for a while, since the next may fail as fast.
    fn is_retry_due(&mut self) -> bool {
        let since = self.draft.internal.held_since.unwrap_or(self.input.now);
        self.draft.timer.has_elapsed(since, RETRY_PAUSE)
    }

    /// Whether this is a spare that died and should be replaced. One that is about to take over is kept, so that
    /// its death counts as a failure.
    fn is_dead_spare(&self, worker: &Worker) -> bool {
        worker.slot.role != Role::Check && worker.has_stopped() && (self.hold.is_some() || !self.wants_spares)
    }

    fn keeps_log_of(&mut self, worker: &Worker) -> bool {
        let Some(end) = self.draft.internal.end.clone() else { return false };
        match self.draft.status.phase {
            Phase::Completed => !worker.lingers || !self.draft.timer.has_elapsed(end.time, LINGER),
            Phase::Failed => {
                // A supervisor that cannot be reached cannot be told to exit.
                let runs_on = worker.supervisor().is_some_and(|supervisor| !supervisor.exiting)
                    && worker.address.is_some()
                    && worker.is_silent(self.input.settings.silence);
                let is_over = worker.has_stopped() || worker.ending().is_some();
                end.culprit.as_ref() == Some(&worker.uid) && is_over && !runs_on
            }
            _ => false,
        }
    }

    fn reconcile_attempt(&mut self, revision: &Revision) {
        let (capabilities, current) = (revision.capabilities(), self.draft.workers(self.input));
        let task_managers = flink::task_managers(self.input, self.draft, revision);
        let counted = if capabilities.task_managers.is_some() {
            task_managers.clone()
        } else {
            current.iter().map(|(_, worker)| *worker).collect()
        };
        // A worker's own report may come before its kubelet's.
        let runs = |worker: &Worker| worker.process == Process::Running || worker.is_at(Stage::Running);
        self.draft.status.workers =
            counted.iter().filter(|worker| runs(worker) && !worker.has_stopped()).count() as u32;
        let delay_is_over = self
            .draft
            .internal
            .attempt
            .not_before
            .is_none_or(|time| self.draft.timer.has_elapsed(time, Duration::ZERO));
        if delay_is_over {
            self.draft.status.next_restart_time = None;
        }
        let blocker = self.blocker(revision);
        if self.draft.internal.attempt.stopping_since.is_some() {
            let restore = self.input.job.spec.as_ref().ok().and_then(|spec| spec.restore.as_ref());
            let is_new = |token| self.draft.internal.spent_restore.as_ref() != Some(token);
            let keep_checkpoints =
                restore.is_some_and(|restore| restore.checkpoint.is_some() && is_new(&restore.token));
            return self.stop(&current, StopOrder { finished: false, keep_checkpoints });
        }
        if capabilities.takes_orders || delay_is_over && blocker.is_none() {
            let slots = (0..).zip(revision.slots(self.draft.status.attempt));
            let new = slots.filter(|(index, _)| !self.draft.internal.attempt.uids.contains_key(index));
            self.create(revision, new.map(|(_, slot)| slot).collect());
        }
        let lacking = flink::missing_task_managers(self.input, self.draft, revision);
        let lacks_pods = !lacking.is_empty() || self.wants_spares;
        if blocker.is_none() && self.draft.internal.attempt.suspected_since.is_none() {
            self.create(revision, lacking);
        }
        let complete = current.len() == capabilities.workers as usize;
        let peers: Option<Vec<_>> = current.iter().map(|(_, worker)| peer(worker)).collect();
        if let Some(peers) =
            peers.filter(|_| complete && blocker.is_none() && self.draft.internal.attempt.suspected_since.is_none())
        {
            for (_, worker) in &current {
                self.draft.internal.attempt.ordered |= self.order(revision, worker, peers.clone());
            }
        }
        if complete
            && capabilities.completes_by_exiting
            && current.iter().all(|(_, worker)| worker.has_exited_normally())
        {
            self.stop(&current, StopOrder { finished: true, ..StopOrder::default() });
        }
        let refusal = self.input.job.refusal.clone().filter(|_| !complete || lacks_pods);
        let held = current.iter().find_map(|(index, worker)| {
            worker.hold().map(|hold| Hold::new(&hold.reason, format!("worker {index}: {}", hold.message)))
        });
        let unplaced = task_managers.iter().find_map(|worker| worker.hold());
        let unplaced = unplaced.map(|hold| Hold::new(&hold.reason, format!("a TaskManager: {}", hold.message)));
        self.hold = self.hold.take().or(refusal).or(unplaced).or(held).or(blocker);
    }

    /// The Savepoint that `revision` has yet to restore from, if that is the one that the driver looked up.
    fn savepoint(&self, revision: &Revision) -> Option<(&String, &SavepointState)> {
        let name = self.input.job.spec.as_ref().ok()?.restore.as_ref()?.savepoint.as_ref()?;
        let same = revision.spec.restore.as_ref()?.savepoint.as_ref() == Some(name);
        (same && self.draft.internal.has_new_restore(revision)).then_some((name, &self.input.job.savepoint))
    }

    /// What must be over before this attempt's work may begin.
    fn blocker(&self, revision: &Revision) -> Option<Hold> {
        if self.draft.internal.attempt.ordered {
            return None;
        }
        if let Some((name, SavepointState::Pending)) = self.savepoint(revision) {
            let message =
                format!("waiting for Savepoint {name} to be ready; if this job has restored from it before, delete it");
            return Some(Hold::new("SavepointNotReady", message));
        }
        // An old worker that the checkpoint log does not fence must be seen to stop.
        let is_old = |worker: &&Worker| {
            let earlier = worker.slot.attempt < self.draft.status.attempt || worker.slot.revision.is_empty();
            let unfenced = !revision.capabilities().is_fenced
                || !worker.slot.revision.is_empty() && worker.slot.attempt <= self.draft.internal.last_unfenced;
            // A JobManager may still run after its sidecar, whose exit counts as the worker's, has ended.
            let lives = !worker.has_stopped()
                || revision.capabilities().ends_apart_from_sidecar && worker.lingers && !worker.gone;
            earlier && unfenced && worker.slot.role != Role::Check && lives
        };
        let old = self.input.workers.iter().find(is_old)?;
        let way_out =
            old.node.as_ref().map(|node| format!("; if node {node} is gone for good: kubectl delete node {node}"));
        let message =
            format!("waiting for the workers of attempt {} to stop{}", old.slot.attempt, way_out.unwrap_or_default());
        Some(Hold::new(OLD_WORKERS, message))
    }

    fn create(&mut self, revision: &Revision, mut slots: Vec<Slot>) {
        slots.retain(|slot| self.input.worker_in(slot).is_none());
        if !slots.is_empty() {
            let mut avoid_nodes: Vec<_> = self.draft.internal.avoid.keys().cloned().collect();
            let is_standby = !self.wants_spares
                && slots[0].attempt > self.draft.status.attempt
                && self.draft.internal.applied.as_ref() == Some(revision);
            if avoid_nodes.is_empty() && is_standby {
                // Keep standbys off the current workers' nodes, so that one lost node does not take both.
                avoid_nodes.extend(self.draft.workers(self.input).iter().filter_map(|(_, worker)| worker.node.clone()));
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
            job: self.input.job.id.clone(),
            attempt: worker.slot.attempt,
            spec: Spec { pod_template: None, ..revision.spec.clone() },
            peers,
            not_before: self.draft.internal.attempt.not_before.filter(|_| !check_only).unwrap_or(Timestamp::UNIX_EPOCH),
            last_checkpoint: self.draft.status.last_checkpoint.map(|checkpoint| checkpoint.id),
            savepoint_url: match self.savepoint(revision) {
                Some((_, SavepointState::Ready(url))) => Some(url.clone()),
                _ => None,
            },
            restore_spent: revision.restore_token().is_some() && !self.draft.internal.has_new_restore(revision),
            note: self.draft.internal.note.as_ref().and_then(|note| note.parse().ok()),
            strategy: self.draft.status.restart_strategy.map(|in_force| in_force.to_string()).unwrap_or_default(),
            restart_strategy: Some(self.draft.strategy()),
            silence: self.input.settings.silence,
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

/// The reason of the wait for old workers. That is an ordinary part of a restart, so it causes no event.
pub const OLD_WORKERS: &str = "OldWorkersRunning";

fn peer(worker: &Worker) -> Option<Peer> {
    let (control, report) = (worker.address?, worker.live_report()?);
    Some(Peer { control, data: SocketAddr::new(control.ip(), report.data_port) })
}
