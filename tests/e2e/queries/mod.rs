//! Whole queries against answers that Flink gave, and the examples of joins, ranks and windows in the manual.
#![cfg(feature = "pipeline")]

mod dialect;
#[path = "../../../benches/nexmark/events.rs"]
mod events;
mod examples;
mod nexmark;
mod reference;
mod script;
mod semantics;
mod table;
