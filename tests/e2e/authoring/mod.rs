//! The commands with which a job is written and tried.
#![cfg(feature = "pipeline")]

mod check;
mod explain;
mod init;
mod progress;
mod schema;
