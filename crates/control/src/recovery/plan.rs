//! One step of the controller: the passes, in order.

use streamjob_api::{Status, StrategyInForce, Timestamp, compact};

use super::{
    Action, Job, Plan, Settings, Worker, autoscale, conditions,
    draft::Draft,
    edit, in_place,
    internal::InternalStatus,
    load, notices,
    observed::Input,
    reconcile,
    supervise::{self, Supervision},
};

/// Decides what follows from `job` and `workers`, which must be all workers that carry the job's name.
pub fn plan(job: &Job, workers: &[Worker], settings: &Settings, now: Timestamp) -> Plan {
    let mut draft = Draft::new(&job.status, now);
    draft.status.observed_generation = Some(job.generation);

    let seen = in_place::view(workers, &draft);
    let input = &Input { job, workers: &seen, settings, now };
    choose_strategy(input, &mut draft);
    let mut supervision = supervise::run(input, &mut draft);
    let supervised = draft.status.attempt;

    // Each new attempt changes what the pods are for.
    let seen = if supervised == job.status.attempt { seen } else { in_place::view(workers, &draft) };
    let input = &Input { job, workers: &seen, settings, now };
    load::run(input, &mut draft);
    autoscale::run(input, &mut draft);
    let pending = edit::run(input, &mut draft);
    if draft.status.attempt != supervised {
        // The edit has replaced the attempt that these findings are about.
        supervision = Supervision::default();
    }

    let seen = if supervised == draft.status.attempt { seen } else { in_place::view(workers, &draft) };
    let input = &Input { job, workers: &seen, settings, now };
    // Again, since an edit may have turned checkpointing on or off, and the default depends on that.
    choose_strategy(input, &mut draft);
    let (actions, hold) = reconcile::run(input, &mut draft, supervision, pending.as_ref());
    conditions::run(input, &mut draft, hold.as_ref(), pending.as_ref());
    notices::run(input, &mut draft);

    draft.status.selector =
        Some(format!("streamjob.dev/job={},streamjob.dev/attempt={}", job.id.name, draft.status.attempt));
    finish(input, draft, actions)
}

/// Under an invalid spec the last strategy stays in force.
fn choose_strategy(input: &Input, draft: &mut Draft) {
    let Ok(spec) = &input.job.spec else { return };
    let checkpointing = draft.internal.applied.as_ref().map_or(spec, |applied| &applied.spec).checkpointing.is_some();
    let chosen =
        StrategyInForce::choose(spec.restart_strategy.as_ref(), input.settings.default_strategy, checkpointing);
    draft.status.restart_strategy = chosen.ok().or(draft.status.restart_strategy);
}

/// A decision is written at once. A change in progress alone waits until `progress_interval` after the last write.
fn finish(input: &Input, draft: Draft, actions: Vec<Action>) -> Plan {
    let Draft { mut status, mut internal, events, mut timer } = draft;
    let old = &input.job.status;
    let decided =
        internal != InternalStatus::of(old) || without_progress(&status) != without_progress(old) || !events.is_empty();
    let last_write = internal.written_at.unwrap_or(Timestamp::UNIX_EPOCH);
    let progressed = !decided && status != *old;
    let defers_progress = progressed && !timer.has_elapsed(last_write, input.settings.progress_interval);
    if decided || progressed && !defers_progress {
        internal.written_at = Some(input.now);
        status.internal = Some(compact(&internal));
    } else {
        status = old.clone();
    }
    let decisive = decided || !actions.is_empty();
    Plan { status, decisive, defers_progress, events, actions, wake: timer.wake }
}

/// A status without what changes all the time in a steady job, or with each try in an outage.
fn without_progress(status: &Status) -> Status {
    let mut rest = Status {
        last_checkpoint: None,
        checkpoints: Vec::new(),
        records: None,
        lag: None,
        load: None,
        retained_wal_bytes: None,
        internal: None,
        ..status.clone()
    };
    rest.conditions.iter_mut().for_each(|condition| condition.message.clear());
    rest
}
