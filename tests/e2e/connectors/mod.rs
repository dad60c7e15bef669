//! Sources, sinks and formats against real files, buckets, databases and brokers.
#![cfg(feature = "pipeline")]

mod bad_records;
mod cluster;
mod exactly_once;
mod example;
mod file_sink;
mod file_source;
mod formats;
mod giving_up;
mod golden;
mod kafka;
mod manifests;
mod postgres_fence;
mod postgres_horizon;
mod postgres_servers;
mod postgres_sink;
mod postgres_source;
mod postgres_tables;
mod rig;
mod tripwire;
mod ways_out;
