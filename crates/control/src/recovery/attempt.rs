//! Beginning and ending attempts, for the passes that decide to.

use std::hash::{DefaultHasher, Hash, Hasher};

use streamjob_api::{Duration, Hold, Phase, Timestamp};

use super::{
    Process, Revision,
    draft::Draft,
    in_place,
    internal::{Attempt, End},
    observed::Input,
};

/// How long a busy kubelet may take to report how a process has ended.
pub const KUBELET_WAIT: Duration = Duration::from_secs(10);

pub fn restart(input: &Input, draft: &mut Draft, why: Hold, not_before: Option<Timestamp>) {
    draft.emit(true, &why);
    next_attempt(input, draft, Phase::Restarting, Some(why), not_before);
}

/// Begins a new attempt. It skips a number whose spares are being deleted, so that none of them can take over.
pub fn next_attempt(input: &Input, draft: &mut Draft, phase: Phase, why: Option<Hold>, not_before: Option<Timestamp>) {
    let unclaimed = draft.workers(input).iter().any(|(_, worker)| matches!(worker.process, Process::Unclaimed(_)));
    let unclaimed_before = if unclaimed { draft.internal.attempt.unclaimed_before + 1 } else { 0 };
    let (old_number, was_active) = (draft.status.attempt, draft.active().is_some());
    draft.status.attempt += 1 + u32::from(!draft.internal.attempt.dropped_spares.is_empty());
    draft.status.phase = phase;
    draft.status.next_restart_time = not_before;
    draft.status.restored_from = None;
    let new = Attempt { why, not_before, unclaimed_before, ..Attempt::default() };
    let old = std::mem::replace(&mut draft.internal.attempt, new);
    draft.internal.end = None;
    if let Some(revision) = draft.active() {
        draft.internal.attempt.pod_digest = revision.spec.restarts_in_place().then(|| revision.pod_digest());
        // The pods of a job that had ended or was suspended have been told to go.
        if was_active {
            in_place::take_over(input, draft, &revision, &old, old_number);
        }
        adopt(input, draft, &revision);
    }
}

/// Records which workers belong to the current attempt, and which of them have finished their work.
pub fn adopt(input: &Input, draft: &mut Draft, revision: &Revision) {
    for (index, slot) in (0..).zip(revision.slots(draft.status.attempt)) {
        if let Some(worker) = input.worker_in(&slot) {
            draft.internal.attempt.uids.entry(index).or_insert_with(|| worker.uid.clone());
        }
    }
    if !revision.capabilities().takes_orders {
        // Exit code 0 may be the answer to an eviction or a node shutdown, which the kubelet reports only once the
        // whole pod has ended.
        let done = draft.workers(input).into_iter().filter(|(_, worker)| worker.has_exited_normally());
        for (index, worker) in done {
            let since = *draft.internal.attempt.exited.entry(index).or_insert(input.now);
            if !worker.lingers || draft.timer.has_elapsed(since, KUBELET_WAIT) {
                draft.internal.attempt.done.insert(index);
            }
        }
        draft.internal.attempt.ordered |= !draft.internal.attempt.uids.is_empty();
    }
}

/// Completes or fails the job.
pub fn end(input: &Input, draft: &mut Draft, phase: Phase, why: Hold, culprit: Option<String>) {
    draft.emit(phase == Phase::Failed, &why);
    draft.status.phase = phase;
    draft.status.next_restart_time = None;
    draft.internal.end = Some(End { why, time: input.now, generation: input.job.generation, culprit });
    // A job that has ended is not rolled back, and its revision is no fallback for the next.
    draft.internal.proven = false;
    draft.internal.fallback = None;
}

/// A number from 0 to 1 that picks the jitter. It depends only on the job and the attempt, so that planning the
/// same failure again gives the same delay.
pub fn jitter_sample(input: &Input, draft: &Draft) -> f64 {
    let mut hasher = DefaultHasher::new();
    (&input.job.id.uid, draft.status.attempt).hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}
