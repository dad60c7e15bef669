//! The SQL functions that are added to DataFusion's, or that replace them.

mod builtin;
pub mod calendar;
pub mod element;
pub mod format;
pub mod json;
pub mod long_number;
pub mod parse;
mod pattern;
pub mod planner;
pub mod read_time;
pub mod scalar;
pub mod window;
mod zone;
