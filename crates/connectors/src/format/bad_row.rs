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
    let raw = json_row(&columns_only(rows)?, row)?;
    let place = rows.column_by_name(PLACE).and_then(|place| place.as_string_view_opt());
    let number = rows.column_by_name(NUMBER).and_then(|number| number.as_primitive_opt::<Int64Type>());
    let position = match place.zip(number).filter(|(place, _)| place.is_valid(row)) {
        Some((place, number)) => format!("{} {}", place.value(row), number.value(row)),
        None => format!("a row of sink {sink}"),
    };
    Ok(BadRecord { position, raw, error })
}

/// One row as a JSON object. `rows` have no position columns.
pub fn json_row(rows: &RecordBatch, row: usize) -> Result<Vec<u8>, Failure> {
    let mut json = Vec::new();
    json_lines(&rows.slice(row, 1), &mut json)?;
    json.pop();
    Ok(json)
}
