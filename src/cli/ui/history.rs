//! The figures of each job over time. The server keeps them, so that a reload of the page keeps its charts.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;
use streamjob_api::Timestamp;

use super::{
    backend::Backend,
    summary::{Checkpoint, Summary},
};

const PERIOD: Duration = Duration::from_secs(2);
/// After a refusal, and while each sample would list all jobs again.
const SLOW_PERIOD: Duration = Duration::from_secs(25);
/// Figures that stay the same are sampled this often.
const STEADY_SECONDS: i64 = 10;
/// With no sample for this long, a chart shows a gap.
const GAP_SECONDS: i64 = 30;
/// The history of a job that the list has lacked for this long is dropped.
const FORGET_SECONDS: i64 = 600;
/// A thousand full histories take about 40 MB.
const MAX_SAMPLES: usize = 512;
const MAX_CHECKPOINTS: usize = 128;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
struct Sample {
    time: Timestamp,
    read: Option<f64>,
    written: Option<f64>,
    lag: Option<u64>,
}

#[derive(Clone, Default, Serialize)]
pub struct History {
    samples: VecDeque<Sample>,
    checkpoints: VecDeque<Checkpoint>,
}

impl History {
    fn add(&mut self, job: &Summary, time: Timestamp) {
        let job = job.current();
        for checkpoint in &job.checkpoints {
            if self.checkpoints.back().is_none_or(|last| last.time < checkpoint.time) {
                push(&mut self.checkpoints, *checkpoint, MAX_CHECKPOINTS);
            }
        }
        let sample = Sample { time, read: job.row.rows_per_second, written: job.written_per_second, lag: job.row.lag };
        if let Some(&last) = self.samples.back() {
            let wait = if sample == (Sample { time, ..last }) { STEADY_SECONDS } else { PERIOD.as_secs() as i64 };
            match time.as_second() - last.time.as_second() {
                seconds if seconds < wait => return,
                GAP_SECONDS.. => {
                    push(&mut self.samples, Sample { time: last.time + PERIOD, ..Sample::default() }, MAX_SAMPLES)
                }
                _ => {}
            }
        }
        push(&mut self.samples, sample, MAX_SAMPLES);
    }
}

/// Drops the oldest item if there are `most` already.
pub fn push<T>(items: &mut VecDeque<T>, item: T, most: usize) {
    if items.len() >= most {
        items.pop_front();
    }
    items.push_back(item);
}

/// By UID, so that a new job does not inherit the history of its namesake.
#[derive(Default)]
pub struct Histories(Mutex<HashMap<String, History>>);

impl Histories {
    pub async fn sample_regularly(&self, backend: &dyn Backend) {
        loop {
            // The page learns of an error from its own requests.
            let listing = backend.jobs().await;
            if let Ok(listing) = &listing {
                let (mut all, now) = (self.0.lock(), Timestamp::now());
                listing.jobs.iter().for_each(|job| all.entry(job.uid.clone()).or_default().add(job, now));
                let is_recent = |last: &Sample| now.as_second() - last.time.as_second() < FORGET_SECONDS;
                all.retain(|_, history| history.samples.back().is_some_and(is_recent));
            }
            tokio::time::sleep(if listing.is_ok_and(|it| it.is_watched) { PERIOD } else { SLOW_PERIOD }).await;
        }
    }

    /// The history of `job` up to now. A job that the caller may read but not list is sampled only here.
    pub fn including(&self, job: &Summary) -> History {
        let mut all = self.0.lock();
        let history = all.entry(job.uid.clone()).or_default();
        history.add(job, Timestamp::now());
        history.clone()
    }
}
