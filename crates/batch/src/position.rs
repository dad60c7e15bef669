//! Where a row came from, for messages and dead letters.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use crate::schema::nullable;

/// The column for a position's place. Nullable `Utf8View`: `orders.csv line`, `orders partition 3 offset`.
pub const PLACE: &str = "__place";
/// The column for a position's number. Nullable `Int64`.
pub const NUMBER: &str = "__number";

/// Reads as `orders.csv line 812`. A row with no single origin has an empty place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position<'a> {
    pub place: &'a str,
    pub number: i64,
}

impl std::fmt::Display for Position<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.place {
            "" => f.write_str("a row of a GROUP BY"),
            place => write!(f, "{place} {}", self.number),
        }
    }
}

/// `schema` as connectors have it: nullable, and followed by the two position columns.
pub fn positioned(schema: &Schema) -> SchemaRef {
    let position = [Field::new(PLACE, DataType::Utf8View, true), Field::new(NUMBER, DataType::Int64, true)];
    let columns: Vec<_> = nullable(schema).fields().iter().cloned().chain(position.map(Arc::new)).collect();
    Arc::new(Schema::new(columns))
}
