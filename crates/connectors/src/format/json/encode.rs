//! Rows as JSON objects.

use std::sync::Arc;

use arrow::{
    array::{Array, AsArray, RecordBatch, StringArray},
    compute::cast,
    datatypes::{DataType, FieldRef, Float32Type, Float64Type},
    error::ArrowError,
    json::{
        Encoder, EncoderFactory, EncoderOptions, WriterBuilder,
        writer::{LineDelimited, NullableEncoder},
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::format::prepare::{convert, portable};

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
