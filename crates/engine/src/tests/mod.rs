//! Whole pipelines in one process, with sources, sinks and checkpoints in memory.

mod cases;
mod changes;
mod connectors;
mod host;
mod input;
mod job;
mod sinks;

pub use host::MemoryHost;
