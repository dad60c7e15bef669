//! Flink's scalar functions, by topic. Each file's `plan` returns `None` for a name that is not its own.

mod collection;
mod compiled;
mod conditional;
pub mod construct;
pub mod dispatch;
mod encoding;
mod json_reader;
pub mod json_writer;
mod math;
pub mod names;
mod pattern;
mod printf;
mod string;
mod time;
mod time_text;
