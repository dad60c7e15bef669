//! The kinds of work that a worker runs. Pipelines live in another crate, and come in as a `Launcher`.

mod coordinated;
pub mod flink;
pub mod process;
mod program;
mod runner;
mod select;
pub mod sidecar;

pub use select::capabilities;
pub(crate) use select::{Saver, runner};
