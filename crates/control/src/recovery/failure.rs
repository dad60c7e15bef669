//! The answer to a failure: a restart, a rollback, or giving up.

use streamjob_api::{Hold, Phase, RESTARTED_AT, Reason, Strategy, Timestamp, protocol::Stage};

use super::{
    Process, Revision,
    evidence::{Cause, Rank},
    memory::{Attempt, Streak},
    plan::Planner,
};

impl Planner<'_> {
    /// Ends the attempt and records cause, count and deadline, all for one write.
    pub fn fail(&mut self, revision: &Revision, cause: Cause, time: Timestamp) {
        let taken_away = matches!(cause.reason, Reason::Disrupted | Reason::PodDeleted | Reason::Unresponsive);
        if cause.reason == Reason::Disrupted || taken_away && !self.memory.attempt.ordered {
            Streak::extend(&mut self.memory.churn, &cause.summary, 1);
        }
        if taken_away && !self.memory.attempt.ordered {
            // An idle worker held nothing, so its loss is no failure.
            let Attempt { why, not_before, .. } = self.memory.attempt.clone();
            return self.next_attempt(self.status.phase, why, not_before);
        }
        self.record(&cause, time);
        let strategy = self.strategy();
        let disrupted = cause.reason == Reason::Disrupted;
        if disrupted && strategy != Strategy::None {
            let message = format!("{}; restarting {}, which spends no budget", cause.summary, self.origin(revision));
            return self.restart(Hold::new("Disrupted", message), None);
        }
        Streak::extend(&mut self.memory.streak, &cause.summary, 1);
        self.memory.note = cause.note.as_ref().map(ToString::to_string);
        let (at, chance) = (time.as_millisecond(), self.chance());
        let delay = if cause.rank == Rank::Fatal { None } else { self.memory.budget.spend(&strategy, at, chance) };
        if !disrupted && self.roll_back(delay.is_none()) {
            return;
        }
        let Some(delay) = delay else { return self.give_up(&cause, strategy) };
        self.status.restarts += 1;
        let count = match self.memory.budget.used(&strategy, at) {
            Some((used, allowed)) => format!("{used} of {allowed}"),
            None => self.status.restarts.to_string(),
        };
        let message = format!("{}; restart {count} in {delay} {}", cause.summary, self.origin(revision));
        self.restart(Hold::new(cause.reason.to_string(), message), Some(delay.after(time)));
    }

    pub fn record(&mut self, cause: &Cause, time: Timestamp) {
        let failures = &mut self.status.failures;
        if failures.len() >= 10 {
            failures.remove(1);
        }
        failures.push(cause.record(self.status.attempt, time));
    }

    fn give_up(&mut self, cause: &Cause, strategy: Strategy) {
        let revive = format!(
            "To run it again, edit the spec or, in a cluster: kubectl annotate -n {} streamjob {} --overwrite {RESTARTED_AT}=\"$(date)\"",
            self.job.id.namespace, self.job.id.name
        );
        let summary = cause.summary.trim_end_matches('.');
        let why = match strategy {
            _ if matches!(cause.reason, Reason::Fenced | Reason::InvalidSpec | Reason::IncompatibleState) => {
                Hold::new(cause.reason.to_string(), &cause.summary)
            }
            // Nothing tells us that a record or an object has been mended.
            _ if cause.reason.is_fatal() => Hold::new(cause.reason.to_string(), format!("{summary}. {revive}")),
            Strategy::None => {
                Hold::new("NoRestartStrategy", format!("{summary}; the restart strategy is None. {revive}"))
            }
            _ => Hold::new("RestartsExhausted", format!("{summary}; {strategy} allows no more restarts. {revive}")),
        };
        let culprit = self.memory.attempt.uids.get(&cause.worker).cloned();
        self.end(Phase::Failed, why, culprit);
    }

    pub fn restart(&mut self, why: Hold, not_before: Option<Timestamp>) {
        self.tell(true, &why);
        self.next_attempt(Phase::Restarting, Some(why), not_before);
    }

    pub fn next_attempt(&mut self, phase: Phase, why: Option<Hold>, not_before: Option<Timestamp>) {
        let unclaimed = self.current().iter().any(|(_, worker)| matches!(worker.process, Process::Unclaimed(_)));
        let unclaimed_before = if unclaimed { self.memory.attempt.unclaimed_before + 1 } else { 0 };
        self.status.attempt += 1 + u32::from(!self.memory.attempt.dropped_spares.is_empty());
        self.status.phase = phase;
        self.status.next_restart_time = not_before;
        self.status.restored_from = None;
        self.memory.attempt = Attempt { why, not_before, unclaimed_before, ..Attempt::default() };
        self.memory.end = None;
        (self.hold, self.spares) = (None, false);
        if let Some(revision) = self.active() {
            self.adopt(&revision);
        }
    }

    /// Where the next attempt starts.
    pub fn origin(&self, revision: &Revision) -> String {
        match (self.status.last_checkpoint, &revision.spec.checkpointing) {
            (Some(checkpoint), Some(_)) => {
                let still_committing =
                    self.current().iter().any(|(index, worker)| *index == 0 && worker.is_at(Stage::Running));
                format!(
                    "from checkpoint {}{}",
                    checkpoint.id,
                    if still_committing && revision.spec.program.is_some() { " or a later one" } else { "" }
                )
            }
            (None, Some(_)) => "from the newest checkpoint; none is known, and without one state starts empty".into(),
            (_, None) => "without a checkpoint: state starts empty, and output may repeat".into(),
        }
    }
}
