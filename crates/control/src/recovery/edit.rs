//! Bringing the job to what its spec asks: starting, suspending, editing.

use std::mem::take;

use streamjob_api::{
    Checkpointing, Duration, Hold, Invalid, Phase, Reason, Status, Timestamp,
    protocol::{Ending, Stage},
    require,
};

use super::{
    Budget, Contact, Revision, Role, Slot,
    evidence::Cause,
    memory::{Edit, Fallback, Memory},
    plan::{Pending, Planner},
};

/// A spec must stand still for this long before it replaces a running attempt, so that a burst of
/// changes causes one restart.
const SETTLE: Duration = Duration::from_secs(3);
/// How long a last checkpoint may take. After that, the one before it serves.
const STOP_WAIT: Duration = Duration::from_secs(60);

impl Planner<'_> {
    pub fn steer(&mut self) {
        let edit = self.edit();
        match self.status.phase {
            Phase::Completed if self.job.suspend => {}
            Phase::Suspended if self.job.suspend => {}
            _ if self.job.suspend => {
                if self.has_stopped() {
                    self.status.phase = Phase::Suspended;
                    self.status.next_restart_time = None;
                    self.tell(false, &Hold::new("Suspended", self.suspended_message()));
                }
            }
            _ if self.active().is_some() => {
                let edit = edit.filter(|edit| self.is_cleared(edit));
                // Workers that were told to stop do stop, even if the reason has since gone.
                if (edit.is_some() || self.memory.attempt.stopping_since.is_some()) && self.has_stopped() {
                    self.start(edit, Phase::Restarting);
                }
            }
            Phase::Failed if edit.is_some() && self.memory.edit.as_mut().is_some_and(|edit| take(&mut edit.again)) => {
                // The restart is of the spec that ran, and the refused one waits for its check.
                let asked = edit.and_then(|edit| edit.restarted_at);
                self.memory.applied.iter_mut().for_each(|applied| applied.restarted_at.clone_from(&asked));
                self.start(None, Phase::Pending);
            }
            Phase::Completed if edit.is_none() => {}
            Phase::Failed if edit.is_none() && !self.spec_changed_since_end() => {}
            _ if edit.is_some() || self.memory.applied.is_some() => self.start(edit, Phase::Pending),
            _ => {
                if let Some(Pending::Refused(why)) = self.pending.take() {
                    self.end(Phase::Failed, why, None);
                }
            }
        }
    }

    fn spec_changed_since_end(&self) -> bool {
        let changed = self.memory.end.as_ref().is_none_or(|end| end.generation != self.job.generation);
        changed && (self.pending.is_none() || self.memory.applied.is_none())
    }

    /// The revision that the spec asks for.
    fn wanted(&self) -> Result<Revision, Invalid> {
        let applied = self.memory.applied.as_ref();
        // Taking the annotation away asks for nothing.
        let restarted_at = self.job.restarted_at.clone().or_else(|| applied?.restarted_at.clone());
        let mut wanted = Revision::new(&self.job.spec.clone()?, &self.settings.image, restarted_at);
        if let Some(applied) = applied.filter(|it| it.digest == wanted.digest && it.restarted_at == wanted.restarted_at)
        {
            // A rescale, which may be an autoscaler's, changes nothing else.
            wanted.image.clone_from(&applied.image);
        }
        let keeps_state = wanted.spec.checkpointing.is_some() || self.status.last_checkpoint.is_none();
        require(keeps_state, "spec.checkpointing", Checkpointing::REMOVED)?;
        if let Some(checkpointing) = wanted.spec.checkpointing.as_mut().filter(|it| it.storage.is_none()) {
            // A job stays with its checkpoints when the operator's default moves elsewhere.
            let default = self.settings.default_storage.as_ref();
            let in_use = applied.and_then(|applied| applied.spec.storage()).filter(|in_use| {
                self.status.last_checkpoint.is_some() && default.is_none_or(|default| default.url != in_use.url)
            });
            let missing = "set it, or give the operator a default with the Helm value defaults.storage";
            let storage = in_use.or(default).ok_or_else(|| Invalid::new("spec.checkpointing.storage", missing))?;
            checkpointing.storage = Some(storage.clone());
        }
        Ok(wanted)
    }

    /// The revision that the spec asks for, unless it is applied or refused.
    fn edit(&mut self) -> Option<Revision> {
        let wanted = match self.wanted() {
            Ok(wanted) => wanted,
            Err(invalid) => {
                self.memory.edit = None;
                self.pending = Some(Pending::Refused(Hold::new(Reason::InvalidSpec.to_string(), invalid.to_string())));
                return None;
            }
        };
        let id = wanted.id();
        // A mended default reaches a job that has not got as far as using the old one.
        let mended = |applied: &Revision| {
            self.status.phase == Phase::Pending
                && self.status.last_checkpoint.is_none()
                && applied.spec.storage() != wanted.spec.storage()
        };
        if self.memory.applied.as_ref().is_some_and(|applied| applied.id() == id && !mended(applied)) {
            // A requested restart that was rolled back differs from what runs only in its image.
            self.memory.edit.take_if(|edit| edit.id != id || edit.refusal.is_none());
            self.pending = self.memory.edit.as_ref().and_then(|edit| edit.refusal.clone()).map(Pending::Refused);
            return None;
        }
        let blocked = self.job.refusal.is_some() || self.current().iter().any(|(_, worker)| worker.hold().is_some());
        let never_ran = !self.memory.proven && self.status.phase == Phase::Pending;
        // Decided once: an edit that is stuck in its check must not slip in with a later restart.
        let urgent = never_ran || self.active().is_some() && blocked && !self.memory.attempt.ordered;
        let again =
            self.memory.edit.as_ref().is_some_and(|edit| edit.refusal.is_some() && edit.digest == wanted.digest);
        let new = Edit { id, digest: wanted.digest.clone(), since: self.now, urgent, again, ..Edit::default() };
        let known = self.memory.edit.take().filter(|edit| edit.id == new.id);
        let edit = self.memory.edit.insert(known.unwrap_or(new));
        self.pending = edit.refusal.clone().map(Pending::Refused);
        self.pending.is_none().then_some(wanted)
    }

    /// Whether `wanted` may now replace the current attempt.
    fn is_cleared(&mut self, wanted: &Revision) -> bool {
        let (Some(applied), Some(edit)) = (&self.memory.applied, self.memory.edit.clone()) else { return true };
        if edit.urgent {
            return true;
        }
        let same_work = applied.digest == wanted.digest && applied.image == wanted.image;
        if !same_work && !edit.checked && !self.check(wanted) {
            return false;
        }
        // The checkpoint that a restore names may be collected while we wait.
        let settled = self.is_unspent(wanted) || self.due(edit.since, SETTLE);
        self.pending = (!settled).then_some(Pending::Settling);
        settled
    }

    /// Whether `revision` has a restore token under which no attempt is known to have run.
    pub fn is_unspent(&self, revision: &Revision) -> bool {
        revision.restore_token().is_some_and(|token| self.memory.spent_restore.as_ref() != Some(token))
    }

    /// Whether the check of `wanted` has passed.
    fn check(&mut self, wanted: &Revision) -> bool {
        let checker =
            self.occupant(&Slot::check(wanted)).filter(|checker| !checker.deleting && checker.disruption.is_none());
        let passed = checker.is_some_and(|checker| checker.ending() == Some(&Ending::Checked));
        let failed = checker.filter(|checker| !passed && (checker.has_stopped() || !checker.blames_function()));
        let refusal = failed.and_then(|checker| {
            let cause = Cause::of(0, checker, false, Duration::from_millis(u64::MAX), self.now)?;
            let (reason, summary) = match checker.ending() {
                Some(Ending::Failed(failure)) => (failure.reason, failure.message.clone()),
                _ => (cause.reason, format!("in its check, {}", cause.summary)),
            };
            Some(Hold::new(reason.to_string(), cause.with_log(&summary)))
        });
        if let Some(refusal) = &refusal {
            self.tell(true, &Hold::new("EditRefused", &refusal.message));
        }
        self.pending =
            Some(refusal.clone().map_or_else(|| Pending::Checking(Box::new(wanted.clone())), Pending::Refused));
        if let Some(edit) = &mut self.memory.edit {
            (edit.checked, edit.refusal) = (passed, refusal);
        }
        passed
    }

    /// Has the current attempt make a last checkpoint, and tells whether that is over or hopeless.
    fn has_stopped(&mut self) -> bool {
        if !self.active().is_some_and(|revision| revision.spec.takes_orders()) || !self.memory.attempt.ordered {
            return true;
        }
        let current = self.current();
        let at_work = current.iter().any(|(_, worker)| {
            let unheard = worker.contact == Contact::Unknown && !worker.has_stopped() && worker.ending().is_none();
            worker.is_at(Stage::Running) || unheard
        });
        let hopeless =
            current.iter().any(|(_, worker)| worker.hold().is_some() || worker.is_silent(self.settings.silence));
        let since = *self.memory.attempt.stopping_since.get_or_insert(self.now);
        !at_work || hopeless || self.due(since, STOP_WAIT)
    }

    /// Starts an attempt, of `edit` if there is one.
    fn start(&mut self, edit: Option<Revision>, phase: Phase) {
        let first = self.memory.applied.is_none();
        // A suspension in between does not hide that the job had ended.
        if self.memory.end.is_some() {
            self.memory.budget = Budget::default();
        }
        let (reason, what) = match &edit {
            _ if first => ("Starting", "starting"),
            Some(edit) if self.memory.applied.as_ref().is_some_and(|applied| applied.digest != edit.digest) => {
                ("Edited", "the spec changed; starting")
            }
            Some(edit)
                if self.memory.applied.as_ref().is_some_and(|applied| applied.restarted_at == edit.restarted_at) =>
            {
                ("Rescaled", "the parallelism changed; starting")
            }
            Some(_) => ("RestartRequested", "a restart was requested; starting"),
            None => ("Resumed", "resuming with"),
        };
        if let Some(edit) = edit {
            self.apply(edit);
        }
        let Some(revision) = self.memory.applied.clone() else { return };
        // If status was wiped, the workers still show which numbers the log has seen.
        if first {
            let own = self.workers.iter().filter(|worker| !worker.slot.revision.is_empty());
            self.status.attempt = own.map(|worker| worker.slot.attempt).fold(self.status.attempt, u32::max);
        }
        let origin = match revision.restore_token() {
            Some(token) if self.is_unspent(&revision) => {
                format!(" as restore {token:?} asks, if that token is new")
            }
            _ if first && self.status.last_checkpoint.is_none() => String::new(),
            _ => format!(" {}", self.origin(&revision)),
        };
        let why = Hold::new(reason, format!("{what} attempt {}{origin}", self.status.attempt + 1));
        self.tell(false, &why);
        (self.memory.streak, self.memory.churn) = (None, None);
        self.next_attempt(phase, Some(why), None);
    }

    fn apply(&mut self, edit: Revision) {
        // After a restore, the old spec would run on state that is not its own.
        let same_state = !self.is_unspent(&edit);
        let memory = &mut self.memory;
        if let Some(old) = memory.applied.take() {
            if !old.spec.is_fenced() {
                memory.last_unfenced = self.status.attempt;
            }
            let changed =
                old.digest != edit.digest || old.image != edit.image || old.spec.parallelism != edit.spec.parallelism;
            if !same_state || edit.spec.checkpointing.is_none() {
                (memory.fallback, memory.proven) = (None, false);
            } else if changed && memory.proven {
                memory.fallback = Some(Fallback { revision: old, budget: memory.budget.clone() });
                memory.proven = false;
            }
        }
        if edit.spec.checkpointing.is_none() {
            (self.status.last_checkpoint, self.status.checkpoints) = (None, Vec::new());
        }
        (memory.applied, memory.edit, self.pending) = (Some(edit), None, None);
    }
}

impl Revision {
    /// When the spec last changed and why that edit is not applied, if its check has refused it.
    pub fn refused(status: &Status) -> Option<(Timestamp, Hold)> {
        let edit = Memory::of(status).edit?;
        Some((edit.since, edit.refusal.filter(|refusal| refusal.reason != "RolledBack")?))
    }
}

impl Slot {
    pub(super) fn check(revision: &Revision) -> Self {
        Self { revision: revision.id(), attempt: 0, role: Role::Check }
    }
}
