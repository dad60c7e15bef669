//! Restart in place: a pod with a supervisor goes from one attempt to the next.
//!
//! The write that begins an attempt also says which pods it takes over. Their labels and their supervisors follow
//! later, through [`pod_orders`], so until then the passes are given a [`view`] of the pods that agrees with status.

use streamjob_api::{
    FailureRecord, Phase, Reason, Status,
    protocol::{Assignment, Report, Stage, SupervisorReport},
};

use super::{
    Contact, Exit, Process, Revision, Role, Slot, Worker,
    draft::Draft,
    internal::{Attempt, CRASH_LOOP, InternalStatus},
    observed::Input,
};

/// What makes a pod agree with a written status. It does no harm twice or late, even from a stale status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodOrder {
    Label {
        uid: String,
        slot: Slot,
    },
    Assign {
        uid: String,
        assignment: Assignment,
    },
    /// The job has ended with this attempt.
    Exit {
        uid: String,
        attempt: u32,
    },
}

/// What the driver has yet to do to `workers` under `status`, which must be written.
pub fn pod_orders(status: &Status, workers: &[Worker]) -> Vec<PodOrder> {
    let internal = InternalStatus::of(status);
    let Some(revision) = &internal.applied else { return Vec::new() };
    let has_ended = matches!(status.phase, Phase::Completed | Phase::Failed);
    let (id, mut orders) = (revision.id(), Vec::new());
    for worker in workers.iter().filter(|worker| !worker.gone && !worker.deleting) {
        let Some(slot) = slot_of(worker, &id, status.attempt, &internal.attempt) else { continue };
        let (uid, attempt) = (|| worker.uid.clone(), slot.attempt);
        match worker.supervisor().filter(|supervisor| worker.contact == Contact::Answers && !supervisor.exiting) {
            Some(supervisor) if supervisor.attempt < attempt => {
                let assignment = Assignment { attempt, parallelism: revision.spec.parallelism };
                orders.push(PodOrder::Assign { uid: uid(), assignment });
            }
            Some(_) if has_ended => orders.push(PodOrder::Exit { uid: uid(), attempt }),
            _ => {}
        }
        if worker.slot.attempt <= attempt && worker.slot != slot {
            orders.push(PodOrder::Label { uid: uid(), slot });
        }
    }
    orders
}

/// The slot that status gives to a pod, if it names the pod.
fn slot_of(worker: &Worker, revision_id: &str, number: u32, attempt: &Attempt) -> Option<Slot> {
    let is_current = attempt.uids.values().any(|uid| *uid == worker.uid);
    let attempt = if is_current { number } else { attempt.standbys.contains(&worker.uid).then_some(number + 1)? };
    Some(Slot { revision: revision_id.into(), attempt, role: worker.slot.role })
}

/// `workers` in the slots that the draft gives them, each with the process and the report of that slot's attempt.
pub(super) fn view(workers: &[Worker], draft: &Draft) -> Vec<Worker> {
    let mut workers = workers.to_vec();
    let (number, attempt) = (draft.status.attempt, &draft.internal.attempt);
    let id = draft.internal.applied.as_ref().map(Revision::id);
    for worker in &mut workers {
        let slot = id.as_ref().and_then(|id| slot_of(worker, id, number, attempt));
        let served = worker.supervisor().map_or(0, |supervisor| supervisor.attempt);
        worker.slot = slot.unwrap_or(Slot { attempt: served.max(worker.slot.attempt), ..worker.slot.clone() });
        let Some(supervisor) = worker.supervisor().cloned() else { continue };
        if served < worker.slot.attempt {
            let supervisor = Some(SupervisorReport { exit_code: None, ..supervisor });
            worker.report = Some(Report { supervisor, ..Report::default() });
            // Exit code 0 was the earlier attempt's, and does not mean that this one's program has finished.
            if let Process::Exited(exit) = &mut worker.process {
                exit.code.take_if(|code| *code == 0);
            }
        } else if supervisor.exit_code.is_none() || worker.slot.attempt < number {
            // An old attempt's pod has stopped only once its supervisor has, which a late order might yet reach.
            continue;
        } else if worker.exit().is_none() {
            let exit = Exit { code: supervisor.exit_code, log_tail: supervisor.log_tail, ..Exit::default() };
            worker.process = Process::Exited(exit);
        }
        // It is the supervisor that answers, and not the attempt's worker.
        if worker.contact == Contact::Answers {
            worker.contact = Contact::Unknown;
        }
    }
    workers
}

/// Gives the attempt that has just begun the pods of the `old` one, which had the number `old_number`, and its spares.
pub(super) fn take_over(input: &Input, draft: &mut Draft, revision: &Revision, old: &Attempt, old_number: u32) {
    // Which pod is at fault is not known, since one with a broken network blames its peers.
    let has_failed = |last: &FailureRecord| last.attempt == old_number && last.reason != Reason::Disrupted;
    let keeps_failing = draft.status.failures.last().is_some_and(has_failed)
        && draft.internal.streak.as_ref().is_some_and(|streak| streak.failures % CRASH_LOOP == 0);
    let fits = old.pod_digest.is_some() && old.pod_digest == draft.internal.attempt.pod_digest && !keeps_failing;
    for (index, slot) in (0..).zip(revision.slots(old_number + 1)) {
        let is_own = |worker: &&Worker| fits && old.uids.get(&index) == Some(&worker.uid) && worker.is_reusable();
        let own = input.workers.iter().find(is_own);
        let spare = input.worker_in(&slot).filter(|spare| spare.is_reusable() && is_ready(spare, old));
        let attempt = &mut draft.internal.attempt;
        attempt.uids.extend(own.or(spare).map(|worker| (index, worker.uid.clone())));
        attempt.reused.extend(own.map(|worker| worker.uid.clone()));
        if own.is_some() && input.has_standby() {
            attempt.standbys.extend(spare.map(|worker| worker.uid.clone()));
        }
    }
}

/// Whether a spare of `attempt` could take over now.
pub(super) fn is_ready(spare: &Worker, attempt: &Attempt) -> bool {
    spare.is_at(Stage::Idle) && !spare.deleting && !attempt.dropped_spares.contains(&spare.uid)
}

/// The slots of the next attempt that need a new pod.
pub(super) fn slots_to_replace(input: &Input, draft: &Draft, revision: &Revision) -> Vec<Slot> {
    let current = draft.workers(input);
    let stays = |slot: &Slot| current.iter().any(|(index, it)| slot.role == Role::Worker(*index) && it.is_reusable());
    revision.slots(draft.status.attempt + 1).into_iter().filter(|slot| !stays(slot)).collect()
}
