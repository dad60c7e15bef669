//! A row as a bad record.

use arrow::{
    array::{Array, AsArray, RecordBatch},
    datatypes::Int64Type,
};
use streamjob_api::Failure;
use streamjob_batch::{NUMBER, PLACE};

use super::{columns_only, json_lines};
use crate::BadRecord;

/// The bad record for a row that `sink` refused. `rows` have their position columns.
pub fn bad_row(rows: &RecordBatch, row: usize, sink: &str, error: String) -> Result<BadRecord, Failure> {
    let mut raw = Vec::new();
    json_lines(&columns_only(&rows.slice(row, 1))?, &mut raw)?;
    raw.pop();
    let place = rows.column_by_name(PLACE).and_then(|place| place.as_string_view_opt());
    let number = rows.column_by_name(NUMBER).and_then(|number| number.as_primitive_opt::<Int64Type>());
    let position = match place.zip(number).filter(|(place, _)| place.is_valid(row)) {
        Some((place, number)) => format!("{} {}", place.value(row), number.value(row)),
        None => format!("a row of sink {sink}"),
    };
    Ok(BadRecord { position, raw, error })
}
