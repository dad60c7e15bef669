//! Where a row came from, for messages and dead letters.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};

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
            "" => f.write_str("a computed row"),
            place => write!(f, "{place} {}", self.number),
        }
    }
}

/// The two columns in which connectors pass positions, after a row's own.
pub(crate) fn position_fields() -> [FieldRef; 2] {
    [Field::new(PLACE, DataType::Utf8View, true), Field::new(NUMBER, DataType::Int64, true)].map(Arc::new)
}
