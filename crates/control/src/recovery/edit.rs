//! The pass that brings the job to what its spec asks: starting, suspending and applying edits.

use std::mem::take;

use streamjob_api::{
    Checkpointing, Duration, Hold, Invalid, Phase, Reason, Spec, Status,
    protocol::{Ending, Stage},
    require,
};

use super::{
    Contact, RestartBudget, Revision, Slot, attempt,
    draft::Draft,
    evidence::Cause,
    in_place,
    internal::{CRASH_LOOP, Edit, Fallback},
    messages,
    observed::Input,
};

/// A spec must stay unchanged for this long before it replaces a running attempt, so that a burst of changes causes
/// one restart.
const DEBOUNCE: Duration = Duration::from_secs(3);
/// How long a last checkpoint may take. After that, the one before it serves.
const STOP_WAIT: Duration = Duration::from_secs(60);

/// Where an edit stands that is not applied.
pub enum Pending {
    /// It waits for the spec to stop changing.
    Debouncing,
    Checking(Box<Revision>),
    /// It adds workers, whose pods in these slots must be ready before the running attempt is stopped.
    AddingWorkers(Box<Revision>, Vec<Slot>),
    Refused(Hold),
}

/// Starts, replaces or suspends the attempt as the spec asks. Returns the state of an edit that is not applied.
pub fn run(input: &Input, draft: &mut Draft) -> Option<Pending> {
    let mut pass = EditPass { input, draft, pending: None };
    pass.follow_spec();
    pass.pending
}

/// Refuses a spec without checkpointing for a job that has a checkpoint, whose state would be lost.
pub fn refuse_removed_checkpointing(spec: &Spec, status: &Status) -> Result<(), Invalid> {
    require(
        spec.checkpointing.is_some() || status.last_checkpoint.is_none(),
        "spec.checkpointing",
        Checkpointing::REMOVED,
    )
}

struct EditPass<'a> {
    input: &'a Input<'a>,
    draft: &'a mut Draft,
    pending: Option<Pending>,
}

