//! The pass that judges the current attempt: whether it runs, is complete, or has failed.

use streamjob_api::{
    Duration, Hold, Phase, Reason, Strategy, Timestamp,
    protocol::{Ending, Stage},
};

use super::{
    Contact, Process, Revision, Worker,
    attempt::{self, KUBELET_WAIT},
    draft::Draft,
    evidence::{Cause, Rank},
    failure, flink, in_place,
    internal::CRASH_LOOP,
    messages,
    observed::Input,
    rollback, standby,
};

/// How long the first sign of a failure waits for a better explanation.
const EVIDENCE_WAIT: Duration = Duration::from_secs(2);
/// How long the kubelet takes to see an exit, since it lists its containers once a second.
const RELIST_WAIT: Duration = Duration::from_secs(1);
/// How long a worker that is being evicted or deleted may take for a last checkpoint.
const LAST_CHECKPOINT_WAIT: Duration = Duration::from_secs(25);
/// Slows a run of disruptions, since a node under pressure may turn each new pod away at once.
const CHURN_PAUSE: Duration = Duration::from_secs(10);
/// When a network partition between the driver and all workers ends, old workers may answer a poll this much later
/// than their replacements.
const POLL_SKEW: Duration = Duration::from_millis(1500);
/// Without checkpoints, running for this long is what ends a streak of failures.
const STREAK_RESET: Duration = Duration::from_secs(60);
/// How long new pods avoid a node that went silent. By then Kubernetes has itself marked a lost node.
const AVOID_FOR: Duration = Duration::from_secs(300);

/// What the later passes need to know of an attempt that goes on.
#[derive(Default)]
pub struct Supervision {
    /// Set while the workers cannot be reached.
    pub hold: Option<Hold>,
    /// A restart is likely, so the next attempt's workers should be created ahead of time.
    pub wants_spares: bool,
}

pub fn run(input: &Input, draft: &mut Draft) -> Supervision {
    let now = input.now;
    draft.internal.avoid.retain(|_, since| AVOID_FOR.after(*since) > now);
    let workers = input.workers;
    draft.internal.attempt.dropped_spares.retain(|uid| workers.iter().any(|worker| worker.uid == *uid && !worker.gone));
    standby::correct_failure_record(input, draft);
    let Some(revision) = draft.active() else { return Supervision::default() };
    attempt::adopt(input, draft, &revision);
    read_progress(input, draft, &revision);
    if draft.internal.attempt.stopping_since.is_some()
        || revision.capabilities().restarts_own_tasks && rollback::roll_back(input, draft, false)
        || rollback::roll_back_if_held(input, draft, &revision)
    {
        return Supervision::default();
    }
    if is_complete(input, draft, &revision) {
        complete(input, draft, &revision);
        return Supervision::default();
    }
    let current = draft.workers(input);
    if current.iter().any(|(_, worker)| worker.ending() == Some(&Ending::Completed)) {
        return Supervision::default();
    }
    match best_cause(input, draft, &revision) {
        Some(cause) => await_cause(input, draft, &revision, cause),
        None if let Some(cause) = flink::failed_task_manager(input, draft, &revision) => {
            failure::fail(input, draft, &revision, cause, now);
            Supervision::default()
        }
        None => check_reachability(input, draft, &revision),
    }
}

fn read_progress(input: &Input, draft: &mut Draft, revision: &Revision) {
    let leader = draft.workers(input).into_iter().find(|(index, _)| *index == 0);
    let Some(report) = leader.and_then(|(_, worker)| worker.report.as_ref()) else { return };
    flink::count_inner_restarts(input, draft, report);
    if report.stage < Stage::Running {
        return;
    }
    draft.internal.spent_restore = revision.restore_token().cloned().or(draft.internal.spent_restore.take());
    draft.status.restored_from = report.restored_from;
    let seen = std::mem::replace(&mut draft.status.last_checkpoint, report.last_checkpoint);
    if let Some(retained) = &report.checkpoints {
        draft.status.checkpoints.clone_from(retained);
    }
    draft.status.records = report.records.filter(|_| revision.capabilities().counts_records);
    draft.status.lag = report.lag;
    if report.has_own_checkpoint() && seen != report.last_checkpoint {
        draft.internal.proven = true;
        draft.internal.fallback = None;
        (draft.internal.streak, draft.internal.churn) = (None, None);
    }
}

fn is_complete(input: &Input, draft: &mut Draft, revision: &Revision) -> bool {
    if !revision.capabilities().takes_orders {
        return draft.internal.attempt.done.len() == revision.spec.parallelism as usize;
    }
    // One report of completion is enough, but wait a while for worker 0, which has the final counts.
    match draft.workers(input).iter().find(|(_, worker)| worker.ending() == Some(&Ending::Completed)) {
        Some((0, _)) => true,
        Some(_) => {
            let since = suspect(input, draft);
            draft.timer.has_elapsed(since, KUBELET_WAIT)
        }
        None => false,
    }
}

