//! The Iceberg sink, against catalogs and readers that others wrote.

mod columns;
mod commits;
mod conflicts;
mod edits;
mod example;
mod existing_tables;
mod job;
mod kills;
mod logins;
mod maintenance;
mod manifests;
mod partitions;
mod seaweed;
mod upserts;
