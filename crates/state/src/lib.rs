//! Keyed state: named [`Table`]s of bytes under keys, in 256 shards. It knows no SQL.
//!
//! Everything here that makes or reads bytes is part of the checkpoint format, which
//! `docs/state-format.md` describes and golden files pin.

mod chain;
pub mod codec;
mod file;
mod map;
mod memory;
mod shards;
mod store;
mod table;
#[cfg(test)]
mod tests;
pub mod value;

pub use chain::Chain;
pub use map::{ArenaMap, Entry};
pub use memory::MemoryTable;
pub use shards::{SHARDS, hash, owned, owner};
pub use store::Store;
pub use table::{DueTimers, Key, Merge, NO_TIME, Table, TableSnapshot};
