//! The worker process from start to exit: its ports, orders, signals and last report.

pub(crate) mod admin;
pub(crate) mod control;
mod entry;
pub(crate) mod exit;
pub(crate) mod lifecycle;
mod lock;
mod memory;
mod savepoint;
pub(crate) mod settings;
mod supervised;
mod work;

pub use entry::serve;
