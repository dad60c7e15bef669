//! The notices of one worker, shortened to a size that fits a report.

use std::collections::BTreeMap;

use streamjob_api::{Notice, NoticeKind};

const MOST_OF_A_KIND: usize = 4;
const LONGEST_MESSAGE: usize = 600;

/// Messages by their kind and by what they are about.
#[derive(Default)]
pub(crate) struct Notices(BTreeMap<NoticeKind, BTreeMap<String, String>>);

impl Notices {
    /// Sets or clears a notice. True if there was none about this subject.
    pub fn set(&mut self, kind: NoticeKind, subject: &str, message: Option<String>) -> bool {
        let messages = self.0.entry(kind).or_default();
        match message {
            Some(message) => messages.insert(subject.into(), message).is_none(),
            None => messages.remove(subject).is_none(),
        }
    }

    pub fn for_report(&self) -> Vec<Notice> {
        let mut notices = Vec::new();
        for (&kind, messages) in &self.0 {
            let shown = messages.values().take(MOST_OF_A_KIND);
            let shown = shown.map(|message| message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned());
            let more = (messages.len() > MOST_OF_A_KIND).then(|| "the workers' logs list more".to_owned());
            notices.extend(shown.chain(more).map(|message| Notice { kind, message }));
        }
        notices
    }
}
