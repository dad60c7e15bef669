//! What an operator may ask of its state: keys in [`access`], and [`timers`].

mod access;
mod memory;
mod open;
mod timers;

pub use access::Merge;
pub use open::Table;
