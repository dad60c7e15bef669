//! Going back to the last revision that made a checkpoint.

use streamjob_api::{Duration, Hold};

use super::{
    Revision, Worker, attempt,
    draft::Draft,
    flink,
    internal::{CRASH_LOOP, Edit, Fallback},
    messages,
    observed::Input,
};

/// How long a new revision's pods may fail to start: time enough for a cluster to add a node.
const START_WAIT: Duration = Duration::from_secs(300);

/// After a failure, goes back to the last revision that worked if this one never has.
pub fn roll_back(input: &Input, draft: &mut Draft, giving_up: bool) -> bool {
    let streak = draft.internal.streak.clone().filter(|streak| giving_up || streak.failures >= CRASH_LOOP);
    streak.is_some_and(|streak| go_back(input, draft, &streak.first_cause))
}

/// Rolls back a revision whose workers cannot be scheduled or started, although that is no failure.
pub fn roll_back_if_held(input: &Input, draft: &mut Draft, revision: &Revision) -> bool {
    let attempt = &draft.internal.attempt;
    let held =
        draft.internal.held_since.filter(|_| draft.internal.fallback.is_some() && attempt.running_since.is_none());
    // A worker that has its start order can only be waiting out an outage, which the old revision would meet too.
    let workers = draft.workers(input).into_iter().map(|(_, worker)| worker).filter(|_| !attempt.ordered);
    let refusal =
        input.job.refusal.as_ref().filter(|_| !attempt.ordered || revision.capabilities().task_managers.is_some());
    let hold = workers.chain(flink::task_managers(input, draft, revision)).find_map(Worker::hold).or(refusal);
    hold.zip(held)
        .is_some_and(|(hold, since)| draft.timer.has_elapsed(since, START_WAIT) && go_back(input, draft, &hold.message))
}

fn go_back(input: &Input, draft: &mut Draft, cause: &str) -> bool {
    let allowed = input.job.spec.as_ref().map_or(true, |spec| spec.rollback != Some(false));
    let Some(Fallback { mut revision, budget }) = draft.internal.fallback.take_if(|_| allowed) else { return false };
    let Some(bad) = draft.internal.applied.take() else { return false };
    revision.restarted_at.clone_from(&bad.restarted_at);
    let cause = cause.trim_end_matches('.');
    let refusal =
        Hold::new("RolledBack", format!("it failed before its first checkpoint and was rolled back: {cause}"));
    let why = Hold::new(
        "RolledBack",
        format!("{cause}; going back to the last spec that worked, {}", messages::origin(input, draft, &revision)),
    );
    draft.internal.edit.get_or_insert(Edit {
        id: bad.id(),
        digest: bad.digest,
        refusal: Some(refusal),
        ..Edit::default()
    });
    draft.internal.applied = Some(revision);
    (draft.internal.budget, draft.internal.proven, draft.internal.streak, draft.internal.note) =
        (budget, true, None, None);
    attempt::restart(input, draft, why, None);
    true
}
