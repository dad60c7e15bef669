//! The pass that tells the autoscaler how the job stands, and puts its choice where the edit pass finds it.

use streamjob_api::{Phase, protocol::Stage};

use super::{Event, Revision, Role, Worker, draft::Draft, evidence::obstacle, observed::Input};
use crate::autoscaler::{Decision, Observation, Shortage, State, decide};

pub fn run(input: &Input, draft: &mut Draft) {
    let Ok(spec) = &input.job.spec else {
        draft.internal.autoscaler.iter_mut().for_each(|history| history.end_trend());
        return;
    };
    let Some(settings) = &spec.autoscaling else {
        (draft.status.autoscaling, draft.internal.autoscaler) = (None, None);
        return;
    };
    let job = Observation {
        settings,
        spec_parallelism: spec.parallelism,
        workers: draft.internal.applied.as_ref().map_or(spec.parallelism, |applied| applied.spec.parallelism),
        state: match draft.active() {
            Some(revision) => state(input, draft, &revision),
            None if matches!(draft.status.phase, Phase::Completed | Phase::Failed) => State::Ended,
            None => State::NotRunning,
        },
        now: input.now,
    };
    let before = draft.internal.autoscaler.clone().unwrap_or_default();
    let Decision { status, history, is_event, is_warning, wake } =
        decide(&job, draft.status.autoscaling.as_ref(), &before);
    if let Some(time) = wake {
        draft.timer.has_elapsed(time, Default::default());
    }
    if history == before && draft.status.autoscaling.as_ref() == Some(&status) {
        return;
    }
    // What a look at a running job merely notes takes the place of a write of progress, so noise adds no writes.
    let may_wait = !is_event && matches!(job.state, State::Running { .. });
    let last_write = draft.internal.written_at.filter(|_| may_wait);
    if last_write.is_some_and(|time| !draft.timer.has_elapsed(time, input.settings.progress_interval)) {
        return;
    }
    if is_event {
        let (reason, message) = (status.reason.clone(), status.message.clone());
        draft.events.push(Event { warning: is_warning, reason, message });
    }
    (draft.status.autoscaling, draft.internal.autoscaler) = (Some(status), Some(history));
}

fn state<'a>(input: &Input<'a>, draft: &Draft, revision: &Revision) -> State<'a> {
    let workers = revision.spec.parallelism;
    let is_rescaling = draft.status.autoscaling.as_ref().is_some_and(|chosen| chosen.parallelism != workers);
    let edit = draft.internal.edit.as_ref();
    if let Some((edit, refusal)) = edit.and_then(|edit| Some((edit, edit.refusal.as_ref()?))) {
        let failed_by_itself = is_rescaling && edit.digest == revision.digest && refusal.reason == "RolledBack";
        return if failed_by_itself { State::RolledBack(refusal.message.clone()) } else { State::Edited };
    }
    let attempt = &draft.internal.attempt;
    let goes_on = draft.status.phase == Phase::Running
        && !input.job.suspend
        && attempt.stopping_since.is_none()
        && attempt.suspected_since.is_none();
    let Some(since) = attempt.running_since.filter(|_| goes_on) else { return State::NotRunning };
    if is_rescaling {
        let since = edit.map_or(input.now, |edit| edit.since);
        return State::Rescaling { since, shortage: shortage(input, draft, workers) };
    }
    if edit.is_some() {
        return State::Edited;
    }
    let current: Vec<_> = draft.workers(input).into_iter().map(|(_, worker)| worker).collect();
    if let Some(hold) = current.iter().find_map(|worker| worker.hold()) {
        return State::Outage(hold.message.clone());
    }
    if current.len() != workers as usize || !current.iter().all(|worker| worker.is_at(Stage::Running)) {
        return State::NotRunning;
    }
    State::Running { since, loads: current.iter().map(|worker| worker.live_report()?.load.as_ref()).collect() }
}

/// What keeps the next attempt's workers from starting, while the job runs on with `workers`.
fn shortage(input: &Input, draft: &Draft, workers: u32) -> Option<Shortage> {
    let is_next =
        |worker: &&Worker| worker.slot.attempt == draft.status.attempt + 1 && !worker.gone && !worker.deleting;
    let next = || input.workers.iter().filter(is_next);
    let is_added = |worker: &Worker| matches!(worker.slot.role, Role::Worker(index) if index >= workers);
    let cause = next().find_map(|worker| obstacle(worker, input.now)).or(input.job.refusal.clone())?.message;
    let placed = next().filter(|worker| is_added(worker) && obstacle(worker, input.now).is_none()).count() as u32;
    Some(Shortage { room: workers + placed, cause })
}
