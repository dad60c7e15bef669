//! Sources, sinks and formats against real files, buckets, databases and brokers.
#![cfg(feature = "pipeline")]

mod allow_data_loss;
mod bad_records;
mod binary_formats;
mod cloud_stores;
mod cluster;
mod concurrent_publish;
mod exactly_once;
mod example;
mod file_formats;
mod file_sink;
mod file_source;
mod formats;
mod freezing_proxy;
mod golden;
mod golden_lake;
mod harness;
mod iceberg;
mod kafka;
mod manifests;
mod partitioned_sink;
mod partitioned_source;
mod postgres_changes;
mod postgres_changes_faults;
mod postgres_fence;
mod postgres_mirror;
mod postgres_nested;
mod postgres_servers;
mod postgres_sink;
mod postgres_source;
mod postgres_stable_cursor;
mod postgres_tables;
mod text_formats;
mod topic_loss;
mod waiting_rows;
