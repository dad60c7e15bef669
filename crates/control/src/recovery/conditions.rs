//! The pass that writes the conditions: what happened, what comes next, and what a person must do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use streamjob_api::{Duration, Hold, Phase, protocol::MemoryUse};

use super::{
    Contact, draft::Draft, edit::Pending, evidence::obstacle, internal::CRASH_LOOP, messages, observed::Input,
    reconcile::OLD_WORKERS,
};

/// A hold that lasts this long is unlikely to end by itself.
const STALLED_AFTER: Duration = Duration::from_secs(60);
const OVERDUE: &str = "CheckpointOverdue";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Ready,
    Reconciling,
    Stalled,
}

pub fn run(input: &Input, draft: &mut Draft, hold: Option<&Hold>, pending: Option<&Pending>) {
    let (health, summary) = job_health(input, draft, hold, pending);
    let phase = draft.status.phase;
    let quiet = Hold::new(&summary.reason, "");
    set(input, draft, "Ready", Some(health == Health::Ready), &summary);
    for (kind, holds) in [
        ("Reconciling", health == Health::Reconciling),
        ("Stalled", health == Health::Stalled),
        ("Complete", phase == Phase::Completed),
        ("Failed", phase == Phase::Failed),
    ] {
        set(input, draft, kind, Some(holds), if holds { &summary } else { &quiet });
    }
    let (healthy, why) = checkpoint_health(input, draft, hold);
    set(input, draft, "CheckpointHealthy", healthy, &why);
    set_memory_pressure(input, draft);
    drop_stale_lag(draft, hold);
    set_retained_wal(input, draft);
}

/// Only a running worker measures it, and an old figure would hide that the WAL grows.
fn set_retained_wal(input: &Input, draft: &mut Draft) {
    let workers = draft.workers(input).into_iter().filter(|_| draft.status.phase == Phase::Running);
    let most = workers.filter_map(|(_, worker)| worker.report.as_ref()?.retained_wal_bytes).max();
    draft.status.retained_wal_bytes = most;
}

/// Lag grows unseen while no worker runs or a source cannot be reached, so an old 0 would mislead.
fn drop_stale_lag(draft: &mut Draft, hold: Option<&Hold>) {
    // An edit may have ended the attempt since the load was described.
    draft.status.load.take_if(|_| draft.status.phase != Phase::Running);
    let is_known = match draft.status.phase {
        Phase::Completed => true,
        Phase::Running if hold.is_none() => true,
        Phase::Failed | Phase::Suspended => false,
        _ => draft.status.lag != Some(0),
    };
    draft.status.lag.take_if(|_| !is_known);
}

/// The condition is absent until a worker first reports pressure, since not every workload can report its memory.
fn set_memory_pressure(input: &Input, draft: &mut Draft) {
    const KIND: &str = "MemoryPressure";
    let workers = draft.workers(input).into_iter().filter(|_| draft.active().is_some());
    let near = workers.filter_map(|(index, worker)| Some((index, worker.report.as_ref()?.memory?)));
    let before = input.job.status.condition(KIND).map(|condition| condition.status == "True");
    if let Some((index, MemoryUse { peak_mib, limit_mib })) = near.max_by_key(|(_, memory)| memory.peak_mib) {
        let message = format!(
            "worker {index} has used up to {peak_mib}Mi of its limit of {limit_mib}Mi, at which it is killed. \
             Raise the limit in podTemplate, or lower pipeline.state.memory"
        );
        let why = Hold::new("NearLimit", message);
        if before != Some(true) {
            draft.emit(true, &why);
        }
        set(input, draft, KIND, Some(true), &why);
    } else if before.is_some() && (draft.internal.attempt.running_since.is_some() || draft.active().is_none()) {
        set(input, draft, KIND, Some(false), &Hold::new("WithinLimit", ""));
    }
}

pub fn set(input: &Input, draft: &mut Draft, kind: &str, holds: Option<bool>, why: &Hold) {
    let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
    let unchanged = input.job.status.condition(kind).filter(|old| old.status == status);
    let condition = Condition {
        type_: kind.into(),
        status: status.into(),
        reason: why.reason.clone(),
        message: why.message.clone(),
        observed_generation: Some(input.job.generation),
        last_transition_time: unchanged.map_or(Time(input.now), |old| old.last_transition_time.clone()),
    };
    match draft.status.conditions.iter_mut().find(|old| old.type_ == kind) {
        Some(old) => *old = condition,
        None => draft.status.conditions.push(condition),
    }
}

