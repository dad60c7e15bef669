//! Tests of the built binary against real parts. One test binary, so that it links once.

#![allow(clippy::unwrap_used)]

mod authoring;
mod autoscaling;
mod chart;
mod checkpoint;
mod cluster;
mod connectors;
mod flink;
mod function;
mod imports;
mod lifecycle;
mod local;
mod pipeline;
mod plugin;
mod program;
mod queries;
mod released;
mod scripts;
mod simulation;
mod sql;
mod support;
mod tls;
mod ui;
mod versions;
