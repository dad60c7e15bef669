//! TaskManagers, and the restarts that Flink makes by itself. The JobManager is the attempt's one worker, and
//! TaskManagers hold nothing that it cannot restore.

use streamjob_api::{Hold, Reason, protocol::Report};

use super::{
    Revision, Role, Slot, Worker, attempt,
    draft::Draft,
    evidence::{Cause, Rank},
    internal::Streak,
    observed::Input,
};

/// The current attempt's TaskManagers that are not lost.
pub fn task_managers<'a>(input: &Input<'a>, draft: &Draft, revision: &Revision) -> Vec<&'a Worker> {
    let mut all = all_task_managers(input, draft, revision);
    all.retain(|worker| !worker.has_stopped() && !worker.deleting);
    all
}

fn all_task_managers<'a>(input: &Input<'a>, draft: &Draft, revision: &Revision) -> Vec<&'a Worker> {
    let id = revision.id();
    let is_ours = |slot: &Slot| {
        matches!(slot.role, Role::TaskManager(_)) && slot.attempt == draft.status.attempt && slot.revision == id
    };
    input.workers.iter().filter(|worker| is_ours(&worker.slot)).collect()
}

/// A TaskManager that dies before the job has run fails the attempt. Flink has not heard of it,
/// and would wait for the next one for ever.
pub fn failed_task_manager(input: &Input, draft: &Draft, revision: &Revision) -> Option<Cause> {
    let all = all_task_managers(input, draft, revision)
        .into_iter()
        .filter(|_| draft.internal.attempt.running_since.is_none());
    let mut causes = all.filter_map(|worker| Cause::without_deadline(0, worker, input.now));
    let cause = causes.find(|cause| matches!(cause.rank, Rank::Crash | Rank::OutOfMemory))?;
    Some(Cause { summary: cause.summary.replacen("worker 0", "a TaskManager", 1), ..cause })
}

/// Slots for the TaskManagers that are missing. They take new indexes, since a lost pod may keep its name for long.
pub fn missing_task_managers(input: &Input, draft: &Draft, revision: &Revision) -> Vec<Slot> {
    let wanted = revision.capabilities().task_managers.unwrap_or(0);
    let missing = (wanted as usize).saturating_sub(task_managers(input, draft, revision).len());
    let slot = |index| Slot { revision: revision.id(), attempt: draft.status.attempt, role: Role::TaskManager(index) };
    (0..).map(slot).filter(|slot| input.worker_in(slot).is_none()).take(missing).collect()
}

/// Counts the restarts that Flink made by itself along with our own.
pub fn count_inner_restarts(input: &Input, draft: &mut Draft, report: &Report) {
    let new = report.inner_restarts.saturating_sub(draft.internal.attempt.inner_restarts);
    if new == 0 {
        return;
    }
    let exception = report.inner_failure.as_deref().unwrap_or("no exception is known");
    let cause =
        Cause::new(Rank::Report, 0, Reason::Crashed, &format!("had Flink restart the job's tasks: {exception}"));
    draft.internal.attempt.inner_restarts = report.inner_restarts;
    draft.status.restarts += new;
    for _ in 0..new {
        let (strategy, jitter) = (draft.strategy(), attempt::jitter_sample(input, draft));
        draft.internal.budget.spend(&strategy, input.now.as_millisecond(), jitter);
    }
    draft.record_failure(&cause, input.now);
    Streak::extend(&mut draft.internal.streak, &cause.summary, new);
    draft.emit(true, &Hold::new("TasksRestarted", cause.summary));
}
