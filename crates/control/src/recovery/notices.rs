//! The pass that writes the conditions which warn of something while the job runs on.

use std::collections::BTreeSet;

use streamjob_api::{Hold, NoticeKind, Phase};

use super::{Revision, conditions, draft::Draft, internal::GivenUp, observed::Input};

/// The most messages in one condition. Workers' logs hold the rest.
const MAX_MESSAGES: usize = 8;

pub fn run(input: &Input, draft: &mut Draft) {
    remember_what_was_given_up(input, draft);
    remember_restart_from_completed(input, draft);
    // Until every worker has been heard, one of them may still have the notice that status shows.
    let heard = draft.internal.attempt.running_since.is_some()
        && draft.active().is_some()
        && draft.workers(input).iter().all(|(_, worker)| worker.live_report().is_some());
    for kind in NoticeKind::CONDITIONS {
        let (name, messages) = (kind.to_string(), messages(input, draft, kind));
        let before = input.job.status.condition(&name).map(|condition| condition.status == "True");
        if !messages.is_empty() {
            let more = (messages.len() > MAX_MESSAGES).then(|| "and more".to_owned());
            let shown: Vec<_> = messages.into_iter().take(MAX_MESSAGES).chain(more).collect();
            let why = Hold::new(&name, shown.join("; "));
            if before != Some(true) {
                draft.emit(true, &why);
            }
            conditions::set(input, draft, &name, Some(true), &why);
        } else if before.is_some() && (heard || has_just_completed(input, draft)) {
            conditions::set(input, draft, &name, Some(false), &Hold::new("Cleared", ""));
        }
    }
    point_to_notices(draft);
}

fn has_just_completed(input: &Input, draft: &Draft) -> bool {
    draft.status.phase == Phase::Completed && input.job.status.phase != Phase::Completed
}

fn reported(input: &Input, draft: &Draft, kind: NoticeKind) -> BTreeSet<String> {
    let reports = draft.workers(input).into_iter().filter_map(|(_, worker)| worker.report.as_ref());
    let notices = reports.flat_map(|report| &report.notices).filter(|notice| notice.kind == kind);
    notices.map(|notice| notice.message.clone()).collect()
}

fn messages(input: &Input, draft: &Draft, kind: NoticeKind) -> BTreeSet<String> {
    let mut messages = reported(input, draft, kind);
    match kind {
        NoticeKind::DataGivenUp => messages = draft.internal.given_up.iter().flat_map(|it| it.what.clone()).collect(),
        NoticeKind::NoEffect => {
            messages.extend(draft.internal.applied.iter().flat_map(|applied| applied.spec.unmatched_containers()));
            let read = draft.status.records.map(|records| records.read);
            if draft.status.phase == Phase::Completed && read.is_some() && read == draft.internal.revived_at {
                messages.insert(
                    "the job was already completed and has no new input, so the edit changed no output. To \
                     process all input again, set `spec.restore: {token: <new>, from: Empty}`"
                        .into(),
                );
            }
        }
        _ => {}
    }
    messages
}

/// Only the attempt that restored reports what it gave up. Status keeps that for as long as the spec has this
/// restore.
fn remember_what_was_given_up(input: &Input, draft: &mut Draft) {
    let token = draft.internal.applied.as_ref().and_then(Revision::restore_token).cloned();
    draft.internal.given_up.take_if(|given_up| Some(&given_up.token) != token.as_ref());
    let reported = reported(input, draft, NoticeKind::DataGivenUp);
    if let Some(token) = token.filter(|_| !reported.is_empty()) {
        let what = &mut draft.internal.given_up.get_or_insert(GivenUp { token, what: BTreeSet::new() }).what;
        for message in reported {
            if what.len() <= MAX_MESSAGES {
                what.insert(message);
            }
        }
    }
}

fn remember_restart_from_completed(input: &Input, draft: &mut Draft) {
    let Some(applied) = draft.active() else { return };
    if draft.internal.has_new_restore(&applied) || applied.spec.checkpointing.is_none() {
        draft.internal.revived_at = None;
    } else if input.job.status.phase == Phase::Completed {
        draft.internal.revived_at = input.job.status.records.map(|records| records.read);
    }
}

/// Names the true notices in `Ready`, since people often read no other condition.
fn point_to_notices(draft: &mut Draft) {
    let notices: Vec<_> = draft.status.notices().map(|notice| notice.type_.clone()).collect();
    let ready = draft.status.conditions.iter_mut().find(|it| it.type_ == "Ready" && it.reason == "Running");
    if let Some(ready) = ready.filter(|_| !notices.is_empty()) {
        ready.message += &format!("; see the condition {}", notices.join(" and "));
    }
}
