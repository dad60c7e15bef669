//! Avro: single records as messages, and files of them.
//!
//! A writer's schema is compiled against the declared columns into a `plan`, which `decode` follows for each record.
//! `arrow-avro` cannot stand in for this, since it neither drops one bad record nor names the field at fault.

mod columns;
pub mod container;
mod debezium;
mod decode;
mod decoder;
mod default;
mod encode;
mod generate;
pub mod input;
mod mapping;
pub mod output;
mod parse;
mod placeholder;
mod plan;
mod schema;
#[cfg(test)]
mod tests;
mod types;
mod walk;

pub use schema::Schema;
