//! Runs a plan: sources, operators and sinks on Timely Dataflow.
//!
//! On each worker a task for each [`source`] reads ahead, one thread runs the [`dataflow`] and its
//! [`operator`]s, and a task for each [`sink`] writes. [`workload`] ties them to the worker's checkpoints.

mod checkpoint;
mod dataflow;
mod discovery;
pub mod embedded;
mod errors;
mod failure;
mod launcher;
mod load;
mod metrics;
mod operator;
mod sink;
mod source;
#[cfg(test)]
mod tests;
mod waker;
mod watermark;
mod workload;

pub use checkpoint::{SavedStates, StateSize};
pub use launcher::{Pipelines, check, compare};
pub use streamjob_sql::outline;
pub use streamjob_sql::script;
