//! A worker as the native sidecar of a Flink JobManager.
//!
//! It finds the snapshot to start from, lets the JobManager start, monitors the job, and stops it
//! with a savepoint. Flink writes the checkpoints and has no fence, so the start order comes only
//! once the pods of earlier attempts have stopped.

mod collect;
mod job;
mod monitor;
mod names;
mod options;
mod rest;
mod run;
mod savepoint;
mod search;
mod snapshot;
#[cfg(test)]
mod tests;

pub use collect::collect;
pub(super) use job::FlinkJob;
pub use names::{BUCKET_KEYS, HOST, LEAVING_FILE, OPTIONS_FILE, REFUSAL_FILE, REST_PORT};
pub(super) use savepoint::save;
pub use search::{Search, StartRequest};
