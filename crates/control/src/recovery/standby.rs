//! Handing over to the next attempt before the cause of a death is known.
//!
//! A kubelet takes up to a second to tell how a process ended, and far longer if many end at once.
//! If the answer is a restart whatever it tells, the job goes on, and the record is mended later.

use streamjob_api::{Duration, Hold, Reason, Timestamp, protocol::Stage};

use super::{
    Revision,
    evidence::{Cause, Rank},
    memory::{Streak, Unexplained},
    plan::Planner,
};

/// How long the pod of a worker that vanished is kept for its kubelet's word.
const VERDICT_WAIT: Duration = Duration::from_secs(60);

impl Planner<'_> {
    /// Standby workers wait until the attempt runs, so as not to slow its start.
    pub fn wants_standby(&self) -> bool {
        self.job.spec.as_ref().is_ok_and(|spec| spec.standby == Some(true))
            && self.memory.attempt.running_since.is_some()
    }

    /// Restarts if a worker is gone both for its peers and for us, and either standbys are ready or
    /// the kubelet is `overdue`.
    pub fn hand_over(&mut self, revision: &Revision, cause: &Cause, since: Timestamp, overdue: bool) -> bool {
        let spares = Self::slots(revision, self.status.attempt + 1);
        let has_standbys = self.wants_standby()
            && spares.iter().all(|slot| self.occupant(slot).is_some_and(|spare| spare.is_at(Stage::Idle)));
        let is_ready = revision.spec.pipeline.is_some() && (has_standbys || overdue && revision.spec.is_fenced());
        let is_plain = cause.rank == Rank::Accused && self.memory.fallback.is_none();
        let gone = self.current().into_iter().find(|(index, worker)| *index == cause.worker && worker.has_vanished());
        let Some((index, worker)) = gone.filter(|_| is_ready && is_plain) else { return false };
        let budget = self.memory.budget.clone();
        let delay = budget.clone().spend(&self.strategy(), since.as_millisecond(), self.chance());
        if !delay.is_some_and(|delay| overdue || self.due(since, delay)) {
            return false;
        }
        self.memory.unexplained = Some(Unexplained { uid: worker.uid.clone(), since: self.now, budget });
        self.fail(revision, Cause::new(Rank::Crash, index, Reason::Crashed, "ended without a word"), since);
        true
    }

    /// Puts what the kubelet has told since into the last failure's record.
    pub fn explain_handover(&mut self) {
        let Some(Unexplained { uid, since, budget }) = self.memory.unexplained.clone() else { return };
        let worker = self.workers.iter().find(|worker| worker.uid == uid);
        if worker.is_some_and(|worker| !worker.has_stopped()) && !self.due(since, VERDICT_WAIT) {
            return;
        }
        self.memory.unexplained = None;
        let Some(worker) = worker else { return };
        let is_last = self.status.failures.last().is_some_and(|last| last.attempt == worker.slot.attempt);
        let Some(record) = self.status.failures.iter_mut().find(|it| it.attempt == worker.slot.attempt) else { return };
        let cause = Cause::of(record.worker.unwrap_or_default(), worker, false, Duration::ZERO, self.now);
        let Some(cause) = cause.filter(|cause| cause.rank <= Rank::Crash) else { return };
        *record = cause.record(record.attempt, record.time);
        if is_last {
            let is_first = |streak: &mut Streak| streak.failures == 1;
            if cause.reason == Reason::Disrupted {
                self.memory.budget = budget;
                self.memory.streak.take_if(is_first);
                self.memory.streak.iter_mut().for_each(|streak| streak.failures -= 1);
            } else if self.memory.streak.take_if(is_first).is_some() {
                Streak::extend(&mut self.memory.streak, &cause.summary, 1);
            }
        }
        self.tell(true, &Hold::new(cause.reason.to_string(), cause.summary));
    }
}
