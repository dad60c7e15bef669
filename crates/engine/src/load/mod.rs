//! Measures how hard each source, step and sink of a worker works.
//!
//! Each has a [`Meter`], to which it adds its rows and its time once a batch. A task samples all meters, for the
//! worker's metrics and for its report.

mod meter;
mod metrics;
mod sample;
mod sampler;

pub use meter::{Meter, Meters, ReaderMeter};
pub use metrics::LoadMetrics;
pub use sampler::sample_regularly;
