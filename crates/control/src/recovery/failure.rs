//! The answer to a failure: a restart, a rollback, or giving up.

use streamjob_api::{Hold, Phase, RESTARTED_AT, Reason, Strategy, Timestamp};

use super::{
    Revision, attempt,
    draft::Draft,
    evidence::{Cause, Rank},
    internal::{Attempt, Streak},
    messages,
    observed::Input,
    rollback,
};

/// Ends the attempt and records cause, count and deadline, all for one write.
pub fn fail(input: &Input, draft: &mut Draft, revision: &Revision, cause: Cause, time: Timestamp) {
    let taken_away = matches!(cause.reason, Reason::Disrupted | Reason::PodDeleted | Reason::Unresponsive)
        || died_with_earlier_attempt(input, draft, &cause);
    if cause.reason == Reason::Disrupted || taken_away && !draft.internal.attempt.ordered {
        Streak::extend(&mut draft.internal.churn, &cause.summary, 1);
    }
    if taken_away && !draft.internal.attempt.ordered {
        // The worker had not begun to work, so its loss is no failure.
        let Attempt { why, not_before, .. } = draft.internal.attempt.clone();
        return attempt::next_attempt(input, draft, draft.status.phase, why, not_before);
    }
    draft.record_failure(&cause, time);
    let strategy = draft.strategy();
    let disrupted = cause.reason == Reason::Disrupted;
    if disrupted && strategy != Strategy::None {
        let message = format!(
            "{}; restarting {}, which spends no budget",
            cause.summary,
            messages::origin(input, draft, revision)
        );
        return attempt::restart(input, draft, Hold::new("Disrupted", message), None);
    }
    Streak::extend(&mut draft.internal.streak, &cause.summary, 1);
    draft.internal.note = cause.note.as_ref().map(ToString::to_string);
    let (at, jitter) = (time.as_millisecond(), attempt::jitter_sample(input, draft));
    let delay = if cause.rank == Rank::Fatal { None } else { draft.internal.budget.spend(&strategy, at, jitter) };
    if !disrupted && rollback::roll_back(input, draft, delay.is_none()) {
        return;
    }
    let Some(delay) = delay else { return give_up(input, draft, &cause, strategy) };
    draft.status.restarts += 1;
    let count = match draft.internal.budget.used(&strategy, at) {
        Some((used, allowed)) => format!("{used} of {allowed}"),
        None => draft.status.restarts.to_string(),
    };
    let message = format!("{}; restart {count} in {delay} {}", cause.summary, messages::origin(input, draft, revision));
    attempt::restart(input, draft, Hold::new(cause.reason.to_string(), message), Some(delay.after(time)));
}

/// Whether the culprit is a reused pod that has since ended. Before its start order, that is part of the failure which
/// ended the attempt before.
fn died_with_earlier_attempt(input: &Input, draft: &Draft, cause: &Cause) -> bool {
    let mut workers = draft.workers(input).into_iter();
    workers.any(|(index, it)| {
        index == cause.worker && draft.internal.attempt.reused.contains(&it.uid) && !it.is_reusable()
    })
}

fn give_up(input: &Input, draft: &mut Draft, cause: &Cause, strategy: Strategy) {
    let revive = format!(
        "To run it again, edit the spec, repeat `streamjob run` or, in a cluster: kubectl annotate -n {} streamjob {} --overwrite {RESTARTED_AT}=\"$(date)\"",
        input.job.id.namespace, input.job.id.name
    );
    let summary = cause.summary.trim_end_matches('.');
    let why = match strategy {
        _ if matches!(cause.reason, Reason::Fenced | Reason::InvalidSpec | Reason::IncompatibleState) => {
            Hold::new(cause.reason.to_string(), &cause.summary)
        }
        // The driver cannot see that a record or an object was repaired, so the user must ask for a restart.
        _ if cause.reason.is_fatal() => Hold::new(cause.reason.to_string(), format!("{summary}. {revive}")),
        Strategy::None => Hold::new("NoRestartStrategy", format!("{summary}; the restart strategy is None. {revive}")),
        _ => Hold::new("RestartsExhausted", format!("{summary}; {strategy} allows no more restarts. {revive}")),
    };
    let culprit = draft.internal.attempt.uids.get(&cause.worker).cloned();
    attempt::end(input, draft, Phase::Failed, why, culprit);
}
