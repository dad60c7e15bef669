//! What a plan's nodes do to batches. Nothing here knows of Timely or of other workers.

mod aggregate;
mod build;
mod changes;
mod constant;
mod contract;
mod evaluate;
mod function;
mod instance;
mod keyed;
mod lookup;
mod map;
mod rows;
mod sink;
mod union;
mod unnest;
mod windows;

pub use aggregate::accumulator;
pub use build::{Services, build, start_services};
pub use changes::read_list;
pub use contract::{Delivery, Distribution, Operator, SharedTable, WatermarkMap, WatermarkSource};
pub use evaluate::{evaluate, present};
pub use instance::{EventTime, Instance};
pub use sink::ToSink;
