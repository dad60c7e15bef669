//! The file sink with `partitionBy` and files that span checkpoints, through `streamjob run`. DuckDB reads its output.

mod crashes;
mod edits;
mod example;
mod folders;
mod formats;
mod job;
mod output;
mod refusals;
mod rolling;
mod spilling;
mod success_file;
