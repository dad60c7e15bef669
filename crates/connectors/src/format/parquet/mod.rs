//! Parquet. Its values are added to a batch row by row, so that one that does not fit its column is a bad record.

mod cells;
mod depth;
mod encode;
mod schema;

pub use cells::Batch;
pub use encode::Parquet;
pub use schema::{columns, left_to_folders, needed_leaves, read_footer};
