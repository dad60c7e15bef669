//! The lines of progress that `streamjob run` prints where no terminal shows it.

use std::time::{Duration, Instant};

use streamjob_api::{Phase, Status};

use super::console::Console;

const PERIOD: Duration = Duration::from_secs(1);

/// The last line of progress, and when it was shown.
#[derive(Default)]
pub struct Progress(Option<(String, Instant)>);

impl Progress {
    pub fn show(&mut self, status: &Status, console: &Console) {
        let records = status.records.map(|records| records.to_string());
        let checkpoint = status.last_checkpoint.map(|checkpoint| format!("checkpoint {}", checkpoint.id));
        let line = checkpoint.into_iter().chain(records).collect::<Vec<_>>().join(": ");
        let is_due = self.0.as_ref().is_none_or(|(last, shown)| *last != line && shown.elapsed() >= PERIOD);
        if console.terminal.is_none() && status.phase == Phase::Running && !line.is_empty() && is_due {
            console.line(line.clone());
            self.0 = Some((line, Instant::now()));
        }
    }
}
