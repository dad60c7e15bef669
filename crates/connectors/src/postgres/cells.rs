//! A column's values as text that the server reads as the type of the table's column, whatever that is.

use std::io::Write;

use arrow::{
    array::{Array, ArrayRef, AsArray, ListArray, StringArray},
    datatypes::{DataType, FieldRef, Float32Type, Float64Type},
    json::writer::NullableEncoder,
    util::display::{ArrayFormatter, FormatOptions},
};
use serde_json::value::RawValue;
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::format::json_encoder;

/// How a value is written, where its column's type would not read the usual text.
#[derive(Clone, Copy, PartialEq)]
pub struct TextFormat {
    /// Of the column or, in an array, of its elements.
    scalar: Scalar,
    is_array: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    Default,
    /// A whole number loses its `.0` or exponent. Any other keeps its fraction, and is refused.
    Integer,
    /// A timestamp has a space in place of its `T`.
    TimeOfDay,
    /// An array within an array is one JSON element, and not a second dimension.
    Json,
}

impl TextFormat {
    pub fn for_type(sql_type: &str) -> Self {
        let scalar = match sql_type.trim_end_matches("[]") {
            "smallint" | "integer" | "bigint" | "oid" | "money" => Scalar::Integer,
            "time without time zone" | "time with time zone" => Scalar::TimeOfDay,
            "json" | "jsonb" => Scalar::Json,
            _ => Scalar::Default,
        };
        Self { scalar, is_array: sql_type.ends_with("[]") }
    }
}

pub struct Cells<'a> {
    column: &'a ArrayRef,
    format: TextFormat,
    values: Values<'a>,
}

enum Values<'a> {
    Text(&'a StringArray),
    Array(&'a ListArray, Box<Cells<'a>>),
    Json(NullableEncoder<'a>),
    Other(ArrayFormatter<'a>, String),
}

impl<'a> Cells<'a> {
    pub fn new(field: &'a FieldRef, column: &'a ArrayRef, format: TextFormat) -> Result<Self, Failure> {
        const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);
        let values = match column.data_type() {
            DataType::Utf8 => Values::Text(column.as_string()),
            DataType::List(element) if format.is_array => {
                let is_array = matches!(element.data_type(), DataType::List(_)) && format.scalar != Scalar::Json;
                let list = column.as_list::<i32>();
                Values::Array(list, Box::new(Self::new(element, list.values(), TextFormat { is_array, ..format })?))
            }
            nested if nested.is_nested() => Values::Json(json_encoder(field, column.as_ref())?),
            _ => Values::Other(ArrayFormatter::try_new(column, &OPTIONS).map_err(crashed)?, String::new()),
        };
        Ok(Self { column, format, values })
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.column.is_null(row) || self.column.data_type().is_null()
    }

    /// The text of a value that is not null, which is built in `scratch` if it must be.
    pub fn text<'s>(&'s mut self, row: usize, scratch: &'s mut Vec<u8>) -> Result<&'s [u8], Failure> {
        if let (Values::Text(text), false) = (&self.values, self.format.is_array) {
            return Ok(text.value(row).as_bytes());
        }
        scratch.clear();
        self.write(row, scratch)?;
        Ok(scratch)
    }

    fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
        if let Some(whole) = self.whole_float(row) {
            return write!(out, "{whole:.0}").map_err(crashed);
        }
        match &mut self.values {
            // A source reads a JSON array that is declared TEXT as its JSON.
            Values::Text(text) => match serde_json::from_str::<Vec<&RawValue>>(text.value(row)) {
                Ok(elements) => write_json_array(&elements, self.format.scalar, 1, out),
                _ => out.extend(text.value(row).as_bytes()),
            },
            Values::Array(list, elements) => {
                let (start, end) = (list.value_offsets()[row] as usize, list.value_offsets()[row + 1] as usize);
                let mut scratch = Vec::new();
                out.push(b'{');
                for element in start..end {
                    out.extend((element > start).then_some(b','));
                    if elements.is_null(element) {
                        out.extend(b"NULL");
                    } else if elements.format.is_array {
                        elements.write(element, out)?;
                    } else {
                        write_element(elements.text(element, &mut scratch)?, out);
                    }
                }
                out.push(b'}');
            }
            Values::Json(encoder) => encoder.encode(row, out),
            Values::Other(formatter, text) => {
                text.clear();
                // A time may be out of the formatter's range. The server refuses the error's text, which makes the
                // row a bad record.
                if let Err(error) = formatter.value(row).write(text) {
                    *text = error.to_string();
                }
                write_scalar(text, self.column.data_type(), self.format.scalar, out);
            }
        }
        Ok(())
    }

    /// The value, if it is a float without a fraction that goes into an integer column.
    fn whole_float(&self, row: usize) -> Option<f64> {
        let value = match (self.format.scalar, self.column.data_type()) {
            (Scalar::Integer, DataType::Float64) => self.column.as_primitive::<Float64Type>().value(row),
            (Scalar::Integer, DataType::Float32) => self.column.as_primitive::<Float32Type>().value(row).into(),
            _ => return None,
        };
        (value.fract() == 0.0).then_some(value)
    }
}

fn write_scalar(text: &str, data_type: &DataType, scalar: Scalar, out: &mut Vec<u8>) {
    match (scalar, data_type) {
        (_, DataType::Binary | DataType::LargeBinary | DataType::BinaryView) => {
            out.extend(b"\\x".iter().chain(text.as_bytes()));
        }
        (Scalar::Integer, DataType::Decimal128(..)) => {
            let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
            out.extend(whole.map_or(text, |(whole, _)| whole).as_bytes());
        }
        (Scalar::TimeOfDay, DataType::Timestamp(..)) => out.extend(text.replace('T', " ").as_bytes()),
        _ => out.extend(text.as_bytes()),
    }
}

pub fn write_element(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        out.push(*byte);
    }
    out.push(b'"');
}

/// Each element keeps its own text, since parsing a number could round it.
fn write_json_array(elements: &[&RawValue], scalar: Scalar, depth: usize, out: &mut Vec<u8>) {
    const MAX_DIMENSIONS: usize = 6;
    out.push(b'{');
    for (index, json) in elements.iter().map(|element| element.get()).enumerate() {
        out.extend((index > 0).then_some(b','));
        match json {
            "null" => out.extend(b"NULL"),
            _ if scalar == Scalar::Json => write_element(json.as_bytes(), out),
            _ if let Ok(text) = serde_json::from_str::<String>(json) => write_element(text.as_bytes(), out),
            _ if depth <= MAX_DIMENSIONS
                && let Ok(inner) = serde_json::from_str::<Vec<&RawValue>>(json) =>
            {
                write_json_array(&inner, scalar, depth + 1, out)
            }
            _ => write_element(json.as_bytes(), out),
        }
    }
    out.push(b'}');
}
