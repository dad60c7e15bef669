//! One source on one worker: a task that reads ahead, its positions, and its event time.

mod event_time;
mod input;
mod jumps;

pub use input::Input;
