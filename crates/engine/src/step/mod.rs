//! What steps do to batches. Nothing here knows of epochs or of other workers.

pub mod accumulator;
pub mod aggregate;
mod referee;
mod results;

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, RecordBatch},
        compute::{concat_batches, filter_record_batch},
        datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType},
    },
    common::{Result, cast::as_boolean_array, exec_err, internal_datafusion_err},
    physical_expr::PhysicalExpr,
};
pub use referee::Referee;
use streamjob_api::Failure;
use streamjob_sql::{
    Map,
    types::{DAY, DAYS},
};
use streamjob_worker::crashed;

/// The most rows that a step puts in one batch.
pub const BATCH_ROWS: usize = 8192;

fn evaluate(expr: &dyn PhysicalExpr, rows: &RecordBatch) -> Result<ArrayRef> {
    let values = expr.evaluate(rows)?.into_array(rows.num_rows())?;
    if !rows.columns().iter().any(|column| Arc::ptr_eq(column, &values)) {
        check_calendar(&values)?;
    }
    Ok(values)
}

/// Arrow would write a day that it cannot spell as an error message, in the place of the value.
fn check_calendar(values: &ArrayRef) -> Result<()> {
    let fits = match values.data_type() {
        DataType::Date32 => values.as_primitive::<Date32Type>().iter().flatten().all(|day| DAYS.contains(&day.into())),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let times = values.as_primitive::<TimestampMicrosecondType>();
            times.iter().flatten().all(|time| DAYS.contains(&time.div_euclid(DAY)))
        }
        _ => true,
    };
    if fits { Ok(()) } else { exec_err!("a date or time is outside the years 0 to 9999") }
}

/// The rows that `step` makes of `rows`, if any. They stay one batch however they were sifted,
/// since a sink may spend a file or a transaction on each.
pub fn map(step: &str, map: &Map, rows: RecordBatch, referee: &Referee) -> Result<Option<RecordBatch>, Failure> {
    let mut pieces = referee.sift(step, rows, |rows| apply(map, rows))?;
    pieces.retain(|rows| rows.num_rows() > 0);
    match pieces.as_slice() {
        [first, _, ..] => concat_batches(first.schema_ref(), &pieces).map(Some).map_err(crashed),
        _ => Ok(pieces.pop()),
    }
}

fn apply(map: &Map, rows: &RecordBatch) -> Result<RecordBatch> {
    match map {
        Map::Filter(predicate) => Ok(filter_record_batch(rows, as_boolean_array(&evaluate(&**predicate, rows)?)?)?),
        Map::Project(exprs, schema) => {
            let position = rows.columns()[rows.num_columns() - 2..].iter().cloned().map(Ok);
            let columns = exprs.iter().map(|expr| evaluate(&**expr, rows)).chain(position);
            RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)
                .map_err(|error| internal_datafusion_err!("{error}"))
        }
    }
}
