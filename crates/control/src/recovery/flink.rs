//! What is particular to Flink. Its JobManager is the attempt's one worker; TaskManagers hold
//! nothing that the JobManager cannot restore, and Flink restarts their tasks by itself.

use streamjob_api::{Duration, Hold, Reason, protocol::Report};

use super::{
    Revision, Role, Slot, Worker,
    evidence::{Cause, Rank},
    memory::Streak,
    plan::Planner,
};

impl<'a> Planner<'a> {
    /// The current attempt's TaskManagers that are not lost.
    pub fn task_managers(&self, revision: &Revision) -> Vec<&'a Worker> {
        let mut all = self.all_task_managers(revision);
        all.retain(|worker| !worker.has_stopped() && !worker.deleting);
        all
    }

    fn all_task_managers(&self, revision: &Revision) -> Vec<&'a Worker> {
        let id = revision.id();
        let is_ours = |slot: &Slot| {
            matches!(slot.role, Role::TaskManager(_)) && slot.attempt == self.status.attempt && slot.revision == id
        };
        self.workers.iter().filter(|worker| is_ours(&worker.slot)).collect()
    }

    /// A TaskManager that dies before the job has run fails the attempt. Flink has not heard of it,
    /// and would wait for the next one for ever.
    pub fn failed_task_manager(&self, revision: &Revision) -> Option<Cause> {
        let all = self.all_task_managers(revision).into_iter().filter(|_| self.memory.attempt.running_since.is_none());
        let mut causes =
            all.filter_map(|worker| Cause::of(0, worker, false, Duration::from_millis(u64::MAX), self.now));
        let cause = causes.find(|cause| matches!(cause.rank, Rank::Crash | Rank::OutOfMemory))?;
        Some(Cause { summary: cause.summary.replacen("worker 0", "a TaskManager", 1), ..cause })
    }

    /// Places for the TaskManagers that are missing. A lost one's pod may keep its name for long.
    pub fn missing_task_managers(&self, revision: &Revision) -> Vec<Slot> {
        let wanted = revision.spec.flink.as_ref().map_or(0, |flink| flink.task_managers(revision.spec.parallelism));
        let missing = (wanted as usize).saturating_sub(self.task_managers(revision).len());
        let slot =
            |index| Slot { revision: revision.id(), attempt: self.status.attempt, role: Role::TaskManager(index) };
        (0..).map(slot).filter(|slot| self.occupant(slot).is_none()).take(missing).collect()
    }

    /// Counts the restarts that Flink made by itself along with our own.
    pub fn count_inner_restarts(&mut self, report: &Report) {
        let new = report.inner_restarts.saturating_sub(self.memory.attempt.inner_restarts);
        if new == 0 {
            return;
        }
        let exception = report.inner_failure.as_deref().unwrap_or("no exception is known");
        let cause =
            Cause::new(Rank::Report, 0, Reason::Crashed, &format!("had Flink restart the job's tasks: {exception}"));
        self.memory.attempt.inner_restarts = report.inner_restarts;
        self.status.restarts += new;
        for _ in 0..new {
            let (strategy, chance) = (self.strategy(), self.chance());
            self.memory.budget.spend(&strategy, self.now.as_millisecond(), chance);
        }
        self.record(&cause, self.now);
        Streak::extend(&mut self.memory.streak, &cause.summary, new);
        self.tell(true, &Hold::new("TasksRestarted", cause.summary));
    }
}
