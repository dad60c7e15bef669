//! The rows that a dead-letter sink is given.

use std::{iter::repeat_n, sync::Arc};

use arrow::array::{ArrayRef, BinaryArray, StringArray};
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_connectors::BadRecord;
use streamjob_sql::dead_letter_schema;
use streamjob_worker::crashed;

use super::Stage;

/// The column `record` holds this much as text, so that a letter stays small enough for its sink. `raw` holds it all.
const READABLE_BYTES: usize = 4 << 10;

/// `origin` is the source, step or sink that left `records` out.
pub fn batch(stage: Stage, origin: &str, records: &[BadRecord]) -> Result<Batch, Failure> {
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
    ];
    Batch::new(dead_letter_schema(), columns, records.len()).map_err(crashed)
}
