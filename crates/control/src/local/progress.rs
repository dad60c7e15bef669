//! What `streamjob run` tells as it goes.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use streamjob_api::{Phase, Status};

use crate::recovery::Event;

const PERIOD: Duration = Duration::from_secs(1);

/// One write for the line, so that a worker's output on the same terminal cannot land inside it.
pub fn say(line: String) {
    std::io::stderr().write_all((line + "\n").as_bytes()).ok();
}

/// The last line of progress, and when it was shown.
#[derive(Default)]
pub struct Progress(Option<(String, Instant)>);

impl Progress {
    pub fn show(&mut self, status: &Status, events: &[Event]) {
        for event in events {
            say(format!("{}: {}", event.reason, event.message));
        }
        let records = status.records.map(|records| records.to_string());
        let checkpoint = status.last_checkpoint.map(|checkpoint| format!("checkpoint {}", checkpoint.id));
        let line = checkpoint.into_iter().chain(records).collect::<Vec<_>>().join(": ");
        let news = self.0.as_ref().is_none_or(|(last, shown)| *last != line && shown.elapsed() >= PERIOD);
        if status.phase == Phase::Running && !line.is_empty() && news {
            say(line.clone());
            self.0 = Some((line, Instant::now()));
        }
    }
}
