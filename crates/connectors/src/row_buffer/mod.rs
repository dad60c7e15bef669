//! Rows that wait, by partition, until there are enough of them for a file.
//!
//! A Parquet file cannot be resumed, so it is the rows that are kept across checkpoints. The newest are in memory, and
//! each checkpoint appends them to a *log* that only a restore reads. When memory is full they are *spilled*, sorted by
//! partition, and the log is dropped. So a checkpoint costs what is new, however many partitions are open.

mod buffer;
mod file;
mod partition;
mod rows;

pub use buffer::{RowBuffer, SavedRows};
pub use partition::{Partitioned, comparable_rows};
pub use rows::Rows;