fn complete(input: &Input, draft: &mut Draft, revision: &Revision) {
    if revision.capabilities().deletes_checkpoints_on_completion {
        draft.status.checkpoints.clear();
    }
    let message = draft.status.records.map_or("every worker exited 0".into(), |records| records.to_string());
    draft.internal.streak = None;
    attempt::end(input, draft, Phase::Completed, Hold::new("Completed", message), None);
}

/// When the attempt first looked dead, which is now if it has not before.
fn suspect(input: &Input, draft: &mut Draft) -> Timestamp {
    *draft.internal.attempt.suspected_since.get_or_insert(input.now)
}

fn best_cause(input: &Input, draft: &mut Draft, revision: &Revision) -> Option<Cause> {
    // The node may only be slow, and replacing its pods at a fixed pace would keep it overloaded. So the deadline
    // grows with each attempt that ends this way.
    let doublings = draft.internal.attempt.unclaimed_before.min(4);
    let unclaimed_limit = Duration::from_millis(input.settings.silence.millis().saturating_mul(3 << doublings));
    let current = draft.workers(input);
    for (_, worker) in &current {
        if let Process::Unclaimed(since) = worker.process {
            draft.timer.has_elapsed(since, unclaimed_limit);
        }
    }
    let attempt = &draft.internal.attempt;
    let causes = attempt.uids.keys().filter(|index| !attempt.done.contains(index)).filter_map(|&index| {
        match current.iter().find(|(found, _)| *found == index) {
            Some((_, worker)) => {
                Cause::of(index, worker, revision.capabilities().completes_by_exiting, unclaimed_limit, input.now)
            }
            None => Some(Cause::deleted(index)),
        }
    });
    // If two workers each report the other lost, blame the one whose report has not reached the driver.
    let heard = |index| current.iter().any(|(found, worker)| *found == index && worker.ending().is_some());
    causes.min_by_key(|cause| (cause.rank, cause.rank == Rank::LostByPeer && heard(cause.worker)))
}

/// The attempt is over. Waits, for a bounded time, until it is clear why.
fn await_cause(input: &Input, draft: &mut Draft, revision: &Revision, cause: Cause) -> Supervision {
    let since = suspect(input, draft);
    let current = draft.workers(input);
    let any = |test: &dyn Fn(&Worker) -> bool| current.iter().any(|(_, worker)| test(worker));
    let culprit = current.iter().find(|(index, _)| *index == cause.worker).map(|(_, worker)| *worker);
    let signalled = |worker: &Worker| match cause.exit_code {
        Some(143) => true,
        Some(137) => !revision.capabilities().takes_orders,
        _ => worker.ending() == Some(&Ending::Terminated),
    };
    let is_churning = cause.rank == Rank::Disruption
        && draft.internal.churn.as_ref().is_some_and(|churn| churn.failures >= 2 * CRASH_LOOP);
    let wait = match cause.rank {
        Rank::Disruption | Rank::Deletion if any(&|worker| worker.is_at(Stage::Running) && worker.hold().is_none()) => {
            LAST_CHECKPOINT_WAIT
        }
        _ if is_churning => CHURN_PAUSE,
        Rank::Disruption | Rank::OutOfMemory => Duration::ZERO,
        Rank::Fatal | Rank::Report if culprit.is_some_and(|it| it.blames_function() && !it.has_stopped()) => {
            KUBELET_WAIT
        }
        // Its exit brings the code, and tells whether a function beside it ran out of memory.
        Rank::Fatal | Rank::Report if culprit.is_some_and(|worker| !worker.has_stopped()) => EVIDENCE_WAIT,
        Rank::Fatal => Duration::ZERO,
        _ if any(&Worker::has_vanished) => KUBELET_WAIT,
        // If the signal was the kubelet's, it says so once the whole pod has ended.
        Rank::Crash if culprit.is_some_and(|worker| worker.lingers && !worker.is_reusable() && signalled(worker)) => {
            KUBELET_WAIT
        }
        // How a JobManager ended is known only from its exit and its sidecar's report together.
        Rank::Crash
            if revision.capabilities().ends_apart_from_sidecar
                && any(&|worker| worker.live_report().is_some() || !worker.has_stopped()) =>
        {
            KUBELET_WAIT
        }
        // This worker may only have lost a peer, whose own exit may show later.
        Rank::Crash if revision.capabilities().crashes_on_lost_peer && any(&|worker| !worker.has_stopped()) => {
            RELIST_WAIT
        }
        Rank::Deletion | Rank::Report | Rank::Crash => Duration::ZERO,
        Rank::LostByPeer if culprit.is_some_and(|worker| worker.is_silent(input.settings.silence)) => Duration::ZERO,
        // Its supervisor will say whether it was killed, however long a crowded node takes to clear it away.
        Rank::LostByPeer if culprit.is_some_and(|worker| worker.is_reusable() && !worker.has_stopped()) => KUBELET_WAIT,
        Rank::LostByPeer | Rank::StoppedWithPeer => EVIDENCE_WAIT,
    };
    avoid_lost_nodes(input, draft);
    let overdue = draft.timer.has_elapsed(since, wait);
    if standby::restart_early(input, draft, revision, &cause, since, overdue) {
        return Supervision::default();
    }
    if overdue {
        failure::fail(input, draft, revision, cause, since);
        return Supervision::default();
    }
    let wants_spares = cause.rank != Rank::Fatal && !is_churning && draft.strategy() != Strategy::None;
    Supervision { hold: None, wants_spares }
}

