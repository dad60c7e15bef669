//! Keeps each key's last row. That supplies the old row of an update or a delete, and the values that an update left
//! unchanged, and it absorbs a change that comes twice.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{Array, AsArray, ListArray},
    datatypes::{Int8Type, Int32Type},
};
use async_trait::async_trait;
use streamjob_api::Failure;
use streamjob_batch::{Batch, Change};
use streamjob_sql as sql;
use streamjob_state::{
    Key,
    codec::{Cursor, DecodeError},
    value::Value,
};
use streamjob_worker::{clock::now, crashed};

use crate::operator::contract::{Context, Delivery, Distribution, Operator};
use crate::operator::rows::Encoded;

pub struct Normalize {
    plan: Arc<sql::Normalize>,
    has_warned: bool,
}

/// A batch that came in.
struct Input<'a> {
    batch: &'a Batch,
    keys: Encoded,
    rows: Encoded,
    /// Absent if every row is an upsert.
    changes: Option<(&'a [i8], &'a ListArray)>,
}

impl Input<'_> {
    fn is(&self, row: usize, change: Change) -> bool {
        self.changes.is_some_and(|(changes, _)| changes[row] == change as i8)
    }

    fn unchanged(&self, row: usize) -> &[i32] {
        let Some((_, lists)) = self.changes.filter(|(_, lists)| lists.is_valid(row)) else { return &[] };
        let offsets = lists.offsets();
        &lists.values().as_primitive::<Int32Type>().values()[offsets[row] as usize..offsets[row + 1] as usize]
    }
}

/// The rows that go out.
#[derive(Default)]
struct Output {
    rows: Encoded,
    weights: Vec<i8>,
    read_times: Vec<i64>,
    causes: Vec<u32>,
}

impl Output {
    fn push(&mut self, weight: i8, value: &[u8], cause: usize) -> Result<(), DecodeError> {
        let (row, read_time) = split(value)?;
        self.rows.push(row);
        self.weights.push(weight);
        self.read_times.push(read_time);
        self.causes.push(cause as u32);
        Ok(())
    }
}

/// A value is a row, and then the time at which that was read. So a retraction gets the `now()` that its insert got.
fn split(value: &[u8]) -> Result<(&[u8], i64), DecodeError> {
    value.split_last_chunk().map(|(row, time)| (row, i64::from_le_bytes(*time))).ok_or(DecodeError)
}

/// Writes the row `new`, with the values of `old` in the columns that are `unchanged`.
fn complete(new: &[u8], old: &[u8], unchanged: &[i32], out: &mut Vec<u8>) -> Result<(), DecodeError> {
    let (mut new, mut old, mut column) = (Cursor(new), Cursor(old), 0);
    while !new.is_empty() {
        let values = (Value::read(&mut new)?, Value::read(&mut old)?);
        if unchanged.contains(&column) { values.1 } else { values.0 }.write(out);
        column += 1;
    }
    Ok(())
}

/// The value `old`, with those `times` of the row `delete` that are later. Debezium may make up a time of 1970.
fn dated(delete: &[u8], old: &[u8], times: &[usize]) -> Result<Vec<u8>, DecodeError> {
    let (mut delete, mut old, mut dated, mut column) = (Cursor(delete), Cursor(old), Vec::new(), 0);
    while !delete.is_empty() {
        let (own, old) = (Value::read(&mut delete)?, Value::read(&mut old)?);
        let is_later = times.contains(&column) && own.compare(old).is_some_and(|order| order.is_gt());
        if is_later { own } else { old }.write(&mut dated);
        column += 1;
    }
    Ok([&dated, old.0].concat())
}

impl Normalize {
    pub fn new(plan: Arc<sql::Normalize>) -> Self {
        Self { plan, has_warned: false }
    }

    fn emit(&self, output: Output, input: &Input, context: &mut Context) -> Result<(), Failure> {
        let rows = output.rows.decode(&self.plan.schema, input.batch, output.causes)?;
        context.emit(rows.with_weights(output.weights.into()).with_read_times(output.read_times.into()));
        Ok(())
    }

