//! The conditions that warn of something while the job runs on.

use std::collections::BTreeSet;

use streamjob_api::{Hold, NoticeKind, Phase};

use super::{Revision, memory::GivenUp, plan::Planner};

/// Workers' logs hold the rest.
const MOST_MESSAGES: usize = 8;

impl Planner<'_> {
    pub fn explain_notices(&mut self) {
        self.remember_what_was_given_up();
        self.remember_revival();
        // Until every worker has been heard, one of them may still have the notice that status shows.
        let heard = self.memory.attempt.running_since.is_some()
            && self.active().is_some()
            && self.current().iter().all(|(_, worker)| worker.live_report().is_some());
        for kind in NoticeKind::CONDITIONS {
            let (name, messages) = (kind.to_string(), self.messages(kind));
            let before = self.job.status.condition(&name).map(|condition| condition.status == "True");
            if !messages.is_empty() {
                let more = (messages.len() > MOST_MESSAGES).then(|| "and more".to_owned());
                let shown: Vec<_> = messages.into_iter().take(MOST_MESSAGES).chain(more).collect();
                let why = Hold::new(&name, shown.join("; "));
                if before != Some(true) {
                    self.tell(true, &why);
                }
                self.set(&name, Some(true), &why);
            } else if before.is_some() && (heard || self.has_just_completed()) {
                self.set(&name, Some(false), &Hold::new("Cleared", ""));
            }
        }
    }

    fn has_just_completed(&self) -> bool {
        self.status.phase == Phase::Completed && self.job.status.phase != Phase::Completed
    }

    fn reported(&self, kind: NoticeKind) -> BTreeSet<String> {
        let reports = self.current().into_iter().filter_map(|(_, worker)| worker.report.as_ref());
        let notices = reports.flat_map(|report| &report.notices).filter(|notice| notice.kind == kind);
        notices.map(|notice| notice.message.clone()).collect()
    }

    fn messages(&self, kind: NoticeKind) -> BTreeSet<String> {
        let mut messages = self.reported(kind);
        match kind {
            NoticeKind::DataGivenUp => messages = self.memory.given_up.iter().flat_map(|it| it.what.clone()).collect(),
            NoticeKind::NoEffect => {
                messages.extend(self.memory.applied.iter().flat_map(|applied| applied.spec.unmatched_containers()));
                let read = self.status.records.map(|records| records.read);
                if self.status.phase == Phase::Completed && read.is_some() && read == self.memory.revived_at {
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

    /// Only the attempt that restored knows it, and status tells it for as long as the spec has that restore.
    fn remember_what_was_given_up(&mut self) {
        let token = self.memory.applied.as_ref().and_then(Revision::restore_token).cloned();
        self.memory.given_up.take_if(|given_up| Some(&given_up.token) != token.as_ref());
        let reported = self.reported(NoticeKind::DataGivenUp);
        if let Some(token) = token.filter(|_| !reported.is_empty()) {
            let what = &mut self.memory.given_up.get_or_insert(GivenUp { token, what: BTreeSet::new() }).what;
            for message in reported {
                if what.len() <= MOST_MESSAGES {
                    what.insert(message);
                }
            }
        }
    }

    fn remember_revival(&mut self) {
        let Some(applied) = self.active() else { return };
        if self.is_unspent(&applied) || applied.spec.checkpointing.is_none() {
            self.memory.revived_at = None;
        } else if self.job.status.phase == Phase::Completed {
            self.memory.revived_at = self.job.status.records.map(|records| records.read);
        }
    }
}
