//! Selects a source's columns as text, and decodes the rows that come back.

use arrow::datatypes::{DataType, SchemaRef};
use tokio_postgres::Row;

use super::{
    error::PostgresError,
    session::Session,
    stable_cursor::READER,
    table::{Table, quote},
    values,
};
use crate::format::{MAX_RECORD_BYTES, Rows, too_long};

/// Turns JIT off, since compiling a statement would take longer than running it.
pub async fn begin(session: &Session) -> Result<(), PostgresError> {
    session
        .begin(&format!("SET LOCAL application_name = '{READER}'; SET LOCAL jit = off; SET LOCAL bytea_output = hex"))
        .await
}

pub struct Selection {
    /// As SQL: each column of the schema as text, from a table that is called `t`.
    pub values: Vec<String>,
    schema: SchemaRef,
    needed: Vec<bool>,
    /// By column of the schema: whether the table has an array there.
    is_array: Vec<bool>,
}

impl Selection {
    pub fn new(table: &Table, schema: &SchemaRef, needed: &[bool]) -> Result<Self, PostgresError> {
        let (mut values, mut is_array) = (Vec::new(), Vec::new());
        for (field, needed) in schema.fields().iter().zip(needed) {
            let column = table.column(field.name())?;
            is_array.push(column.is_array());
            let column = quote(&column.name);
            values.push(match field.data_type() {
                _ if !needed => "NULL::text".into(),
                DataType::Binary => format!("translate(encode(t.{column}, 'base64'), chr(10), '')"),
                _ => format!("t.{column}::text"),
            });
        }
        Ok(Self { values, schema: schema.clone(), needed: needed.to_vec(), is_array })
    }

    /// Adds a row that starts with [`Self::values`] to `rows`: with `number`, or as a bad record at `position`.
    pub fn add(&self, row: &Row, rows: &mut Rows, number: i64, position: impl FnOnce() -> String) {
        if let Err(error) = self.decode(row, rows).and_then(|()| rows.accept(number)) {
            rows.reject(position(), self.as_json(row).as_bytes(), error);
        }
    }

    fn texts<'a>(&self, row: &'a Row) -> impl Iterator<Item = (usize, Option<&'a str>)> {
        (0..self.needed.len()).filter(|index| self.needed[*index]).map(|index| (index, row.try_get(index).ok()))
    }

    fn decode(&self, row: &Row, rows: &mut Rows) -> Result<(), String> {
        if row.raw_size_bytes() > MAX_RECORD_BYTES {
            return Err(too_long());
        }
        self.texts(row).try_for_each(|(index, text)| match text {
            None => Ok(()),
            Some(text) if self.schema.field(index).data_type().is_nested() => {
                Ok(rows.record_mut().set(index, |column| values::push(text, self.is_array[index], column))?)
            }
            Some(text) => rows.set(index, text),
        })
    }

    fn as_json(&self, row: &Row) -> String {
        let values = self.texts(row).map(|(column, text)| (self.schema.field(column).name().clone(), text.into()));
        serde_json::Value::Object(values.collect()).to_string()
    }
}
