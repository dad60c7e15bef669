//! Going back to the last revision that made a checkpoint.

use streamjob_api::{Duration, Hold};

use super::{
    Revision, Worker,
    memory::{Edit, Fallback},
    plan::Planner,
};

/// This many failures with no checkpoint between them mean that restarting does not help.
pub(super) const CRASH_LOOP: u32 = 3;
/// How long a new revision's pods may fail to start: time enough for a cluster to add a node.
const START_WAIT: Duration = Duration::from_secs(300);

impl Planner<'_> {
    /// After a failure, goes back to the last revision that worked if this one never has.
    pub fn roll_back(&mut self, giving_up: bool) -> bool {
        let streak = self.memory.streak.clone().filter(|streak| giving_up || streak.failures >= CRASH_LOOP);
        streak.is_some_and(|streak| self.go_back(&streak.first_cause))
    }

    /// The same for a revision whose workers find no room or cannot start, which is no failure.
    pub fn roll_back_if_held(&mut self, revision: &Revision) -> bool {
        let attempt = &self.memory.attempt;
        let held = self.memory.held_since.filter(|_| self.memory.fallback.is_some() && attempt.running_since.is_none());
        // Once a worker has its order, what holds it is an outage, which the old revision would meet too.
        let workers = self.current().into_iter().map(|(_, worker)| worker).filter(|_| !attempt.ordered);
        let refusal = self.job.refusal.as_ref().filter(|_| !attempt.ordered || revision.spec.flink.is_some());
        let hold = workers.chain(self.task_managers(revision)).find_map(Worker::hold).or(refusal);
        hold.zip(held).is_some_and(|(hold, since)| self.due(since, START_WAIT) && self.go_back(&hold.message))
    }

    fn go_back(&mut self, cause: &str) -> bool {
        let allowed = self.job.spec.as_ref().map_or(true, |spec| spec.rollback != Some(false));
        let Some(Fallback { mut revision, budget }) = self.memory.fallback.take_if(|_| allowed) else { return false };
        let Some(bad) = self.memory.applied.take() else { return false };
        revision.restarted_at.clone_from(&bad.restarted_at);
        let cause = cause.trim_end_matches('.');
        let refusal =
            Hold::new("RolledBack", format!("it failed before its first checkpoint and was rolled back: {cause}"));
        let why = Hold::new(
            "RolledBack",
            format!("{cause}; going back to the last spec that worked, {}", self.origin(&revision)),
        );
        self.memory.edit.get_or_insert(Edit {
            id: bad.id(),
            digest: bad.digest,
            refusal: Some(refusal),
            ..Edit::default()
        });
        self.memory.applied = Some(revision);
        (self.memory.budget, self.memory.proven, self.memory.streak, self.memory.note) = (budget, true, None, None);
        self.restart(why, None);
        true
    }
}
