//! Single rows of a batch, for messages, dead letters and functions.

use datafusion::arrow::{
    array::{Array, AsArray, RecordBatch},
    datatypes::Int64Type,
};
use streamjob_connectors::{BadRecord, format::bad_row};

/// Where a row came from. A row with no single origin has an empty place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position<'a> {
    pub place: &'a str,
    pub number: i64,
}

impl<'a> Position<'a> {
    pub fn of(rows: &'a RecordBatch, row: usize) -> Self {
        let [.., places, numbers] = rows.columns() else { return Self::default() };
        if places.is_null(row) || numbers.is_null(row) {
            return Self::default();
        }
        Self { place: places.as_string_view().value(row), number: numbers.as_primitive::<Int64Type>().value(row) }
    }
}

impl std::fmt::Display for Position<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.place {
            "" => f.write_str("a row of a GROUP BY"),
            place => write!(f, "{place} {}", self.number),
        }
    }
}

pub fn bad_record(rows: &RecordBatch, row: usize, error: String) -> BadRecord {
    let raw = bad_row(rows, row, "", String::new()).map(|record| record.raw).unwrap_or_default();
    BadRecord { position: Position::of(rows, row).to_string(), raw, error }
}
