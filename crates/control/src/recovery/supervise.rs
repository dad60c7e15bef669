//! Watching the current attempt: whether it runs, is complete, or has failed.

use streamjob_api::{
    Duration, Hold, Phase, Reason, Strategy, Timestamp,
    protocol::{Ending, Stage},
};

use super::{
    Contact, Process, Revision, Worker,
    evidence::{Cause, Rank},
    memory::End,
    plan::Planner,
    rollback::CRASH_LOOP,
};

/// How long a sign of death waits for a better explanation.
const EVIDENCE_WAIT: Duration = Duration::from_secs(2);
/// The same, for an exit that the kubelet will see at its next look.
const RELIST_WAIT: Duration = Duration::from_secs(1);
/// The same, while a process has ended and a busy kubelet has yet to say how.
const KUBELET_WAIT: Duration = Duration::from_secs(10);
/// The same, while a worker that is being taken away makes a last checkpoint.
const LAST_CHECKPOINT_WAIT: Duration = Duration::from_secs(25);
/// Slows a run of disruptions, since a node under pressure may turn each new pod away at once.
const CHURN_PAUSE: Duration = Duration::from_secs(10);
/// When a cut between us and all workers heals, the old ones may answer a poll later than the new.
const POLL_SKEW: Duration = Duration::from_millis(1500);
/// Without checkpoints, running for this long is what ends a streak of failures.
const STEADY: Duration = Duration::from_secs(60);
/// By then Kubernetes has itself marked a lost node.
const AVOID_FOR: Duration = Duration::from_secs(300);

