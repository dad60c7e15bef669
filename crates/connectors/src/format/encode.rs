//! Rows as sinks write them.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, StringArray},
    compute::cast,
    datatypes::{DataType, Field, FieldRef, Float32Type, Float64Type, Int64Type, Schema, TimeUnit},
    error::ArrowError,
    json::{
        Encoder, EncoderFactory, EncoderOptions, WriterBuilder,
        writer::{LineDelimited, NullableEncoder},
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use streamjob_api::Failure;
use streamjob_batch::{NUMBER, PLACE};

use crate::{BadRecord, crashed};

/// `rows` without the two position columns.
pub fn columns_only(rows: &RecordBatch) -> Result<RecordBatch, Failure> {
    rows.project(&(0..rows.num_columns().saturating_sub(2)).collect::<Vec<_>>()).map_err(crashed)
}

/// `rows` with every timestamp marked as UTC, without which it would be written as a local time.
pub fn portable(rows: &RecordBatch) -> Result<RecordBatch, Failure> {
    convert(rows, |column| match column.data_type() {
        // Parquet has no timestamps in seconds.
        DataType::Timestamp(TimeUnit::Second, _) => {
            cast(column, &DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())))
        }
        DataType::Timestamp(unit, _) => cast(column, &DataType::Timestamp(*unit, Some("+00:00".into()))),
        DataType::Dictionary(_, values) => cast(column, values),
        _ => Ok(column.clone()),
    })
}

/// Appends one JSON object a line, nulls included. Bytes are written in base64.
pub fn json_lines(rows: &RecordBatch, out: &mut Vec<u8>) -> Result<(), Failure> {
    let rows = convert(&portable(rows)?, |column| match column.data_type() {
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            let bytes = cast(column, &DataType::Binary)?;
            let text = bytes.as_binary::<i32>().iter().map(|bytes| bytes.map(|bytes| BASE64_STANDARD.encode(bytes)));
            Ok(Arc::new(text.collect::<StringArray>()))
        }
        _ => Ok(column.clone()),
    })?;
    let writer = WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(NonFinite));
    let mut writer = writer.build::<_, LineDelimited>(out);
    writer.write(&rows).and_then(|()| writer.finish()).map_err(crashed)
}

/// JSON has no number for NaN and the infinities, and Arrow would write them as null. They are
/// written as the strings that PostgreSQL uses, which our sources read back.
#[derive(Debug)]
struct NonFinite;

impl EncoderFactory for NonFinite {
    fn make_default_encoder<'a>(
        &self,
        _field: &'a FieldRef,
        array: &'a dyn Array,
        _options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> =
            match (array.as_primitive_opt::<Float64Type>(), array.as_primitive_opt::<Float32Type>()) {
                (Some(doubles), _) => Box::new(Floats(doubles.values())),
                (_, Some(reals)) => Box::new(Floats(reals.values())),
                _ => return Ok(None),
            };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

struct Floats<'a, T>(&'a [T]);

impl<T: Copy + Into<f64> + Serialize> Encoder for Floats<'_, T> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.0[row].into() {
            f64::INFINITY => out.extend(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend(b"\"-Infinity\""),
            value if value.is_nan() => out.extend(b"\"NaN\""),
            // Writing to a vector cannot fail.
            _ => serde_json::to_writer(out, &self.0[row]).unwrap_or_default(),
        }
    }
}

fn convert(
    rows: &RecordBatch,
    column: impl Fn(&ArrayRef) -> Result<ArrayRef, ArrowError>,
) -> Result<RecordBatch, Failure> {
    let columns = rows.columns().iter().map(column).collect::<Result<Vec<_>, _>>().map_err(crashed)?;
    let fields = rows.schema_ref().fields().iter().zip(&columns);
    let fields = fields.map(|(field, column)| Field::new(field.name(), column.data_type().clone(), true));
    RecordBatch::try_new(Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns).map_err(crashed)
}

/// The account of a row that `sink` refused. `rows` have their position columns.
pub fn bad_row(rows: &RecordBatch, row: usize, sink: &str, error: String) -> Result<BadRecord, Failure> {
    let mut raw = Vec::new();
    json_lines(&columns_only(&rows.slice(row, 1))?, &mut raw)?;
    raw.pop();
    let place = rows.column_by_name(PLACE).and_then(|place| place.as_string_view_opt());
    let number = rows.column_by_name(NUMBER).and_then(|number| number.as_primitive_opt::<Int64Type>());
    let position = match place.zip(number).filter(|(place, _)| place.is_valid(row)) {
        Some((place, number)) => format!("{} {}", place.value(row), number.value(row)),
        None => format!("a row of sink {sink}"),
    };
    Ok(BadRecord { position, raw, error })
}
