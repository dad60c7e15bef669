//! A state's entries as JSON. Its fingerprint gives the names and the types.

use std::sync::Arc;

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema, SchemaRef},
};
use serde_json::value::RawValue;
use streamjob_api::{Failure, Reason};
use streamjob_connectors::format::{JsonDecoder, Rows, json_lines};
use streamjob_sql::{AggregateFunction, Fingerprint, RowsFingerprint, SavedAggregate, types};
use streamjob_state::{
    Record,
    codec::Cursor,
    value::{self, KeyColumns, Value},
};
use streamjob_worker::crashed;

use crate::operator::{accumulator::OVERFLOWED, read_list};

pub struct EntryFormat {
    has_window: bool,
    key: SchemaRef,
    value: ValueFormat,
}

enum ValueFormat {
    /// A function's.
    Json,
    Row(SchemaRef),
    Rows(SchemaRef),
}

fn schema(fields: impl IntoIterator<Item = (String, DataType)>) -> SchemaRef {
    Arc::new(Schema::new(
        fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect::<Vec<_>>(),
    ))
}

/// The columns of an aggregate's accumulator.
fn columns(SavedAggregate { name, function, input_type }: SavedAggregate) -> Vec<(String, DataType)> {
    let sum = match &input_type {
        DataType::Decimal128(_, scale) => DataType::Decimal128(38, *scale),
        float if float.is_floating() => DataType::Float64,
        _ => DataType::Decimal128(38, 0),
    };
    match function {
        AggregateFunction::Sum => vec![(name, sum)],
        AggregateFunction::Avg => vec![(format!("{name} sum"), sum), (format!("{name} count"), DataType::Int64)],
        AggregateFunction::Count | AggregateFunction::Min | AggregateFunction::Max => vec![(name, input_type)],
    }
}

impl EntryFormat {
    pub fn new(fingerprint: &str) -> Result<Self, Failure> {
        if let Some(RowsFingerprint { is_list, keys, columns }) = RowsFingerprint::parse(fingerprint) {
            let value = if is_list { ValueFormat::Rows } else { ValueFormat::Row }(schema(columns));
            return Ok(Self { has_window: false, key: schema(keys), value });
        }
        let Fingerprint { is_function, has_window, keys, aggregates } =
            Fingerprint::parse(fingerprint).ok_or_else(|| {
                let problem = format!(
                    "the entries of `{fingerprint}` cannot be listed: they are not one row for each key, or its columns \
                     cannot be told apart by their names. Leave out --step to see its size"
                );
                Failure::new(Reason::InvalidSpec, problem)
            })?;
        let value = if is_function {
            ValueFormat::Json
        } else {
            ValueFormat::Row(schema(aggregates.into_iter().flat_map(columns)))
        };
        Ok(Self { has_window, key: schema(keys), value })
    }

    pub fn has_window(&self) -> bool {
        self.has_window
    }

    /// The bytes of the key that `text` names: a JSON object, or the value of the only column.
    pub fn key(&self, text: &str) -> Result<Vec<u8>, Failure> {
        let names: Vec<_> = self.key.fields().iter().map(|field| field.name().as_str()).collect();
        if names.is_empty() {
            return Err(Failure::new(Reason::InvalidSpec, "--key: this step has no key columns; leave it out"));
        }
        let invalid = |problem: &dyn std::fmt::Display| {
            let example: Vec<_> = names.iter().map(|name| format!("{}: …", serde_json::json!(name))).collect();
            Failure::new(Reason::InvalidSpec, format!("--key: {problem}; write it as {{{}}}", example.join(", ")))
        };
        let object =
            match (serde_json::from_str::<std::collections::BTreeMap<String, &RawValue>>(text), names.as_slice()) {
                (Ok(object), _)
                    if object.len() == names.len() && names.iter().all(|name| object.contains_key(*name)) =>
                {
                    text.to_owned()
                }
                (Err(error), _) if text.starts_with('{') => return Err(invalid(&error)),
                (Err(_), [only]) => serde_json::json!({*only: text}).to_string(),
                _ => return Err(invalid(&"it must have a value for each of the key's columns, and no other")),
            };
        let mut rows = Rows::new(&self.key, &vec![true; names.len()], None)?;
        let decoded = JsonDecoder::new(&rows, &[]).decode(object.as_bytes(), &mut rows).and_then(|()| rows.accept(0));
        // The decoder's own words would give advice on a source's settings.
        let types: Vec<_> = self.key.fields().iter().map(|field| types::name(field.data_type())).collect();
        decoded.map_err(|_| invalid(&format_args!("it does not fit ({})", types.join(", "))))?;
        let (row, mut key) = (rows.chunk("", "", serde_json::Value::Null)?.rows, Vec::new());
        KeyColumns::new(&row, &(0..names.len()).collect::<Vec<_>>()).map_err(crashed)?.write(0, &mut key);
        Ok(key)
    }

    pub fn lines(&self, records: &[Record]) -> Result<Vec<u8>, Failure> {
        let keys = objects(&self.key, records.iter().map(|record| record.key.bytes))?;
        let values = match &self.value {
            ValueFormat::Row(schema) => objects(schema, records.iter().map(|record| record.value))?,
            ValueFormat::Rows(schema) => {
                let lists = records.iter().map(|record| {
                    let rows = objects(schema, read_list(record.value).map_err(crashed)?.into_iter())?;
                    Ok([&b"["[..], &rows.join(&b','), b"]"].concat())
                });
                lists.collect::<Result<_, Failure>>()?
            }
            // A line break in JSON is never inside a string.
            ValueFormat::Json => records
                .iter()
                .map(|record| record.value.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect())
                .collect(),
        };
        let starts: Vec<_> =
            records.iter().filter(|_| self.has_window).map(|record| Value::Int(record.key.time)).collect();
        let windows =
            rows(&schema([("window".into(), types::timestamp())]), std::slice::from_ref(&starts), starts.len())?;
        let mut lines = Vec::new();
        for (number, (key, value)) in keys.iter().zip(values).enumerate() {
            let opening =
                windows.get(number).map_or(b"{".to_vec(), |object| [&object[..object.len() - 1], b","].concat());
            lines.extend([&opening[..], br#""key":"#, key, br#","value":"#, &value, b"}\n"].concat());
        }
        Ok(lines)
    }
}

/// Each of `encoded`, which is a row of `schema`, as a JSON object.
fn objects<'a>(schema: &SchemaRef, encoded: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<Vec<Vec<u8>>, Failure> {
    let (count, mut columns) = (encoded.len(), vec![Vec::new(); schema.fields().len()]);
    for mut row in encoded.map(Cursor) {
        for column in &mut columns {
            let value = Value::read(&mut row).map_err(crashed)?;
            column.push(if value == Value::Wide(OVERFLOWED) { Value::Null } else { value });
        }
    }
    rows(schema, &columns, count)
}

fn rows(schema: &SchemaRef, columns: &[Vec<Value>], count: usize) -> Result<Vec<Vec<u8>>, Failure> {
    if columns.is_empty() {
        return Ok(vec![b"{}".to_vec(); count]);
    }
    let arrays = schema.fields().iter().zip(columns).map(|(field, values)| value::array(values, field.data_type()));
    let batch = arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(schema.clone(), arrays));
    let mut lines = Vec::new();
    json_lines(&batch.map_err(crashed)?, &mut lines)?;
    Ok(lines.split(|byte| *byte == b'\n').take(count).map(<[u8]>::to_vec).collect())
}
