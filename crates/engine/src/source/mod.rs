//! The sources on one worker. Each has a task that reads ahead, its positions, and its event time.

mod alignment;
mod event_time;
mod input;
mod jumps;
mod silence;
mod sources;

pub use input::Input;
pub use sources::Sources;