impl Planner<'_> {
    pub fn supervise(&mut self) {
        let now = self.now;
        self.memory.avoid.retain(|_, since| AVOID_FOR.after(*since) > now);
        let workers = self.workers;
        self.memory
            .attempt
            .dropped_spares
            .retain(|uid| workers.iter().any(|worker| worker.uid == *uid && !worker.gone));
        self.explain_handover();
        let Some(revision) = self.active() else { return };
        self.adopt(&revision);
        self.read_progress(&revision);
        if self.memory.attempt.stopping_since.is_some()
            || revision.spec.flink.is_some() && self.roll_back(false)
            || self.roll_back_if_held(&revision)
        {
            return;
        }
        if self.is_complete(&revision) {
            return self.complete(&revision);
        }
        let current = self.current();
        if current.iter().any(|(_, worker)| worker.ending() == Some(&Ending::Completed)) {
            return;
        }
        match self.best_cause(&revision) {
            Some(cause) => self.weigh(&revision, cause),
            None if let Some(cause) = self.failed_task_manager(&revision) => self.fail(&revision, cause, now),
            None => self.listen(&revision),
        }
    }

    pub fn adopt(&mut self, revision: &Revision) {
        for (index, slot) in (0..).zip(Self::slots(revision, self.status.attempt)) {
            if let Some(worker) = self.occupant(&slot) {
                self.memory.attempt.uids.entry(index).or_insert_with(|| worker.uid.clone());
            }
        }
        if !revision.spec.takes_orders() {
            // The kubelet tells that it is shutting down or evicting only once the whole pod has ended.
            let done = self.current().into_iter().filter(|(_, worker)| program_is_done(worker));
            for (index, worker) in done {
                let since = *self.memory.attempt.exited.entry(index).or_insert(self.now);
                if !worker.lingers || self.due(since, KUBELET_WAIT) {
                    self.memory.attempt.done.insert(index);
                }
            }
            self.memory.attempt.ordered |= !self.memory.attempt.uids.is_empty();
        }
    }

    fn read_progress(&mut self, revision: &Revision) {
        let leader = self.current().into_iter().find(|(index, _)| *index == 0);
        let Some(report) = leader.and_then(|(_, worker)| worker.report.as_ref()) else { return };
        self.count_inner_restarts(report);
        if report.stage < Stage::Running {
            return;
        }
        self.memory.spent_restore = revision.restore_token().cloned().or(self.memory.spent_restore.take());
        self.status.restored_from = report.restored_from;
        let seen = std::mem::replace(&mut self.status.last_checkpoint, report.last_checkpoint);
        if let Some(retained) = &report.checkpoints {
            self.status.checkpoints.clone_from(retained);
        }
        self.status.records = report.records.filter(|_| revision.spec.pipeline.is_some());
        self.status.lag = report.lag;
        if report.has_own_checkpoint() && seen != report.last_checkpoint {
            self.memory.proven = true;
            self.memory.fallback = None;
            (self.memory.streak, self.memory.churn) = (None, None);
        }
    }

    fn is_complete(&mut self, revision: &Revision) -> bool {
        if !revision.spec.takes_orders() {
            return self.memory.attempt.done.len() == revision.spec.parallelism as usize;
        }
        // One worker's word is enough, but worker 0 has the final counts.
        match self.current().iter().find(|(_, worker)| worker.ending() == Some(&Ending::Completed)) {
            Some((0, _)) => true,
            Some(_) => {
                let since = self.troubled_since();
                self.due(since, KUBELET_WAIT)
            }
            None => false,
        }
    }

    fn complete(&mut self, revision: &Revision) {
        // Flink deletes the checkpoints of a job that finishes.
        if revision.spec.flink.is_some() {
            self.status.checkpoints.clear();
        }
        let message = self.status.records.map_or("every worker exited 0".into(), |records| records.to_string());
        self.memory.streak = None;
        self.end(Phase::Completed, Hold::new("Completed", message), None);
    }

    pub fn end(&mut self, phase: Phase, why: Hold, culprit: Option<String>) {
        self.tell(phase == Phase::Failed, &why);
        self.status.phase = phase;
        self.status.next_restart_time = None;
        self.memory.end = Some(End { why, time: self.now, generation: self.job.generation, culprit });
        // What ends here is nothing to roll back to.
        self.memory.proven = false;
        self.memory.fallback = None;
    }

    fn troubled_since(&mut self) -> Timestamp {
        *self.memory.attempt.troubled_since.get_or_insert(self.now)
    }

    fn best_cause(&mut self, revision: &Revision) -> Option<Cause> {
        // The node may only be slow, and new pods at a fixed pace would keep it so for ever.
        let doublings = self.memory.attempt.unclaimed_before.min(4);
        let unclaimed_limit = Duration::from_millis(self.settings.silence.millis().saturating_mul(3 << doublings));
        let current = self.current();
        for (_, worker) in &current {
            if let Process::Unclaimed(since) = worker.process {
                self.due(since, unclaimed_limit);
            }
        }
        let attempt = &self.memory.attempt;
        let causes =
            attempt.uids.keys().filter(|index| !attempt.done.contains(index)).filter_map(|&index| {
                match current.iter().find(|(found, _)| *found == index) {
                    Some((_, worker)) => {
                        Cause::of(index, worker, revision.spec.program.is_some(), unclaimed_limit, self.now)
                    }
                    None => Some(Cause::deleted(index)),
                }
            });
        // Of two who accuse each other, believe the one whom we can still hear.
        let heard = |index| current.iter().any(|(found, worker)| *found == index && worker.ending().is_some());
        causes.min_by_key(|cause| (cause.rank, cause.rank == Rank::Accused && heard(cause.worker)))
    }

    /// The attempt is over. Waits, for a bounded time, until it is clear why.
    fn weigh(&mut self, revision: &Revision, cause: Cause) {
        let since = self.troubled_since();
        let current = self.current();
        let any = |test: &dyn Fn(&Worker) -> bool| current.iter().any(|(_, worker)| test(worker));
        let culprit = current.iter().find(|(index, _)| *index == cause.worker).map(|(_, worker)| *worker);
        let signalled = |worker: &Worker| match cause.exit_code {
            Some(143) => true,
            Some(137) => !revision.spec.takes_orders(),
            _ => worker.ending() == Some(&Ending::Terminated),
        };
        let is_churning = cause.rank == Rank::Disruption
            && self.memory.churn.as_ref().is_some_and(|churn| churn.failures >= 2 * CRASH_LOOP);
        let wait = match cause.rank {
            Rank::Disruption | Rank::Deletion
                if any(&|worker| worker.is_at(Stage::Running) && worker.hold().is_none()) =>
            {
                LAST_CHECKPOINT_WAIT
            }
            _ if is_churning => CHURN_PAUSE,
            Rank::Disruption | Rank::OutOfMemory => Duration::ZERO,
            Rank::Fatal | Rank::Report if culprit.is_some_and(|it| it.blames_function() && !it.has_stopped()) => {
                KUBELET_WAIT
            }
            // Its exit brings the code, and tells whether a function beside it ran out of memory.
            Rank::Fatal | Rank::Report if culprit.is_some_and(|worker| !worker.has_stopped()) => EVIDENCE_WAIT,
            Rank::Fatal => Duration::ZERO,
            _ if any(&Worker::has_vanished) => KUBELET_WAIT,
            // If the signal was the kubelet's, it says so once the whole pod has ended.
            Rank::Crash if culprit.is_some_and(|worker| worker.lingers && signalled(worker)) => KUBELET_WAIT,
            // It takes both its exit and its sidecar to tell how a JobManager ended.
            Rank::Crash
                if revision.spec.flink.is_some()
                    && any(&|worker| worker.live_report().is_some() || !worker.has_stopped()) =>
            {
                KUBELET_WAIT
            }
            // A program does not say that it merely lost a peer, whose own end may show later.
            Rank::Crash if revision.spec.program.is_some() && any(&|worker| !worker.has_stopped()) => RELIST_WAIT,
            Rank::Deletion | Rank::Report | Rank::Crash => Duration::ZERO,
            Rank::Accused if culprit.is_some_and(|worker| worker.is_silent(self.settings.silence)) => Duration::ZERO,
            Rank::Accused | Rank::Follower => EVIDENCE_WAIT,
        };
        self.avoid_lost_nodes();
        let overdue = self.due(since, wait);
        if self.hand_over(revision, &cause, since, overdue) {
            return;
        }
        if overdue {
            self.fail(revision, cause, since);
        } else {
            self.spares = cause.rank != Rank::Fatal && !is_churning && self.strategy() != Strategy::None;
        }
    }

    /// Nothing shows that the attempt is over, though some of its workers may not answer.
    fn listen(&mut self, revision: &Revision) {
        let (current, silence) = (self.current(), self.settings.silence);
        let silent = current.iter().find(|(_, worker)| worker.is_silent(silence));
        // A driver that has just taken over does not drop a suspicion before it has heard the worker.
        let suspected = self.memory.attempt.troubled_since.is_some() && self.memory.attempt.ordered;
        let unheard = |worker: &Worker| suspected && worker.address.is_some() && worker.contact != Contact::Answers;
        let hung_up =
            current.iter().any(|(_, worker)| (worker.hung_up() || unheard(worker)) && !worker.is_silent(silence));
        // Running workers watch each other. While one is content, the fault is in our own reach.
        let silent = silent.filter(|_| !current.iter().any(|(_, worker)| worker.is_at(Stage::Running)));
        let replaced_since = self.memory.attempt.replaced_since.take();
        if silent.is_none() && !hung_up {
            self.memory.attempt.troubled_since = None;
            return self.note_running(revision);
        }
        let since = self.troubled_since();
        self.spares = silent.is_some() || self.strategy() != Strategy::None;
        let Some((index, worker)) = silent else { return };
        self.avoid_lost_nodes();
        let place = worker.node.as_ref().map(|node| format!(" on node {node}")).unwrap_or_default();
        let what = format!("has not answered for {silence}{place}");
        let spares = Self::slots(revision, self.status.attempt + 1);
        if spares.iter().all(|slot| self.occupant(slot).is_some_and(|spare| spare.is_at(Stage::Idle))) {
            self.memory.attempt.replaced_since = replaced_since.or(Some(self.now));
        }
        if self.memory.attempt.replaced_since.is_some_and(|since| self.due(since, POLL_SKEW)) {
            let cause = match &worker.disruption {
                Some(why) => Cause::disrupted(*index, why),
                None => Cause::new(Rank::Accused, *index, Reason::Unresponsive, &what),
            };
            self.fail(revision, cause, since);
        } else {
            let stuck = spares.iter().find_map(|slot| self.occupant(slot)?.hold()).or(self.job.refusal.as_ref());
            let stuck = stuck
                .map(|hold| format!(", which cannot start ({}). To go on without them, delete its pod", hold.message));
            let message = format!(
                "worker {index} {what}; nothing is stopped until its replacements answer{}",
                stuck.unwrap_or_default()
            );
            self.hold = Some(Hold::new("WorkerUnreachable", message));
        }
    }

    fn avoid_lost_nodes(&mut self) {
        for (_, worker) in self.current() {
            let lost = match worker.contact {
                Contact::Fails { refused, .. } => !refused,
                _ => {
                    matches!(worker.process, Process::Unclaimed(since) if self.settings.silence.after(since) <= self.now)
                }
            };
            if let Some(node) = worker.node.as_ref().filter(|_| lost && !worker.has_stopped()) {
                self.memory.avoid.entry(node.clone()).or_insert(self.now);
            }
        }
    }

    fn note_running(&mut self, revision: &Revision) {
        let (spec, attempt) = (&revision.spec, &self.memory.attempt);
        let running = self.current().into_iter().filter(|(index, worker)| match spec.takes_orders() {
            true => worker.is_at(Stage::Running),
            false => worker.process == Process::Running && !attempt.done.contains(index),
        });
        if attempt.running_since.is_none() && running.count() + attempt.done.len() == spec.workers() as usize {
            self.memory.attempt.running_since = Some(self.now);
            self.status.phase = Phase::Running;
            self.status.next_restart_time = None;
            self.tell(false, &Hold::new("Running", self.running_message(revision)));
        }
        if self.memory.attempt.running_since.is_some() {
            let inside =
                |(_, worker): &(u32, &Worker)| worker.hold().is_some_and(|hold| hold.reason == Hold::FLINK_RESTARTING);
            self.status.phase = if self.current().iter().any(inside) { Phase::Restarting } else { Phase::Running };
        }
        if let Some(since) = self.memory.attempt.running_since
            && spec.checkpointing.is_none()
            && (self.memory.streak.is_some() || self.memory.churn.is_some())
            && self.due(since, STEADY)
        {
            (self.memory.streak, self.memory.churn) = (None, None);
        }
    }
}

/// Whether the user's program exited 0 of its own accord, and not in answer to SIGTERM.
pub(super) fn program_is_done(worker: &Worker) -> bool {
    let told_to_stop = worker.deleting || worker.gone || worker.disruption.is_some();
    !told_to_stop && worker.exit().is_some_and(|exit| exit.code == Some(0) && exit.out_of_memory.is_none())
}