/// Nothing shows that the attempt is over, though some of its workers may not answer.
fn check_reachability(input: &Input, draft: &mut Draft, revision: &Revision) -> Supervision {
    let (current, silence) = (draft.workers(input), input.settings.silence);
    let silent = current.iter().find(|(_, worker)| worker.is_silent(silence));
    // A driver that has just taken over keeps suspecting a worker until that worker has answered it.
    let suspected = draft.internal.attempt.suspected_since.is_some() && draft.internal.attempt.ordered;
    let unheard = |worker: &Worker| suspected && worker.address.is_some() && worker.contact != Contact::Answers;
    let hung_up = current.iter().any(|(_, worker)| (worker.hung_up() || unheard(worker)) && !worker.is_silent(silence));
    // Running workers exchange heartbeats. While one of them still runs, only the driver's connection is broken.
    let silent = silent.filter(|_| !current.iter().any(|(_, worker)| worker.is_at(Stage::Running)));
    let replaced_since = draft.internal.attempt.replaced_since.take();
    if silent.is_none() && !hung_up {
        draft.internal.attempt.suspected_since = None;
        mark_running(input, draft, revision);
        return Supervision::default();
    }
    let since = suspect(input, draft);
    let wants_spares = silent.is_some() || draft.strategy() != Strategy::None;
    let Some((index, worker)) = silent else { return Supervision { hold: None, wants_spares } };
    avoid_lost_nodes(input, draft);
    let place = worker.node.as_ref().map(|node| format!(" on node {node}")).unwrap_or_default();
    let what = format!("has not answered for {silence}{place}");
    let spares = in_place::slots_to_replace(input, draft, revision);
    if spares.iter().all(|slot| input.worker_in(slot).is_some_and(|spare| spare.is_at(Stage::Idle))) {
        draft.internal.attempt.replaced_since = replaced_since.or(Some(input.now));
    }
    if draft.internal.attempt.replaced_since.is_some_and(|since| draft.timer.has_elapsed(since, POLL_SKEW)) {
        let cause = match &worker.disruption {
            Some(why) => Cause::disrupted(*index, why),
            None => Cause::new(Rank::LostByPeer, *index, Reason::Unresponsive, &what),
        };
        failure::fail(input, draft, revision, cause, since);
        Supervision::default()
    } else {
        let stuck = spares.iter().find_map(|slot| input.worker_in(slot)?.hold()).or(input.job.refusal.as_ref());
        let stuck =
            stuck.map(|hold| format!(", which cannot start ({}). To go on without them, delete its pod", hold.message));
        let message = format!(
            "worker {index} {what}; nothing is stopped until its replacements answer{}",
            stuck.unwrap_or_default()
        );
        Supervision { hold: Some(Hold::new("WorkerUnreachable", message)), wants_spares }
    }
}

fn avoid_lost_nodes(input: &Input, draft: &mut Draft) {
    for (_, worker) in draft.workers(input) {
        let lost = match worker.contact {
            Contact::Fails { refused, .. } => !refused,
            _ => {
                matches!(worker.process, Process::Unclaimed(since) if input.settings.silence.after(since) <= input.now)
            }
        };
        if let Some(node) = worker.node.as_ref().filter(|_| lost && !worker.has_stopped()) {
            draft.internal.avoid.entry(node.clone()).or_insert(input.now);
        }
    }
}

fn mark_running(input: &Input, draft: &mut Draft, revision: &Revision) {
    let (capabilities, attempt) = (revision.capabilities(), &draft.internal.attempt);
    let running = draft.workers(input).into_iter().filter(|(index, worker)| match capabilities.takes_orders {
        true => worker.is_at(Stage::Running),
        false => worker.process == Process::Running && !attempt.done.contains(index),
    });
    if attempt.running_since.is_none() && running.count() + attempt.done.len() == capabilities.workers as usize {
        draft.internal.attempt.running_since = Some(input.now);
        draft.status.phase = Phase::Running;
        draft.status.next_restart_time = None;
        draft.emit(false, &Hold::new("Running", messages::running_message(draft, revision)));
    }
    if draft.internal.attempt.running_since.is_some() {
        let inside =
            |(_, worker): &(u32, &Worker)| worker.hold().is_some_and(|hold| hold.reason == Hold::FLINK_RESTARTING);
        draft.status.phase = if draft.workers(input).iter().any(inside) { Phase::Restarting } else { Phase::Running };
    }
    if let Some(since) = draft.internal.attempt.running_since
        && revision.spec.checkpointing.is_none()
        && (draft.internal.streak.is_some() || draft.internal.churn.is_some())
        && draft.timer.has_elapsed(since, STREAK_RESET)
    {
        (draft.internal.streak, draft.internal.churn) = (None, None);
    }
}
