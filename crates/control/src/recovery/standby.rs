//! Starting the next attempt before the cause of a failure is known.
//!
//! A kubelet takes up to a second to report how a process ended, and far longer if many end at once. If every
//! possible cause leads to a restart, the job restarts now, and the failure's record is corrected later.

use streamjob_api::{Duration, Hold, Reason, Timestamp, protocol::Stage};

use super::{
    Revision, attempt,
    draft::Draft,
    evidence::{Cause, Rank},
    failure, in_place,
    internal::{Streak, Unexplained},
    observed::Input,
};

/// How long the pod of a vanished worker is kept, so that its kubelet can report how it ended.
const EXIT_STATUS_WAIT: Duration = Duration::from_secs(60);

/// New standby workers wait until the attempt runs, so as not to slow its start.
pub fn wants_standby(input: &Input, draft: &Draft) -> bool {
    input.has_standby() && draft.internal.attempt.running_since.is_some()
}

/// Restarts if neither its peers nor the driver can reach a worker, and either standbys are ready or the kubelet's
/// report is `overdue`.
pub fn restart_early(
    input: &Input,
    draft: &mut Draft,
    revision: &Revision,
    cause: &Cause,
    since: Timestamp,
    overdue: bool,
) -> bool {
    let spares = in_place::slots_to_replace(input, draft, revision);
    let has_standbys = wants_standby(input, draft)
        && spares.iter().all(|slot| input.worker_in(slot).is_some_and(|spare| spare.is_at(Stage::Idle)));
    let capabilities = revision.capabilities();
    let is_ready = capabilities.can_restart_before_exit_is_known && (has_standbys || overdue && capabilities.is_fenced);
    let is_ordinary_failure = cause.rank == Rank::LostByPeer && draft.internal.fallback.is_none();
    let gone = draft.workers(input).into_iter().find(|(index, worker)| *index == cause.worker && worker.has_vanished());
    let Some((index, worker)) = gone.filter(|_| is_ready && is_ordinary_failure) else { return false };
    let budget = draft.internal.budget.clone();
    let delay = budget.clone().spend(&draft.strategy(), since.as_millisecond(), attempt::jitter_sample(input, draft));
    if !delay.is_some_and(|delay| overdue || draft.timer.has_elapsed(since, delay)) {
        return false;
    }
    draft.internal.unexplained =
        Some(Unexplained { uid: worker.uid.clone(), attempt: Some(draft.status.attempt), since: input.now, budget });
    let cause = Cause::new(Rank::Crash, index, Reason::Crashed, "ended without a word");
    failure::fail(input, draft, revision, cause, since);
    true
}

/// Corrects the record of an early restart, once the kubelet has reported how the worker ended.
pub fn correct_failure_record(input: &Input, draft: &mut Draft) {
    let Some(Unexplained { uid, attempt, since, budget }) = draft.internal.unexplained.clone() else { return };
    let worker = input.workers.iter().find(|worker| worker.uid == uid);
    if worker.is_some_and(|worker| !worker.has_stopped()) && !draft.timer.has_elapsed(since, EXIT_STATUS_WAIT) {
        return;
    }
    draft.internal.unexplained = None;
    let Some(worker) = worker else { return };
    let attempt = attempt.unwrap_or(worker.slot.attempt);
    let is_last = draft.status.failures.last().is_some_and(|last| last.attempt == attempt);
    let Some(record) = draft.status.failures.iter_mut().find(|it| it.attempt == attempt) else { return };
    let cause = Cause::of(record.worker.unwrap_or_default(), worker, false, Duration::ZERO, input.now);
    let Some(cause) = cause.filter(|cause| cause.rank <= Rank::Crash) else { return };
    *record = cause.record(record.attempt, record.time);
    if is_last {
        let is_first = |streak: &mut Streak| streak.failures == 1;
        if cause.reason == Reason::Disrupted {
            draft.internal.budget = budget;
            draft.internal.streak.take_if(is_first);
            draft.internal.streak.iter_mut().for_each(|streak| streak.failures -= 1);
        } else if draft.internal.streak.take_if(is_first).is_some() {
            Streak::extend(&mut draft.internal.streak, &cause.summary, 1);
        }
    }
    draft.emit(true, &Hold::new(cause.reason.to_string(), cause.summary));
}
