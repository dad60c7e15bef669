//! The events and progress that `streamjob run` prints.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use streamjob_api::{Phase, Status};

use crate::recovery::Event;

const PERIOD: Duration = Duration::from_secs(1);

/// Prints to standard error in one write, so that a worker's output on the same terminal cannot land inside the
/// line.
pub fn log_line(line: String) {
    std::io::stderr().write_all((line + "\n").as_bytes()).ok();
}

/// The last line of progress, and when it was shown.
#[derive(Default)]
pub struct Progress(Option<(String, Instant)>);

impl Progress {
    pub fn show(&mut self, status: &Status, events: &[Event]) {
        for event in events {
            log_line(format!("{}: {}", event.reason, event.message));
        }
        let records = status.records.map(|records| records.to_string());
        let checkpoint = status.last_checkpoint.map(|checkpoint| format!("checkpoint {}", checkpoint.id));
        let line = checkpoint.into_iter().chain(records).collect::<Vec<_>>().join(": ");
        let is_due = self.0.as_ref().is_none_or(|(last, shown)| *last != line && shown.elapsed() >= PERIOD);
        if status.phase == Phase::Running && !line.is_empty() && is_due {
            log_line(line.clone());
            self.0 = Some((line, Instant::now()));
        }
    }
}
