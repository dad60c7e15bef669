//! A job that reads a topic, in steps of one look.

use streamjob_api::WorkerLoad;

use super::{LOOK, worker};

/// The rows per second that one worker can process.
pub const WORKER_RATE: f64 = 1000.0;
const PARTITIONS: usize = 48;
/// How busy a worker is without any rows.
const OVERHEAD: f64 = 0.02;
/// The share of its speed that a worker has in the first steps after a rescale: it pauses, and its cache is cold.
const AFTER_RESCALE: [f64; 3] = [0.0, 0.5, 0.5];
const SECONDS: f64 = LOOK.millis() as f64 / 1000.0;

/// What the world does to the job at one moment.
#[derive(Clone, Copy)]
pub struct Weather {
    /// Rows per second.
    pub arriving: f64,
    /// The most rows per second that the sink's destination takes. At 0 it is down.
    pub sink_rate: f64,
    /// The share of all work that falls on one key.
    pub hot_share: f64,
}

pub struct Model {
    random: fastrand::Rng,
    /// Each partition's share of the input.
    shares: Vec<f64>,
    lags: Vec<f64>,
    workers: usize,
    steps_since_rescale: usize,
}

impl Model {
    pub fn new(seed: u64, workers: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let weights: Vec<_> = (0..PARTITIONS).map(|_| around_one(&mut random, 0.2)).collect();
        let shares = weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect();
        Self { random, shares, lags: vec![0.0; PARTITIONS], workers: workers as usize, steps_since_rescale: 0 }
    }

    pub fn lag(&self) -> f64 {
        self.lags.iter().sum()
    }

    pub fn rescale(&mut self, workers: u32) {
        (self.workers, self.steps_since_rescale) = (workers as usize, 0);
    }

    /// Runs until the next look, and returns what each worker then reports.
    pub fn step(&mut self, weather: Weather) -> Vec<WorkerLoad> {
        let Weather { sink_rate, hot_share, .. } = weather;
        let speed = WORKER_RATE * AFTER_RESCALE.get(self.steps_since_rescale).unwrap_or(&1.0);
        let most = speed * (1.0 - OVERHEAD);
        self.steps_since_rescale += 1;
        let arriving = weather.arriving * around_one(&mut self.random, 0.1);
        self.lags.iter_mut().zip(&self.shares).for_each(|(lag, share)| *lag += arriving * share * SECONDS);

        let workers = self.workers;
        let own = |index| (index..PARTITIONS).step_by(workers);
        let waiting: Vec<f64> = (0..workers).map(|index| own(index).map(|it| self.lags[it]).sum()).collect();
        let wanted: Vec<_> = waiting.iter().map(|rows| (rows / SECONDS).min(most / (1.0 - hot_share))).collect();
        let total = wanted.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        // The hot key is worker 0's. It and the sink hold all sources back.
        let work = |index: usize| wanted[index] * (1.0 - hot_share) + if index == 0 { total * hot_share } else { 0.0 };
        let allowed = (most / work(0).max(1.0)).min(sink_rate / total).min(1.0);

        let report = |index: usize| {
            let read = wanted[index] * allowed;
            let left = (1.0 - read * SECONDS / waiting[index].max(1.0)).max(0.0);
            own(index).for_each(|partition| self.lags[partition] *= left);
            let busy = (OVERHEAD + work(index) * allowed / speed.max(1.0)) * around_one(&mut self.random, 0.1);
            let mut load = worker(busy.min(1.0), read);
            let source = &mut load.operators[0];
            source.arrivals = Some(own(index).map(|partition| arriving * self.shares[partition]).sum());
            source.lag = Some((waiting[index] * left) as u64);
            source.partitions = Some(own(index).count() as u32);
            load.operators[1].blocked = (total * allowed / sink_rate.max(1.0)).min(1.0);
            load
        };
        (0..workers).map(report).collect()
    }
}

fn around_one(random: &mut fastrand::Rng, spread: f64) -> f64 {
    1.0 + spread * (2.0 * random.f64() - 1.0)
}
