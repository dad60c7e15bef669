//! What the autoscaler is told about a job.

use streamjob_api::{Autoscaling, Timestamp, WorkerLoad};

pub struct Observation<'a> {
    pub settings: &'a Autoscaling,
    /// `spec.parallelism`.
    pub spec_parallelism: u32,
    /// The number of workers that the job has, or last had.
    pub workers: u32,
    pub state: State<'a>,
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub enum State<'a> {
    /// The job is not running, or not all of its workers answer.
    NotRunning,
    /// The job has completed or failed.
    Ended,
    /// An edit is pending or refused.
    Edited,
    /// The job runs on as it was, and has been asked for another number of workers since this time.
    Rescaling { since: Timestamp, shortage: Option<Shortage> },
    /// The number that was asked for failed for this cause, and the job has gone back.
    RolledBack(String),
    /// A worker waits for something outside the job.
    Outage(String),
    /// `loads` has an entry for each worker, or is `None` if one of them reports no load.
    Running { since: Timestamp, loads: Option<Vec<&'a WorkerLoad>> },
}

/// Some of the workers that were asked for cannot start.
#[derive(Clone, Debug)]
pub struct Shortage {
    /// For how many workers in all there is room.
    pub room: u32,
    pub cause: String,
}