    /// Applies `rows`, which are upserts and deletes.
    async fn apply(&mut self, input: &Input<'_>, rows: Range<usize>, context: &mut Context) -> Result<(), Failure> {
        let operands: Vec<_> = rows.clone().map(|row| (Key::new(input.keys.get(row)), input.rows.get(row))).collect();
        let (mut output, mut next, mut incomplete, now) = (Output::default(), rows.start, None, now());
        let merge = &mut |_: Key, old: Option<&[u8]>, given: &[u8], new: &mut Vec<u8>| {
            let (row, old_row) = (next, old.map(split).transpose()?.map(|(row, _)| row));
            next += 1;
            match (input.unchanged(row), old_row) {
                _ if input.is(row, Change::Delete) => {}
                ([], _) => new.extend_from_slice(given),
                (unchanged, Some(old_row)) => complete(given, old_row, unchanged, new)?,
                (_, None) => incomplete = Some(row),
            }
            if let Some(old) = old {
                if old_row == Some(new) {
                    new.extend_from_slice(&old[new.len()..]);
                    return Ok(());
                }
                output.push(-1, old, row)?;
                if !self.plan.delete_times.is_empty() && input.is(row, Change::Delete) {
                    let dated = dated(given, old, &self.plan.delete_times)?;
                    [1, -1].into_iter().try_for_each(|weight| output.push(weight, &dated, row))?;
                }
            }
            if !new.is_empty() {
                let read_time = input.batch.read_times().map_or(now.cast_signed() * 1000, |times| times.value(row));
                new.extend_from_slice(&read_time.to_le_bytes());
                output.push(1, new, row)?;
            }
            Ok(())
        };
        context.table(0).await.merge_many(&operands, now, merge).await?;
        if let Some(row) = incomplete.filter(|_| !std::mem::replace(&mut self.has_warned, true)) {
            tracing::warn!(
                "{} leaves a large value unchanged, and source `{}` has no row for its key. Such a change is dropped.",
                input.batch.position(row),
                context.step
            );
        }
        self.emit(output, input, context)
    }

    /// Retracts and forgets every row, because of the input's row `cause`.
    async fn truncate(&self, input: &Input<'_>, cause: usize, context: &mut Context) -> Result<(), Failure> {
        let mut scan = context.table(0).await.scan_all(now());
        while let Some(records) = scan.next().await? {
            let (mut output, mut table, now) = (Output::default(), context.table(0).await, now());
            for record in records.iter() {
                output.push(-1, record.value, cause).map_err(crashed)?;
                table.delete(record.key, now).await?;
            }
            drop(table);
            self.emit(output, input, context)?;
            context.flush().await;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Operator for Normalize {
    fn inputs(&self) -> Vec<Distribution> {
        let key = self.plan.key.clone();
        vec![if self.plan.is_source { Distribution::Changes(key) } else { Distribution::ByKey(key) }]
    }

    fn delivery(&self) -> Delivery {
        Delivery::ByEpoch
    }

    fn tables(&self) -> Vec<String> {
        vec![self.plan.state.name.clone()]
    }

    async fn process(&mut self, _: usize, batch: Batch, context: &mut Context) -> Result<(), Failure> {
        let (own, columns) = (self.plan.schema.fields().len(), batch.columns().columns());
        let changes = || (&columns[own].as_primitive::<Int8Type>().values()[..], columns[own + 1].as_list());
        let input = Input {
            batch: &batch,
            keys: Encoded::new(&batch, &self.plan.key)?,
            rows: Encoded::new(&batch, &Vec::from_iter(0..own))?,
            changes: self.plan.is_source.then(changes),
        };
        let mut start = 0;
        while start < batch.len() {
            context.flush().await;
            let most = context.table(0).await.batch_keys();
            let count = (start..batch.len()).take(most).take_while(|&row| !input.is(row, Change::Truncate)).count();
            match count {
                0 => self.truncate(&input, start, context).await?,
                _ => self.apply(&input, start..start + count, context).await?,
            }
            start += count.max(1);
        }
        Ok(())
    }
}
