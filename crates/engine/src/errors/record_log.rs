//! Logs the first bad records at once, and after those the latest few of each period. The web page finds them by
//! their wording.

use std::{collections::VecDeque, sync::Arc, thread, time::Duration};

use parking_lot::Mutex;

const FIRST: u64 = 20;
const PER_PERIOD: usize = 5;
const PERIOD: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct RecordLog(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    seen: u64,
    /// What the end of this period logs.
    held: VecDeque<String>,
    /// The records of this period that later ones have displaced.
    left_out: u64,
    has_timer: bool,
}

impl RecordLog {
    /// Calls `describe` only for those of `records` that may be logged.
    pub fn add<T>(&self, records: &[T], describe: impl Fn(&T) -> String) {
        let mut state = self.0.lock();
        // One line for each record, whatever its error quotes.
        state.add(records, |record| describe(record).replace('\n', "\\n").replace('\r', "\\r")).iter().for_each(log);
        if !state.held.is_empty() && !state.has_timer {
            // No more bad records may come, so the period cannot wait for one to end it. A thread, since not every
            // caller is inside a runtime.
            let shared = self.0.clone();
            let timer = thread::Builder::new().spawn(move || {
                thread::sleep(PERIOD);
                let mut state = shared.lock();
                state.has_timer = false;
                state.take().iter().for_each(log);
            });
            state.has_timer = timer.is_ok();
        }
    }

    /// Logs what is held now, since the worker is about to end.
    pub fn flush(&self) {
        self.0.lock().take().iter().for_each(log);
    }
}

fn log(line: &String) {
    tracing::warn!("{line}");
}

impl State {
    /// Returns the lines to log at once.
    fn add<T>(&mut self, records: &[T], describe: impl Fn(&T) -> String) -> Vec<String> {
        let (first, rest) = records.split_at(records.len().min(FIRST.saturating_sub(self.seen) as usize));
        let (passed, latest) = rest.split_at(rest.len().saturating_sub(PER_PERIOD));
        self.seen += records.len() as u64;
        self.held.extend(latest.iter().map(&describe));
        let displaced = self.held.drain(..self.held.len().saturating_sub(PER_PERIOD)).count();
        self.left_out += (passed.len() + displaced) as u64;
        first.iter().map(describe).collect()
    }

    fn take(&mut self) -> Vec<String> {
        let mut lines = Vec::from(std::mem::take(&mut self.held));
        if let (Some(first), left_out @ 1..) = (lines.first_mut(), std::mem::take(&mut self.left_out)) {
            *first += &format!(" ({left_out} before it not logged)");
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_are_logged_at_once_and_then_only_the_latest_of_a_period() {
        let (mut state, numbers) = (State::default(), Vec::from_iter(1..=1000));
        assert_eq!(state.add(&numbers[..18], i32::to_string).len(), 18);
        assert_eq!(state.add(&numbers[18..997], i32::to_string), ["19", "20"]);
        assert!(state.add(&numbers[997..], i32::to_string).is_empty());
        assert_eq!(state.take(), ["996 (975 before it not logged)", "997", "998", "999", "1000"]);
        assert!(state.take().is_empty());
        assert!(state.add(&[1001], i32::to_string).is_empty());
        assert_eq!(state.take(), ["1001"]);
    }
}
