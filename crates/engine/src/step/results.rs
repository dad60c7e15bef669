//! Turns keys and their accumulators into a GROUP BY's rows.

use datafusion::arrow::{
    array::{BooleanArray, RecordBatch, new_null_array},
    compute::filter_record_batch,
};
use streamjob_api::Failure;
use streamjob_sql::{Aggregate, Grouping, types};
use streamjob_state::{
    codec::{Cursor, DecodeError},
    value,
    value::Value,
};
use streamjob_worker::crashed;

use super::{BATCH_ROWS, Referee, accumulator, aggregate::Group};
use crate::{policy::Stage, rows::bad_record};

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
    pub fn finish(self, group: &Group, referee: &Referee) -> Result<Vec<RecordBatch>, Failure> {
        let Group { step, plan } = group;
        let (mut batches, mut start) = (Vec::new(), 0);
        for ends in self.ends.chunks(BATCH_ROWS) {
            let mut columns = vec![Vec::with_capacity(ends.len()); plan.schema.fields().len() - 2];
            let mut overflows = Vec::with_capacity(ends.len());
            for &end in ends {
                overflows.push(read_row(plan, Cursor(&self.bytes[start..end]), &mut columns).map_err(crashed)?);
                start = end;
            }
            let rows = assemble(plan, &columns, ends.len())?;
            for (row, aggregate) in overflows.iter().enumerate().filter_map(|(row, found)| Some((row, (*found)?))) {
                let mut record = bad_record(&rows, row, String::new());
                record.error = format!(
                    "step `{step}`: {} overflows {}; CAST its argument to DOUBLE or a wider DECIMAL. The row is {}",
                    aggregate.name,
                    types::name(&aggregate.result_type),
                    String::from_utf8_lossy(&record.raw)
                );
                referee.skip(Stage::Processing, step, &[record])?;
            }
            let fits = BooleanArray::from(overflows.iter().map(Option::is_none).collect::<Vec<_>>());
            batches.push(filter_record_batch(&rows, &fits).map_err(crashed)?);
        }
        Ok(batches)
    }
}

/// Adds a value to each of `columns`, and returns an aggregate that overflowed.
fn read_row<'a, 'p>(
    plan: &'p Grouping,
    mut row: Cursor<'a>,
    columns: &mut [Vec<Value<'a>>],
) -> Result<Option<&'p Aggregate>, DecodeError> {
    let start = row.i64()?;
    if let Some(windowing) = &plan.window {
        columns[windowing.column].push(Value::Int(start));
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

fn assemble(plan: &Grouping, columns: &[Vec<Value>], rows: usize) -> Result<RecordBatch, Failure> {
    let arrays = plan.schema.fields().iter().enumerate().map(|(column, field)| {
        match columns.get(column).zip(types::kept(field.data_type())) {
            Some((values, stored)) if !field.data_type().is_null() => {
                streamjob_batch::cast(&value::array(values, &stored)?, field.data_type())
            }
            _ => Ok(new_null_array(field.data_type(), rows)),
        }
    });
    RecordBatch::try_new(plan.schema.clone(), arrays.collect::<Result<_, _>>().map_err(crashed)?).map_err(crashed)
}
