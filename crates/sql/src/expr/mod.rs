//! Scalar expressions: those that compute one value from one row.

pub mod check;
pub mod children;
pub mod compile;
pub mod describe;
mod dry_run;
pub mod physical;
pub mod read_time;
pub mod rewrite;
