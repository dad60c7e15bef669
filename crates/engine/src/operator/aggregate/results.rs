//! Turns keys and their accumulators into a GROUP BY's rows.

use arrow::array::{BooleanArray, new_null_array};
use streamjob_api::Failure;
use streamjob_batch::{Batch, cast};
use streamjob_sql::{Aggregate, GroupBy, types};
use streamjob_state::{
    codec::{Cursor, DecodeError},
    value::{self, Value},
};
use streamjob_worker::crashed;

use super::accumulator;
use crate::{
    errors::{Stage, bad_record},
    operator::contract::Context,
};

/// The most rows in one batch of results.
const BATCH_ROWS: usize = 8192;

/// Each row as its window's start, its key and its accumulator, back to back.
#[derive(Default)]
pub struct Results {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Results {
    pub fn push(&mut self, window: i64, key: &[u8], accumulator: &[u8]) {
        self.bytes.extend_from_slice(&window.to_le_bytes());
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(accumulator);
        self.ends.push(self.bytes.len());
    }

    /// A row with a result that does not fit its type is a bad record.
    pub async fn emit(self, plan: &GroupBy, context: &mut Context) -> Result<(), Failure> {
        let mut start = 0;
        for ends in self.ends.chunks(BATCH_ROWS) {
            let mut columns = vec![Vec::with_capacity(ends.len()); plan.schema.fields().len()];
            let mut overflows = Vec::with_capacity(ends.len());
            for &end in ends {
                overflows.push(read_row(plan, Cursor(&self.bytes[start..end]), &mut columns).map_err(crashed)?);
                start = end;
            }
            let rows = assemble(plan, &columns, ends.len())?;
            for (row, aggregate) in overflows.iter().enumerate().filter_map(|(row, found)| Some((row, (*found)?))) {
                let mut record = bad_record(&rows, row, String::new());
                record.error = format!(
                    "step `{}`: {} overflows {}; CAST its argument to DOUBLE or a wider DECIMAL. The row is {}",
                    context.step,
                    aggregate.name,
                    types::name(&aggregate.result_type),
                    String::from_utf8_lossy(&record.raw)
                );
                context.errors.skip(Stage::Processing, &context.step, &[record]).await?;
            }
            let fits = BooleanArray::from(overflows.iter().map(Option::is_none).collect::<Vec<_>>());
            context.emit(rows.filter(&fits).map_err(crashed)?);
        }
        Ok(())
    }
}

/// Adds a value to each of `columns`, and returns an aggregate that overflowed.
fn read_row<'a, 'p>(
    plan: &'p GroupBy,
    mut row: Cursor<'a>,
    columns: &mut [Vec<Value<'a>>],
) -> Result<Option<&'p Aggregate>, DecodeError> {
    let start = row.i64()?;
    if let Some(group_window) = &plan.window {
        columns[group_window.column].push(Value::Int(start));
    }
    for key in &plan.keys {
        columns[key.column].push(Value::read(&mut row)?);
    }
    let mut overflowed = None;
    for aggregate in &plan.aggregates {
        let result = accumulator::finish(aggregate, &mut row)?;
        overflowed = overflowed.or(result.is_none().then_some(aggregate));
        columns[aggregate.column].push(result.unwrap_or(Value::Null));
    }
    Ok(overflowed)
}

fn assemble(plan: &GroupBy, columns: &[Vec<Value>], rows: usize) -> Result<Batch, Failure> {
    let arrays =
        plan.schema.fields().iter().zip(columns).map(|(field, values)| match types::state_type(field.data_type()) {
            Some(stored) if !field.data_type().is_null() => cast(&value::array(values, &stored)?, field.data_type()),
            _ => Ok(new_null_array(field.data_type(), rows)),
        });
    Batch::new(plan.schema.clone(), arrays.collect::<Result<_, _>>().map_err(crashed)?, rows).map_err(crashed)
}
