//! What the page remembers of a run, in bounded memory.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use streamjob_api::Timestamp;
use streamjob_control::{
    local::{Observer, Snapshot},
    recovery::{self, Role, Slot},
};

use crate::cli::ui::{
    backend::{Event, LogLine, MAX_LOG_LINES},
    bad_records,
    history::push,
};

const MAX_EVENTS: usize = 1000;
/// The terminal has the rest of a longer line.
const MAX_LINE_BYTES: usize = 4096;

pub struct Record {
    pub began: Timestamp,
    snapshot: Mutex<Option<Snapshot>>,
    events: Mutex<VecDeque<Event>>,
    /// By worker, so that a talkative one does not push the others' lines out. `None` is the check of a restore.
    logs: Mutex<BTreeMap<Option<u32>, VecDeque<LogLine>>>,
    bad_records: Mutex<VecDeque<LogLine>>,
}

impl Record {
    pub fn new() -> Self {
        let (snapshot, events, logs, bad_records) = Default::default();
        Self { began: Timestamp::now(), snapshot, events, logs, bad_records }
    }

    /// `None` until the run has opened its job.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.snapshot.lock().clone()
    }

    pub fn events(&self) -> Vec<Event> {
        self.events.lock().clone().into()
    }

    pub fn logs(&self, worker: Option<u32>) -> Vec<LogLine> {
        let logs = self.logs.lock();
        let chosen = logs.iter().filter(|(index, _)| worker.is_none() || worker == **index);
        let mut lines = Vec::from_iter(chosen.flat_map(|(_, lines)| lines));
        lines.sort_by_key(|line| line.time);
        lines[lines.len().saturating_sub(MAX_LOG_LINES)..].iter().copied().cloned().collect()
    }

    pub fn bad_record_lines(&self) -> Vec<LogLine> {
        self.bad_records.lock().clone().into()
    }
}

impl Observer for Record {
    fn snapshot(&self, snapshot: &Snapshot) {
        *self.snapshot.lock() = Some(snapshot.clone());
    }

    fn event(&self, event: &recovery::Event) {
        let event = Event { time: Timestamp::now(), reason: event.reason.clone(), message: event.message.clone() };
        push(&mut self.events.lock(), event, MAX_EVENTS);
    }

    fn log(&self, slot: &Slot, text: &str) {
        let worker = if let Role::Worker(index) = slot.role { Some(index) } else { None };
        let line = |text| LogLine { time: Some(Timestamp::now()), attempt: worker.map(|_| slot.attempt), worker, text };
        if bad_records::parse(text).is_some() {
            push(&mut self.bad_records.lock(), line(text.into()), bad_records::MAX_RECORDS);
        }
        let kept = &text[..text.floor_char_boundary(MAX_LINE_BYTES)];
        let kept = if kept.len() < text.len() { format!("{kept}…") } else { kept.into() };
        push(self.logs.lock().entry(worker).or_default(), line(kept), MAX_LOG_LINES);
    }
}