fn job_health(input: &Input, draft: &mut Draft, hold: Option<&Hold>, pending: Option<&Pending>) -> (Health, Hold) {
    let (mut health, mut summary) = attempt_health(draft, hold);
    let mut hold = hold.cloned();
    let mut add = |more: Health, what: Hold| {
        if health == Health::Ready {
            summary = Hold::new(
                what.reason,
                format!("{}. Meanwhile {}", what.message.trim_end_matches('.'), summary.message),
            );
        } else {
            summary.message = format!("{}. Also, {}", summary.message.trim_end_matches('.'), what.message);
        }
        health = if health == Health::Stalled { health } else { more };
    };
    match pending {
        Some(Pending::Refused(why)) if draft.internal.applied.is_some() => {
            add(Health::Stalled, Hold::new(&why.reason, format!("the edit is not applied: {}", why.message)));
        }
        Some(Pending::Checking(revision)) => {
            let checker = input.worker_in(&revision.check_slot());
            let held = checker.map_or(input.job.refusal.as_ref(), |checker| checker.hold());
            let what = held.map(|why| Hold::new(&why.reason, format!("the edit is not applied yet: {}", why.message)));
            hold = hold.or(what.clone());
            add(Health::Reconciling, what.unwrap_or_else(|| Hold::new("CheckingEdit", "checking the edit")));
        }
        Some(Pending::AddingWorkers(_, slots)) if draft.internal.attempt.stopping_since.is_none() => {
            let held =
                slots.iter().find_map(|slot| obstacle(input.worker_in(slot)?, input.now)).or(input.job.refusal.clone());
            let what = held.map(|why| Hold::new(&why.reason, format!("an added worker cannot start: {}", why.message)));
            hold = hold.or(what.clone());
            add(Health::Reconciling, what.unwrap_or_else(|| Hold::new("AddingWorkers", "the added pods are starting")));
        }
        Some(Pending::Debouncing) => {
            add(Health::Reconciling, Hold::new("ApplyingEdit", "the edit is about to be applied"))
        }
        _ => {}
    }
    let was_held = draft.internal.held_since.is_some();
    draft.internal.held_since = hold.as_ref().map(|_| draft.internal.held_since.unwrap_or(input.now));
    if let Some(hold) = hold.filter(|hold| !was_held && hold.reason != OLD_WORKERS) {
        draft.emit(true, &hold);
    }
    if draft.internal.held_since.is_some_and(|since| draft.timer.has_elapsed(since, STALLED_AFTER)) {
        health = Health::Stalled;
    }
    (health, summary)
}

fn attempt_health(draft: &Draft, hold: Option<&Hold>) -> (Health, Hold) {
    let Some(revision) = draft.active() else {
        return match (draft.status.phase, &draft.internal.end) {
            (Phase::Completed, Some(end)) => (Health::Ready, end.why.clone()),
            (Phase::Failed, Some(end)) => (Health::Stalled, end.why.clone()),
            _ => (Health::Ready, Hold::new("Suspended", messages::suspended_message(draft))),
        };
    };
    let attempt = &draft.internal.attempt;
    let why = attempt.why.clone().unwrap_or_else(|| Hold::new("Starting", "starting"));
    let (health, summary) = match hold {
        _ if attempt.stopping_since.is_some() => {
            (Health::Reconciling, Hold::new("Stopping", "the workers are finishing their last checkpoint"))
        }
        Some(hold) if hold.reason == OLD_WORKERS => {
            (Health::Reconciling, Hold::new(why.reason, format!("{}; {}", why.message, hold.message)))
        }
        Some(hold) if hold.reason == Hold::FLINK_RESTARTING => (Health::Reconciling, hold.clone()),
        Some(hold) => {
            let message = format!("{}; still trying, and no restart is spent", hold.message.trim_end_matches('.'));
            (Health::Reconciling, Hold::new(&hold.reason, message))
        }
        None if attempt.running_since.is_none() => (Health::Reconciling, why),
        None => (Health::Ready, Hold::new("Running", messages::running_message(draft, &revision))),
    };
    let churn = draft.internal.churn.as_ref().filter(|churn| churn.failures >= 2 * CRASH_LOOP);
    match draft.internal.streak.as_ref().filter(|streak| streak.failures >= CRASH_LOOP).or(churn) {
        Some(streak) => {
            let message = format!(
                "{} failures without a new checkpoint, and the first cause was: {}. Now: {}",
                streak.failures,
                streak.first_cause.trim_end_matches('.'),
                summary.message
            );
            (Health::Stalled, Hold::new("CrashLooping", message))
        }
        None => (health, summary),
    }
}

fn checkpoint_health(input: &Input, draft: &mut Draft, hold: Option<&Hold>) -> (Option<bool>, Hold) {
    let spec = draft.internal.applied.as_ref().map(|applied| &applied.spec).or(input.job.spec.as_ref().ok());
    let Some(spec) = spec else { return (None, Hold::new("NoCheckpointYet", "the job has not started")) };
    let Some(interval) = spec.checkpointing.as_ref().map(|it| it.interval()) else {
        let message = "checkpointing is off: after a restart state starts empty, and output may repeat";
        return (Some(false), Hold::new("CheckpointingOff", message));
    };
    let active = draft.active().is_some();
    let outage = hold.cloned().filter(|hold| hold.reason.starts_with("Storage"));
    let warning = draft.workers(input).into_iter().find_map(|(_, worker)| worker.live_report()?.warning.clone());
    if let Some(why) = outage.or(warning.filter(|_| active)) {
        return (Some(false), why);
    }
    if let Some(end) =
        draft.internal.end.as_ref().filter(|end| matches!(&*end.why.reason, "CheckpointDamaged" | "Fenced"))
    {
        return (Some(false), end.why.clone());
    }
    let last = draft.status.last_checkpoint;
    let allowed = Duration::from_millis(interval.millis().saturating_mul(2).saturating_add(STALLED_AFTER.millis()));
    // Until worker 0 has answered, a new leader knows only the checkpoint in status, which may be old. So it does
    // not newly call a checkpoint overdue.
    let unheard = draft.workers(input).iter().any(|(index, worker)| *index == 0 && worker.contact == Contact::Unknown);
    let was_overdue = input.job.status.condition("CheckpointHealthy").is_some_and(|it| it.reason == OVERDUE);
    let running_since = draft.internal.attempt.running_since.filter(|_| active && (!unheard || was_overdue));
    if running_since
        .is_some_and(|since| draft.timer.has_elapsed(last.map_or(since, |last| last.time.max(since)), allowed))
    {
        return (Some(false), Hold::new(OVERDUE, format!("no checkpoint was committed for {allowed}")));
    }
    match last {
        Some(last) => (Some(true), Hold::new("Committed", format!("checkpoint {} is the newest", last.id))),
        None => (None, Hold::new("NoCheckpointYet", "no checkpoint has been seen yet")),
    }
}
