//! One column as a key or a header: its text, its JSON if it is nested, or its bytes.

use arrow::{
    array::{Array, AsArray, RecordBatch},
    compute::cast,
    datatypes::DataType,
};
use streamjob_api::Failure;
use streamjob_batch::map_entry;
use streamjob_worker::crashed;

use crate::format::{self, Rows, Value};

pub const HEADER_MAP: &str = "MAP<TEXT, TEXT> or MAP<TEXT, BYTEA>";

pub fn is_header_map(data_type: &DataType) -> bool {
    let is_value = |value: &DataType| matches!(value, DataType::Utf8 | DataType::Binary);
    map_entry(data_type).is_some_and(|(key, value)| *key.data_type() == DataType::Utf8 && is_value(value.data_type()))
}

pub struct TextColumn {
    pub index: usize,
    pub is_binary: bool,
    is_nested: bool,
}

impl TextColumn {
    pub fn new(rows: &Rows, index: usize) -> Self {
        let data_type = rows.record().fields()[index].data_type();
        Self { index, is_binary: *data_type == DataType::Binary, is_nested: data_type.is_nested() }
    }

    pub fn set(&self, bytes: &[u8], rows: &mut Rows) -> Result<(), String> {
        let text = || std::str::from_utf8(bytes).map_err(|_| "the value is not UTF-8");
        Ok(rows.record_mut().set(self.index, |column| match self {
            Self { is_binary: true, .. } => column.push_value(Value::Bytes(bytes)),
            Self { is_nested: true, .. } => format::json_into(text()?, column),
            _ => column.push_text(text()?),
        })?)
    }
}

/// A column's values as [`TextColumn`] reads them.
pub fn texts(rows: &RecordBatch, column: usize) -> Result<Vec<Option<Vec<u8>>>, Failure> {
    let (schema, mut columns, len) = format::portable(&rows.project(&[column]).map_err(crashed)?)?.into_parts();
    let values = columns.remove(0);
    if values.data_type().is_nested() {
        let mut encoder = format::json_encoder(&schema.fields()[0], &values)?;
        let mut json = |row| {
            let mut text = Vec::new();
            encoder.encode(row, &mut text);
            text
        };
        return Ok((0..len).map(|row| values.is_valid(row).then(|| json(row))).collect());
    }
    let values =
        if values.data_type().is_binary() { values } else { cast(&values, &DataType::Utf8).map_err(crashed)? };
    let values = cast(&values, &DataType::Binary).map_err(crashed)?;
    Ok(values.as_binary::<i32>().iter().map(|value| value.map(Vec::from)).collect())
}
