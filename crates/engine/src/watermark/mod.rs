//! Watermarks. Every worker hears of every other's progress, and so works out the same watermark for
//! each epoch. That lets the worker that reads a row know whether the row's window has closed on
//! the worker that owns it.

mod clock;
mod report;
mod status;
mod tracker;

pub use clock::ClockWatermark;
pub use report::{Reading, Report};
pub use status::{Activity, WatermarkStatus, is_a_window_behind, is_time};
pub use tracker::{Progress, WatermarkTracker};
