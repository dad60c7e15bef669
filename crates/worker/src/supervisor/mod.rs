//! The worker process from start to exit: its ports, orders, signals and last report.

mod admin;
mod control;
mod entry;
pub(crate) mod exit;
pub(crate) mod lifecycle;
mod lock;
mod memory;
mod savepoint;
mod settings;
mod work;

pub use entry::serve;