impl EditPass<'_> {
    fn follow_spec(&mut self) {
        let edit = self.edit();
        match self.draft.status.phase {
            Phase::Completed if self.input.job.suspend => {}
            Phase::Suspended if self.input.job.suspend => {}
            _ if self.input.job.suspend => {
                if self.has_stopped() {
                    self.draft.status.phase = Phase::Suspended;
                    self.draft.status.next_restart_time = None;
                    self.draft.emit(false, &Hold::new("Suspended", messages::suspended_message(self.draft)));
                }
            }
            _ if self.draft.active().is_some() => {
                let edit = edit.filter(|edit| self.may_apply(edit));
                // Workers that were told to stop do stop, even if the reason has since gone.
                if (edit.is_some() || self.draft.internal.attempt.stopping_since.is_some()) && self.has_stopped() {
                    self.start(edit, Phase::Restarting);
                }
            }
            Phase::Failed
                if edit.is_some() && self.draft.internal.edit.as_mut().is_some_and(|edit| take(&mut edit.again)) =>
            {
                // A requested restart runs the spec that ran before. The refused edit waits to be checked again.
                let asked = edit.and_then(|edit| edit.restarted_at);
                self.draft.internal.applied.iter_mut().for_each(|applied| applied.restarted_at.clone_from(&asked));
                self.start(None, Phase::Pending);
            }
            Phase::Completed if edit.is_none() => {}
            Phase::Failed if edit.is_none() && !self.spec_changed_since_end() => {}
            _ if edit.is_some() || self.draft.internal.applied.is_some() => self.start(edit, Phase::Pending),
            _ => {
                if let Some(Pending::Refused(why)) = self.pending.take() {
                    attempt::end(self.input, self.draft, Phase::Failed, why, None);
                }
            }
        }
    }

    fn spec_changed_since_end(&self) -> bool {
        let changed = self.draft.internal.end.as_ref().is_none_or(|end| end.generation != self.input.job.generation);
        changed && (self.pending.is_none() || self.draft.internal.applied.is_none())
    }

    /// The revision that the spec asks for.
    fn wanted(&self) -> Result<Revision, Invalid> {
        let applied = self.draft.internal.applied.as_ref();
        // Removing the annotation does not request a restart.
        let restarted_at = self.input.job.restarted_at.clone().or_else(|| applied?.restarted_at.clone());
        let mut spec = self.input.job.spec.clone()?;
        spec.parallelism = self.draft.status.autoscaling.as_ref().map_or(spec.parallelism, |it| it.parallelism);
        let mut wanted = Revision::new(&spec, &self.input.settings.image, restarted_at);
        if let Some(applied) = applied.filter(|it| it.digest == wanted.digest && it.restarted_at == wanted.restarted_at)
        {
            // A rescale, which may come from an autoscaler, keeps the worker image.
            wanted.image.clone_from(&applied.image);
        }
        refuse_removed_checkpointing(&wanted.spec, &self.draft.status)?;
        if let Some(checkpointing) = wanted.spec.checkpointing.as_mut().filter(|it| it.storage.is_none()) {
            // A job stays with its checkpoints when the operator's default moves elsewhere.
            let default = self.input.settings.default_storage.as_ref();
            let in_use = applied.and_then(|applied| applied.spec.storage()).filter(|in_use| {
                self.draft.status.last_checkpoint.is_some() && default.is_none_or(|default| default.url != in_use.url)
            });
            let missing = "set it, or give the operator a default with the Helm value defaults.storage";
            let storage = in_use.or(default).ok_or_else(|| Invalid::new("spec.checkpointing.storage", missing))?;
            if wanted.spec.flink.is_some() {
                storage.validate_for_flink("spec.checkpointing.storage, which is the operator's default")?;
            }
            checkpointing.storage = Some(storage.clone());
        }
        Ok(wanted)
    }

    /// The revision that the spec asks for, unless it is applied or refused.
    fn edit(&mut self) -> Option<Revision> {
        let wanted = match self.wanted() {
            Ok(wanted) => wanted,
            Err(invalid) => {
                self.draft.internal.edit = None;
                self.pending = Some(Pending::Refused(Hold::new(Reason::InvalidSpec.to_string(), invalid.to_string())));
                return None;
            }
        };
        let id = wanted.id();
        // A corrected default storage applies to a job that has not yet written a checkpoint to the old one.
        let has_new_storage = |applied: &Revision| {
            self.draft.status.phase == Phase::Pending
                && self.draft.status.last_checkpoint.is_none()
                && applied.spec.storage() != wanted.spec.storage()
        };
        if self.draft.internal.applied.as_ref().is_some_and(|applied| applied.id() == id && !has_new_storage(applied)) {
            // A requested restart that was rolled back differs from what runs only in its image.
            self.draft.internal.edit.take_if(|edit| edit.id != id || edit.refusal.is_none());
            self.pending =
                self.draft.internal.edit.as_ref().and_then(|edit| edit.refusal.clone()).map(Pending::Refused);
            return None;
        }
        let blocked = self.input.job.refusal.is_some()
            || self.draft.workers(self.input).iter().any(|(_, worker)| worker.hold().is_some());
        let never_ran = !self.draft.internal.proven && self.draft.status.phase == Phase::Pending;
        // `urgent` is decided when the edit is first seen, so that an edit that is stuck in its check is not
        // applied by a later restart.
        let urgent = never_ran || self.draft.active().is_some() && blocked && !self.draft.internal.attempt.ordered;
        let again = self
            .draft
            .internal
            .edit
            .as_ref()
            .is_some_and(|edit| edit.refusal.is_some() && edit.digest == wanted.digest);
        let new = Edit { id, digest: wanted.digest.clone(), since: self.input.now, urgent, again, ..Edit::default() };
        let known = self.draft.internal.edit.take().filter(|edit| edit.id == new.id);
        let edit = self.draft.internal.edit.insert(known.unwrap_or(new));
        self.pending = edit.refusal.clone().map(Pending::Refused);
        self.pending.is_none().then_some(wanted)
    }

    /// Whether `wanted` may now replace the current attempt.
    fn may_apply(&mut self, wanted: &Revision) -> bool {
        let (Some(applied), Some(edit)) = (&self.draft.internal.applied, self.draft.internal.edit.clone()) else {
            return true;
        };
        if edit.urgent {
            return true;
        }
        if !applied.does_same_work(wanted) && !edit.checked && !self.check(wanted) {
            return false;
        }
        // A restore waits for nothing more, since the checkpoint that it names may be collected meanwhile.
        let restores = self.draft.internal.has_new_restore(wanted);
        let settled = restores || self.draft.timer.has_elapsed(edit.since, DEBOUNCE);
        self.pending = (!settled).then_some(Pending::Debouncing);
        restores || settled && self.has_added_pods(wanted)
    }

    /// Whether the pods that `wanted` adds are ready. Pods that differ from the running ones are not made ahead,
    /// since they may need the room that those take.
    fn has_added_pods(&mut self, wanted: &Revision) -> bool {
        let internal = &self.draft.internal;
        let is_alike = |applied: &&Revision| {
            (applied.does_same_work(wanted)
                || applied.spec.restarts_in_place() && applied.pod_digest() == wanted.pod_digest())
                && applied.capabilities().takes_orders
        };
        let Some(applied) = internal.applied.as_ref().filter(is_alike) else { return true };
        let slots = wanted.slots(self.draft.status.attempt + 1);
        let added: Vec<_> = slots.into_iter().skip(applied.capabilities().workers as usize).collect();
        // Each failure takes the number of the attempt that the pods are made for.
        if added.is_empty() || internal.streak.as_ref().is_some_and(|streak| streak.failures >= CRASH_LOOP) {
            return true;
        }
        let is_ready = |slot| self.input.worker_in(slot).is_some_and(|it| in_place::is_ready(it, &internal.attempt));
        let are_ready = internal.attempt.stopping_since.is_some() || added.iter().all(is_ready);
        self.pending = Some(Pending::AddingWorkers(Box::new(wanted.clone()), added));
        are_ready
    }

    /// Whether the check of `wanted` has passed.
    fn check(&mut self, wanted: &Revision) -> bool {
        let checker = self
            .input
            .worker_in(&wanted.check_slot())
            .filter(|checker| !checker.deleting && checker.disruption.is_none());
        let passed = checker.is_some_and(|checker| checker.ending() == Some(&Ending::Checked));
        let failed = checker.filter(|checker| !passed && (checker.has_stopped() || !checker.blames_function()));
        let refusal = failed.and_then(|checker| {
            let cause = Cause::without_deadline(0, checker, self.input.now)?;
            let (reason, summary) = match checker.ending() {
                Some(Ending::Failed(failure)) => (failure.reason, failure.message.clone()),
                _ => (cause.reason, format!("in its check, {}", cause.summary)),
            };
            Some(Hold::new(reason.to_string(), cause.with_log(&summary)))
        });
        if let Some(refusal) = &refusal {
            self.draft.emit(true, &Hold::new("EditRefused", &refusal.message));
        }
        self.pending =
            Some(refusal.clone().map_or_else(|| Pending::Checking(Box::new(wanted.clone())), Pending::Refused));
        if let Some(edit) = &mut self.draft.internal.edit {
            (edit.checked, edit.refusal) = (passed, refusal);
        }
        passed
    }

    /// Has the current attempt make a last checkpoint, and tells whether that is done or cannot be done.
    fn has_stopped(&mut self) -> bool {
        if !self.draft.active().is_some_and(|revision| revision.capabilities().takes_orders)
            || !self.draft.internal.attempt.ordered
        {
            return true;
        }
        let current = self.draft.workers(self.input);
        let at_work = current.iter().any(|(_, worker)| {
            let unheard = worker.contact == Contact::Unknown && !worker.has_stopped() && worker.ending().is_none();
            worker.is_at(Stage::Running) || unheard
        });
        let is_stuck =
            current.iter().any(|(_, worker)| worker.hold().is_some() || worker.is_silent(self.input.settings.silence));
        let since = *self.draft.internal.attempt.stopping_since.get_or_insert(self.input.now);
        !at_work || is_stuck || self.draft.timer.has_elapsed(since, STOP_WAIT)
    }

    /// Starts an attempt, of `edit` if there is one.
    fn start(&mut self, edit: Option<Revision>, phase: Phase) {
        let first = self.draft.internal.applied.is_none();
        // A job that had completed or failed gets a fresh restart budget, also if it was suspended since.
        if self.draft.internal.end.is_some() {
            self.draft.internal.budget = RestartBudget::default();
        }
        let (reason, what) = match &edit {
            _ if first => ("Starting", "starting"),
            Some(edit) if self.draft.internal.applied.as_ref().is_some_and(|applied| applied.digest != edit.digest) => {
                ("Edited", "the spec changed; starting")
            }
            Some(edit)
                if self
                    .draft
                    .internal
                    .applied
                    .as_ref()
                    .is_some_and(|applied| applied.restarted_at == edit.restarted_at) =>
            {
                ("Rescaled", "the parallelism changed; starting")
            }
            Some(_) => ("RestartRequested", "a restart was requested; starting"),
            None => ("Resumed", "resuming with"),
        };
        if let Some(edit) = edit {
            self.apply(edit);
        }
        let Some(revision) = self.draft.internal.applied.clone() else { return };
        // If status was wiped, go on from the workers' attempt numbers, since the log refuses a number lower than
        // it has seen.
        if first {
            let own = self.input.workers.iter().filter(|worker| !worker.slot.revision.is_empty());
            self.draft.status.attempt = own.map(|worker| worker.slot.attempt).fold(self.draft.status.attempt, u32::max);
        }
        let origin = match revision.restore_token() {
            Some(token) if self.draft.internal.has_new_restore(&revision) => {
                format!(" as restore {token:?} asks, if that token is new")
            }
            _ if first && self.draft.status.last_checkpoint.is_none() => String::new(),
            _ => format!(" {}", messages::origin(self.input, self.draft, &revision)),
        };
        let why = Hold::new(reason, format!("{what} attempt {}{origin}", self.draft.status.attempt + 1));
        self.draft.emit(false, &why);
        (self.draft.internal.streak, self.draft.internal.churn) = (None, None);
        attempt::next_attempt(self.input, self.draft, phase, Some(why), None);
    }

    fn apply(&mut self, edit: Revision) {
        // An edit that restores cannot be rolled back: the old spec would run on state that is not its own.
        let same_state = !self.draft.internal.has_new_restore(&edit);
        let internal = &mut self.draft.internal;
        if let Some(old) = internal.applied.take() {
            if !old.capabilities().is_fenced {
                internal.last_unfenced = self.draft.status.attempt;
            }
            let changed = !old.does_same_work(&edit) || old.spec.parallelism != edit.spec.parallelism;
            if !same_state || edit.spec.checkpointing.is_none() {
                (internal.fallback, internal.proven) = (None, false);
            } else if changed && internal.proven {
                internal.fallback = Some(Fallback { revision: old, budget: internal.budget.clone() });
                internal.proven = false;
            }
        }
        if edit.spec.checkpointing.is_none() {
            (self.draft.status.last_checkpoint, self.draft.status.checkpoints) = (None, Vec::new());
        }
        (internal.applied, internal.edit, self.pending) = (Some(edit), None, None);
    }
}
