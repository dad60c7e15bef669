//! The rows that a dead-letter sink is given.

use std::{iter::repeat_n, sync::Arc};

use datafusion::arrow::{
    array::{ArrayRef, BinaryArray, RecordBatch, StringArray, new_null_array},
    datatypes::DataType,
};
use streamjob_api::Failure;
use streamjob_connectors::BadRecord;
use streamjob_worker::crashed;

use super::Stage;

/// `raw` has all of a record, and a letter must stay small enough for its sink.
const READABLE_BYTES: usize = 4 << 10;

/// `origin` is the source, step or sink that left `records` out.
pub fn batch(stage: Stage, origin: &str, records: &[BadRecord]) -> Result<RecordBatch, Failure> {
    // PostgreSQL's text holds no NUL, and a dead letter has nowhere else to go.
    let text = |of: fn(&BadRecord) -> &[u8]| -> ArrayRef {
        let texts = records.iter().map(|record| String::from_utf8_lossy(of(record)).replace('\0', "\u{fffd}"));
        Arc::new(StringArray::from_iter_values(texts))
    };
    let constant = |value| Arc::new(StringArray::from_iter_values(repeat_n(value, records.len())));
    let columns: Vec<ArrayRef> = vec![
        constant(stage.name()),
        constant(origin),
        text(|record| record.position.as_bytes()),
        text(|record| record.error.as_bytes()),
        text(|record| &record.raw[..record.raw.len().min(READABLE_BYTES)]),
        Arc::new(BinaryArray::from_iter_values(records.iter().map(|record| &record.raw))),
        new_null_array(&DataType::Utf8View, records.len()),
        new_null_array(&DataType::Int64, records.len()),
    ];
    RecordBatch::try_new(streamjob_batch::positioned(&streamjob_sql::dead_letter_schema()), columns).map_err(crashed)
}
