//! Scripts of Flink SQL, through `streamjob import`, `check` and `run`.
#![cfg(feature = "pipeline")]

mod commands;
mod files;
mod kafka;
mod project;
mod tables;
mod translation;
