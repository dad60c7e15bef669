//! Records as bytes, and as columns.
//!
//! Arrow's own readers fail a whole batch for one bad row and cannot say where a row was, so
//! decoding goes record by record into [`Rows`], which can take a half-read record back.

mod bad_row;
mod column;
mod contract;
mod csv;
mod json;
mod parquet;
mod prepare;
mod registry;
mod rows;
mod text;
mod text_file;

pub use bad_row::bad_row;
pub use column::check_readable;
pub(crate) use contract::{
    Decoded, FileDecoder, FileEncoder, FileInputFormat, FileOptions, FileOutputFormat, MessageDecoder, MessageFormat,
    Outcome,
};
pub use csv::{CsvDecoder, Fields};
pub use json::{JsonDecoder, json_lines};
pub use prepare::{columns_only, portable};
pub(crate) use registry::{file_input, file_output, messages};
pub use rows::Rows;

/// A longer record is a bad record.
pub const MAX_RECORD_BYTES: usize = 4 << 20;
/// JSON that is nested deeper is a bad record.
pub const MAX_DEPTH: usize = 64;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn too_long() -> String {
    format!("the record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}
