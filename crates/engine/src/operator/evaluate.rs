//! Evaluates a SQL expression over a batch.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType},
};
use datafusion::{
    common::{Result, exec_err},
    physical_expr::PhysicalExpr,
};
use streamjob_sql::types::{DATE_RANGE, MICROS_PER_DAY};

pub fn evaluate(expr: &dyn PhysicalExpr, rows: &RecordBatch) -> Result<ArrayRef> {
    let values = expr.evaluate(rows)?.into_array(rows.num_rows())?;
    if !rows.columns().iter().any(|column| Arc::ptr_eq(column, &values)) {
        check_calendar(&values)?;
    }
    Ok(values)
}

/// For a date that it cannot format, Arrow's writers put an error message in the output as if it were the value.
fn check_calendar(values: &ArrayRef) -> Result<()> {
    let fits = match values.data_type() {
        DataType::Date32 => {
            values.as_primitive::<Date32Type>().iter().flatten().all(|day| DATE_RANGE.contains(&day.into()))
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let times = values.as_primitive::<TimestampMicrosecondType>();
            times.iter().flatten().all(|time| DATE_RANGE.contains(&time.div_euclid(MICROS_PER_DAY)))
        }
        _ => true,
    };
    if fits { Ok(()) } else { exec_err!("a date or time is outside the years 0 to 9999") }
}
