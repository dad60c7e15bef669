//! Keyed state: [`Table`]s of bytes under keys, in 256 shards. It knows no SQL.
//!
//! A table is a log-structured merge tree. Memory holds its recent writes and a cache, and the rest lies in
//! immutable sorted files in the checkpoint store, with copies on the local disk. The checkpoint log alone says
//! which files count, so nothing here commits or collects.
//!
//! Everything here that makes or reads bytes is part of the checkpoint format, which
//! `docs/state-format.md` describes and golden files pin.

mod allocator;
mod budget;
pub mod codec;
mod compaction;
mod disk;
mod file;
mod key;
mod lookup;
mod map;
mod merge;
mod records;
mod remote;
mod run;
mod saved;
mod shards;
mod sorted;
mod spares;
mod storage;
mod store;
mod table;
mod task;
#[cfg(test)]
mod tests;
mod tree;
pub mod value;
mod version1;

pub use key::{Key, NO_TIME};
pub use map::{ArenaMap, Entry};
pub use merge::Scan;
pub use records::{Record, Records};
pub use remote::Remote;
pub use saved::{SavedTable, ValueSource};
pub use shards::{SHARDS, hash, owned, owner, shard};
pub use sorted::{Expiry, MapScan, SharedTable, SortedMap};
pub use storage::{Limits, Storage};
pub use table::{Merge, Table};
pub use tree::Snapshot;
pub use version1::Version1Import;
