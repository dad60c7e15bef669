//! An immutable sorted file, which is read a block at a time.
//!
//! The checkpoint points at the file's index, the index at partitions, and a partition at data blocks. Each
//! pointer holds its target's checksum, so every block is verified before it is used.

mod block;
mod builder;
mod filter;
mod index;
mod reader;

pub use builder::{Builder, Summary};
pub use index::{Partition, Pointer};
pub use reader::{File, ReadAhead, Reader};
