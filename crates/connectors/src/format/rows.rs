//! A batch that is being read, record by record.

use std::{mem::take, sync::Arc};

use arrow::{
    array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, StringViewBuilder, new_null_array},
    datatypes::{DataType, Field, Schema, SchemaRef},
};
use streamjob_api::{Failure, Invalid};
use streamjob_batch::{NUMBER, PLACE, SPELLING};
use streamjob_worker::crashed;

use super::{MAX_RECORD_BYTES, column::Column};
use crate::{BadRecord, Chunk};

/// How much of a record that is too long is kept as its raw form.
const EXCERPT_BYTES: usize = 64 << 10;

pub struct Rows {
    /// The source's columns, then the two position columns.
    schema: SchemaRef,
    spellings: Vec<String>,
    /// `None` for a column that nothing reads.
    columns: Vec<Option<Column>>,
    null_value: Option<String>,
    numbers: Vec<i64>,
    bad: Vec<BadRecord>,
}

impl Rows {
    pub fn new(schema: &Schema, needed: &[bool], null_value: Option<String>) -> Result<Self, Invalid> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (field, needed) in schema.fields().iter().zip(needed) {
            columns.push(needed.then(|| Column::new(field, "schema")).transpose()?);
            fields.push(Field::new(field.name(), field.data_type().clone(), field.is_nullable() || !needed));
        }
        fields.extend([Field::new(PLACE, DataType::Utf8View, true), Field::new(NUMBER, DataType::Int64, true)]);
        let spellings = schema
            .fields()
            .iter()
            .map(|field| field.metadata().get(SPELLING).unwrap_or(field.name()).clone())
            .collect();
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            spellings,
            columns,
            null_value,
            numbers: Vec::new(),
            bad: Vec::new(),
        })
    }

    /// The names of the source's columns as they were declared, needed or not.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.spellings.iter().map(String::as_str)
    }

    pub fn needs(&self, column: usize) -> bool {
        self.columns[column].is_some()
    }

    /// How many records, good and bad, wait for [`Rows::chunk`].
    pub fn records(&self) -> usize {
        self.numbers.len() + self.bad.len()
    }

    /// Sets a column of the current record from its text. Empty text is null, except in TEXT.
    #[inline]
    pub fn set(&mut self, column: usize, text: &str) -> Result<(), String> {
        let Some(values) = &mut self.columns[column] else { return Ok(()) };
        let text = if values.is_text() { text } else { text.trim_ascii() };
        if self.null_value.as_deref() == Some(text) || text.is_empty() && !values.is_text() {
            return Ok(());
        }
        let outcome = match values.len() > self.numbers.len() {
            true => Err("the record has two values for it".into()),
            false => values.push(text),
        };
        outcome.map_err(|error| self.column_error(column, &error))
    }

    /// Like [`Rows::set`], for bytes that should be UTF-8.
    #[inline]
    pub fn set_bytes(&mut self, column: usize, bytes: &[u8]) -> Result<(), String> {
        match std::str::from_utf8(bytes) {
            Ok(text) => self.set(column, text),
            Err(_) if !self.needs(column) => Ok(()),
            Err(_) => Err(self.column_error(column, "the value is not UTF-8")),
        }
    }

    /// Sets an integer column, or a TIMESTAMP column in microseconds.
    pub fn set_integer(&mut self, column: usize, value: i64) {
        if let Some(values) = &mut self.columns[column] {
            values.push_integer(value);
        }
    }

    #[cold]
    fn column_error(&self, column: usize, error: &str) -> String {
        format!("column `{}`: {error}", self.schema.field(column).name())
    }

    /// Ends the current record, whose position is `number`. Columns that were not set are null.
    #[inline]
    pub fn accept(&mut self, number: i64) -> Result<(), String> {
        let row = self.numbers.len();
        for (index, values) in self.columns.iter_mut().enumerate() {
            let Some(values) = values.as_mut().filter(|values| values.len() == row) else { continue };
            if !self.schema.field(index).is_nullable() {
                return Err(self.column_error(index, "the value is null or missing, but the column is NOT NULL"));
            }
            values.push_null();
        }
        self.numbers.push(number);
        Ok(())
    }

    /// Discards what was set of the current record, and keeps it as a bad record.
    pub fn reject(&mut self, position: String, raw: &[u8], error: String) {
        self.columns.iter_mut().flatten().for_each(|values| values.truncate(self.numbers.len()));
        let raw = if raw.len() > MAX_RECORD_BYTES { &raw[..EXCERPT_BYTES] } else { raw };
        self.bad.push(BadRecord { position, raw: raw.to_vec(), error });
    }

    /// Takes out the records so far, all of which are at `place`.
    pub fn chunk(&mut self, partition: &str, place: &str, position: serde_json::Value) -> Result<Chunk, Failure> {
        let len = self.numbers.len();
        let columns = self.columns.iter_mut().zip(self.schema.fields()).map(|(values, field)| match values {
            Some(values) => values.finish(),
            None => Ok(new_null_array(field.data_type(), len)),
        });
        let mut columns = columns.collect::<Result<Vec<ArrayRef>, _>>().map_err(crashed)?;
        let numbers = std::mem::replace(&mut self.numbers, Vec::with_capacity(len));
        columns.extend([Arc::new(repeated(place, len)) as ArrayRef, Arc::new(Int64Array::from(numbers))]);
        let rows = RecordBatch::try_new(self.schema.clone(), columns).map_err(crashed)?;
        Ok(Chunk { partition: partition.into(), position, rows, bad: take(&mut self.bad), tombstones: 0, lag: None })
    }
}

/// `len` views of one copy of `text`.
fn repeated(text: &str, len: usize) -> StringViewArray {
    let mut one = StringViewBuilder::with_capacity(1).with_fixed_block_size(text.len().max(1) as u32);
    one.append_value(text);
    let (views, buffers, _) = one.finish().into_parts();
    // SAFETY: every view is the valid one that the builder made for these buffers. Checking would
    // validate the same text once for each row.
    unsafe { StringViewArray::new_unchecked(vec![views[0]; len].into(), buffers, None) }
}
