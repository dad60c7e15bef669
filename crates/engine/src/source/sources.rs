//! All sources of one worker: which of them may be read now, and what the worker reports of them.

use std::time::Duration;

use streamjob_sql::Plan;
use streamjob_worker::clock::now;

use super::{
    alignment::{Alignment, LARGE_STATE_BYTES},
    input::Input,
    silence::advanced,
};
use crate::{
    dataflow::Time,
    watermark::{ClockWatermark, Reading, Report, WatermarkTracker},
};

pub struct Sources {
    pub inputs: Vec<Input>,
    /// By source: those whose first snapshot it still waits for.
    waits_for: Vec<Vec<usize>>,
    alignments: Vec<Alignment>,
    /// By source: whether it waits for a slower one.
    is_ahead: Vec<bool>,
    clock: Option<ClockWatermark>,
    /// Whether any worker has had large state.
    has_large_state: bool,
    has_outage: bool,
}

impl Sources {
    /// `tracker` must know the plan's operators.
    pub fn new(plan: &Plan, inputs: Vec<Input>, tracker: &WatermarkTracker) -> Self {
        for source in plan.sources.iter().filter(|source| !source.waits_for.is_empty()) {
            let awaited = Vec::from_iter(source.waits_for.iter().map(|&other| inputs[other].name.as_str()));
            tracing::info!("source `{}` waits for the first snapshot of `{}`", source.spec.name, awaited.join("`, `"));
        }
        Self {
            waits_for: plan.sources.iter().map(|source| source.waits_for.clone()).collect(),
            alignments: (0..inputs.len()).map(|source| Alignment::new(plan, source, tracker)).collect(),
            is_ahead: vec![false; inputs.len()],
            inputs,
            clock: plan.clock_period.map(ClockWatermark::new),
            has_large_state: false,
            has_outage: false,
        }
    }

    /// Follows the clock and the other workers. Every operator has passed the epochs before `done`. Returns how long it
    /// is until the clock's watermark moves.
    pub fn update(&mut self, tracker: &WatermarkTracker, done: Time, has_outage: bool) -> Option<Duration> {
        let now = now().cast_signed() * 1000;
        self.has_large_state |= tracker.has_large_state();
        self.has_outage = has_outage;
        for (source, input) in self.inputs.iter_mut().enumerate() {
            // An operator gives its results the first of the epochs that it takes together. So the waiting source's rows
            // could overtake a snapshot that some operator has yet to pass.
            let has_passed = |&other: &usize| tracker.snapshot_epoch(other).is_some_and(|epoch| epoch < done);
            if !self.waits_for[source].is_empty() && self.waits_for[source].iter().all(has_passed) {
                tracing::info!(
                    "source `{}` is read, since the sources that it waits for have their snapshots",
                    input.name
                );
                self.waits_for[source].clear();
            }
            if let Some(since) = tracker.silent_since(source).filter(|_| !has_outage && input.silent_since().is_some())
            {
                input.advance_to(advanced(tracker.source(source).latest, since, now));
            }
            self.is_ahead[source] = self.has_large_state
                && input
                    .status()
                    .slowest
                    .is_some_and(|own| self.alignments[source].is_ahead(own, input.disorder(), tracker));
        }
        self.clock.as_mut().map(|clock| clock.advance(now))
    }

    fn has_started(&self, source: usize) -> bool {
        self.waits_for[source].is_empty() && !self.inputs[source].needs_pinning
    }

    pub fn may_read(&self, source: usize) -> bool {
        self.has_started(source) && !self.is_ahead[source]
    }

    pub fn is_any_ahead(&self) -> bool {
        self.is_ahead.contains(&true)
    }

    /// Call this once `rows` more rows of `source` have been observed.
    pub fn note_rows(&mut self, source: usize, rows: usize) {
        self.alignments[source].note(rows, self.inputs[source].status().watermark());
    }

    pub fn note_state(&mut self, bytes: impl FnOnce() -> u64) {
        self.has_large_state = self.has_large_state || bytes() >= LARGE_STATE_BYTES;
    }

    pub fn report(&self) -> Report {
        let mut statuses: Vec<_> = self.inputs.iter().map(Input::status).collect();
        let readings = self.inputs.iter().enumerate().map(|(source, input)| {
            let is_busy = self.has_large_state
                && self.has_started(source)
                && !self.has_outage
                && self.alignments[source].is_moving();
            Reading {
                has_snapshot: input.has_snapshot,
                busy_at: statuses[source].slowest.filter(|&slowest| is_busy && input.has_input_at(slowest)),
                silent_since: input.silent_since(),
            }
        });
        let readings = readings.collect();
        statuses.extend(self.clock.as_ref().map(|clock| clock.status(&statuses)));
        Report { statuses, readings, has_large_state: self.has_large_state }
    }
}
