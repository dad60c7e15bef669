//! Records as bytes, and as columns.
//!
//! Arrow's own readers fail a whole batch for one bad row and cannot say where a row was, so
//! decoding goes record by record into [`Rows`], which can take a half-read record back.

mod column;
mod csv;
mod encode;
mod json;
mod rows;
mod text;

pub use column::check_readable;
pub use csv::{CsvDecoder, Fields};
pub use encode::{bad_row, columns_only, json_lines, portable};
pub use json::JsonDecoder;
pub use rows::Rows;

/// A longer record is a bad record.
pub const MAX_RECORD_BYTES: usize = 4 << 20;
/// JSON that is nested deeper is a bad record.
pub const MAX_DEPTH: usize = 64;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub fn too_long() -> String {
    format!("the record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}
