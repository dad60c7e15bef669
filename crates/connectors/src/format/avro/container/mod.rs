//! Avro files: a header with the writer's schema, and then blocks of records, each compressed by itself.

mod codec;
mod read;
mod whole;
mod write;

pub use read::{Block, Decoder, Header};
pub use whole::{records, records_as_json};
pub use write::{Avro, FileWriter};
