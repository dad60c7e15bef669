//! Where the events and the logs of a run go.

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use super::frontend::{Observer, Snapshot, Terminal};
use crate::recovery::{Event, Slot};

#[derive(Clone)]
pub struct Console {
    pub terminal: Option<Arc<dyn Terminal>>,
    pub observers: Vec<Arc<dyn Observer>>,
}

impl Console {
    /// Prints to standard error in one write, so that a worker's output on the same terminal cannot land inside the
    /// line.
    pub fn line(&self, line: String) {
        let line = line + "\n";
        let mut write = || _ = io::stderr().write_all(line.as_bytes());
        match &self.terminal {
            Some(terminal) => terminal.write_above(&mut write),
            None => write(),
        }
    }

    pub fn event(&self, event: &Event) {
        self.line(format!("{}: {}", event.reason, event.message));
        self.observers.iter().for_each(|observer| observer.event(event));
    }

    pub fn log(&self, slot: &Slot, index: u32, line: &str) {
        self.line(format!("[worker {index}] {line}"));
        self.observers.iter().for_each(|observer| observer.log(slot, line));
    }

    pub fn show(&self, snapshot: impl FnOnce() -> Snapshot) {
        if !self.observers.is_empty() {
            let snapshot = snapshot();
            self.observers.iter().for_each(|observer| observer.snapshot(&snapshot));
        }
    }

    /// Whether a worker's rows go to the terminal that has the line of progress.
    pub fn shares_stdout(&self) -> bool {
        self.terminal.is_some() && io::stdout().is_terminal()
    }
}
