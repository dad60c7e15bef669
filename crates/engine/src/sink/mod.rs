//! Drives a worker's sinks. Each has a queue and a task of its own, and publishes beside them, so
//! none waits for another. A sink that stays behind fills its queue, which stops the sources.

mod policy;
mod queue;
mod sinks;
mod writer;

pub use queue::{SinkQueue, SinkSnapshot};
pub use sinks::{Sinks, StagedOutput};
