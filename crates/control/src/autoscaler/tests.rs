//! The autoscaler alone: each rule, and simulated days.

pub mod days;
mod model;
mod rules;

use streamjob_api::{Autoscaling, AutoscalingStatus, Duration, OperatorKind, OperatorLoad, Timestamp, WorkerLoad};

use super::*;

/// The time between two looks at a steady job in a cluster.
pub const LOOK: Duration = Duration::from_secs(10);

/// A worker that reads 4 partitions as fast as records arrive, and has no lag.
pub fn worker(busy: f64, rows: f64) -> WorkerLoad {
    let source = OperatorLoad {
        name: "in".into(),
        rows_in: rows,
        rows_out: rows,
        lag: Some(0),
        arrivals: Some(rows),
        partitions: Some(4),
        ..OperatorLoad::default()
    };
    let sink = OperatorLoad { kind: OperatorKind::Sink, name: "out".into(), ..OperatorLoad::default() };
    WorkerLoad { seconds: 5.0, busy, operators: vec![source, sink] }
}

/// A job that gets at once the workers that the autoscaler asks for.
struct Scaled {
    settings: Autoscaling,
    spec_parallelism: u32,
    workers: u32,
    running_since: Timestamp,
    now: Timestamp,
    status: Option<AutoscalingStatus>,
    history: History,
    /// Each as `Reason: message`.
    events: Vec<String>,
}

impl Scaled {
    /// It has run on `workers` for a long time.
    fn new(workers: u32, min: u32, max: u32) -> Self {
        let mut job = Self {
            settings: Autoscaling { min, max, ..Autoscaling::default() },
            spec_parallelism: workers,
            workers,
            running_since: Timestamp::UNIX_EPOCH,
            now: Timestamp::from_second(1_700_000_000).unwrap(),
            status: None,
            history: History::default(),
            events: Vec::new(),
        };
        job.look(State::NotRunning);
        job.events.clear();
        job
    }

    fn chosen(&self) -> u32 {
        self.status.as_ref().unwrap().parallelism
    }

    fn reason(&self) -> &str {
        &self.status.as_ref().unwrap().reason
    }

    /// Takes one look, and lets the time until the next pass.
    fn look(&mut self, state: State) {
        let Self { ref settings, spec_parallelism, workers, now, .. } = *self;
        let job = Observation { settings, spec_parallelism, workers, state, now };
        let Decision { status, history, is_event, .. } = decide(&job, self.status.as_ref(), &self.history);
        self.events.extend(is_event.then(|| format!("{}: {}", status.reason, status.message)));
        (self.status, self.history, self.now) = (Some(status), history, LOOK.after(now));
    }

    /// Looks at these loads for `seconds`, or until another number of workers is asked for.
    fn watch(&mut self, seconds: u64, loads: &[WorkerLoad]) {
        assert_eq!(loads.len(), self.workers as usize);
        for _ in 0..=seconds * 1000 / LOOK.millis() {
            self.look(State::Running { since: self.running_since, loads: Some(loads.iter().collect()) });
            if self.chosen() != self.workers {
                return;
            }
        }
    }

    fn rescale(&mut self) {
        if self.chosen() != self.workers {
            (self.workers, self.running_since) = (self.chosen(), self.now);
        }
    }
}
