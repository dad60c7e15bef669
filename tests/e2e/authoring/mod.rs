//! The commands with which a job is written and tried.
#![cfg(feature = "pipeline")]

mod check;
mod explain;
mod getting_started;
mod init;
mod messages;
mod progress;
mod query;
mod read_only;
mod schema;
mod test_files;
