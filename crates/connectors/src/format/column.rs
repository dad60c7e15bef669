//! One column of a batch that is being read.

use std::{mem::take, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, BinaryArray, BooleanArray, PrimitiveArray, StringArray},
    buffer::{NullBuffer, OffsetBuffer},
    compute::{cast, kernels::cast_utils::parse_decimal},
    datatypes::{
        DataType, Date32Type, Decimal128Type, Field, Float64Type, Int64Type, Schema, TimeUnit,
        TimestampMicrosecondType, UInt64Type,
    },
    error::ArrowError,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use streamjob_api::Invalid;
use streamjob_batch::quoted;

use super::{text, text::ParseError};

/// How text becomes a value, and with that, which of a column's vectors holds it.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer {
        least: i128,
        most: i128,
    },
    Boolean,
    Timestamp,
    Date,
    Float {
        largest: f64,
    },
    Decimal {
        precision: u8,
        scale: i8,
    },
    Text,
    /// Held as text, in base64.
    Bytes,
}

/// The kind of a type that sources can read, and its name in SQL.
fn describe(data_type: &DataType) -> Option<(Kind, String)> {
    let signed = |bits: u32| Kind::Integer { least: -(1 << (bits - 1)), most: (1 << (bits - 1)) - 1 };
    let unsigned = |bits: u32| Kind::Integer { least: 0, most: (1 << bits) - 1 };
    let (kind, name) = match *data_type {
        DataType::Int8 => (signed(8), "a TINYINT"),
        DataType::Int16 => (signed(16), "a SMALLINT"),
        DataType::Int32 => (signed(32), "an INT"),
        DataType::Int64 => (signed(64), "a BIGINT"),
        DataType::UInt8 => (unsigned(8), "a TINYINT UNSIGNED"),
        DataType::UInt16 => (unsigned(16), "a SMALLINT UNSIGNED"),
        DataType::UInt32 => (unsigned(32), "an INT UNSIGNED"),
        DataType::UInt64 => (unsigned(64), "a BIGINT UNSIGNED"),
        DataType::Float32 => (Kind::Float { largest: f32::MAX.into() }, "a REAL"),
        DataType::Float64 => (Kind::Float { largest: f64::MAX }, "a DOUBLE"),
        DataType::Boolean => (Kind::Boolean, "a BOOLEAN"),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (Kind::Timestamp, "a TIMESTAMP such as 2025-01-31T23:59:00Z"),
        DataType::Date32 => (Kind::Date, "a DATE such as 2025-01-31"),
        DataType::Utf8 | DataType::Utf8View | DataType::LargeUtf8 => (Kind::Text, "TEXT"),
        DataType::Binary => (Kind::Bytes, "BYTEA in base64"),
        DataType::Decimal128(precision, scale) => {
            return Some((Kind::Decimal { precision, scale }, format!("a DECIMAL({precision}, {scale})")));
        }
        _ => return None,
    };
    Some((kind, name.into()))
}

/// Refuses a schema with a type that no source reads.
pub fn check_readable(schema: &Schema, field: &str) -> Result<(), Invalid> {
    schema.fields().iter().try_for_each(|column| Column::new(column, field).map(drop))
}

pub struct Column {
    kind: Kind,
    type_name: String,
    data_type: DataType,
    len: usize,
    /// The rows that are null, so that a column without nulls pays nothing for them.
    nulls: Vec<usize>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    decimals: Vec<i128>,
    text: String,
    text_ends: Vec<i32>,
}

impl Column {
    pub fn new(column: &Field, field: &str) -> Result<Self, Invalid> {
        let data_type = column.data_type().clone();
        let (kind, type_name) = describe(&data_type).ok_or_else(|| {
            let name = column.name();
            Invalid::new(field, format!("column `{name}`: {data_type} cannot be read; declare it TEXT and cast it"))
        })?;
        let (nulls, integers, floats, decimals, text) = Default::default();
        Ok(Self { kind, type_name, data_type, len: 0, nulls, integers, floats, decimals, text, text_ends: vec![0] })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Bytes)
    }

    /// Parses `text` and adds its value, or says why it is not valid.
    #[inline]
    pub fn push(&mut self, text: &str) -> Result<(), String> {
        self.parse(text).map_err(|error| self.explain(text, error))?;
        self.len += 1;
        Ok(())
    }

    #[inline]
    fn parse(&mut self, text: &str) -> Result<(), ParseError> {
        match self.kind {
            Kind::Bytes if BASE64_STANDARD.decode(text).is_err() => return Err(ParseError::Syntax),
            Kind::Text | Kind::Bytes => {
                self.text.push_str(text);
                self.text_ends.push(self.text.len() as i32);
            }
            Kind::Integer { least, most } => match text::integer(text)? {
                value if (least..=most).contains(&value) => self.integers.push(value as i64),
                _ => return Err(ParseError::Range),
            },
            Kind::Boolean => self.integers.push(text::boolean(text)?.into()),
            Kind::Timestamp => self.integers.push(text::timestamp(text)?),
            Kind::Date => self.integers.push(text::date(text)?),
            Kind::Float { largest } => self.floats.push(text::float(text, largest)?),
            Kind::Decimal { precision, scale } => match parse_decimal::<Decimal128Type>(text, precision, scale) {
                Ok(value) => self.decimals.push(value),
                Err(_) => return Err(text::float(text, 0.0).err().unwrap_or(ParseError::Syntax)),
            },
        }
        Ok(())
    }

    #[cold]
    fn explain(&self, text: &str, error: ParseError) -> String {
        let missing =
            ["NA", "N/A", "null", "none", "nan", "\\N", "-"].iter().any(|word| word.eq_ignore_ascii_case(text));
        let hint = match self.kind {
            _ if missing => " (if it stands for null in a file, set nullValue)",
            Kind::Timestamp if text.parse::<f64>().is_ok() => {
                " (for a count since 1970, declare BIGINT and use to_timestamp_seconds or to_timestamp_millis)"
            }
            Kind::Timestamp | Kind::Date => " (for another spelling, declare TEXT and use to_timestamp with a format)",
            _ => "",
        };
        match error {
            ParseError::Syntax => format!("{} is not {}{hint}", quoted(text), self.type_name),
            ParseError::Range => format!("{} is out of range for {}", quoted(text), self.type_name),
        }
    }

    /// Adds a number to an integer column that it fits, or microseconds to a TIMESTAMP column.
    pub fn push_integer(&mut self, value: i64) {
        self.integers.push(value);
        self.len += 1;
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.len);
        self.len += 1;
        match self.kind {
            Kind::Text | Kind::Bytes => self.text_ends.push(self.text.len() as i32),
            Kind::Float { .. } => self.floats.push(0.0),
            Kind::Decimal { .. } => self.decimals.push(0),
            _ => self.integers.push(0),
        }
    }

    /// Removes all values after the first `len`.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.nulls.truncate(self.nulls.partition_point(|row| *row < len));
        self.integers.truncate(len);
        self.floats.truncate(len);
        self.decimals.truncate(len);
        self.text_ends.truncate(len + 1);
        self.text.truncate(self.text_ends.last().map_or(0, |end| *end as usize));
    }

    /// Returns the values as an array, and reserves room for as many again.
    pub fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        fn renew<T>(values: &mut Vec<T>) -> Vec<T> {
            std::mem::replace(values, Vec::with_capacity(values.len()))
        }
        let len = take(&mut self.len);
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut valid = vec![true; len];
            self.nulls.drain(..).for_each(|row| valid[row] = false);
            NullBuffer::from(valid)
        });
        let integers = renew(&mut self.integers);
        let array: ArrayRef = match self.kind {
            Kind::Integer { least: 0, .. } => {
                Arc::new(PrimitiveArray::<UInt64Type>::new(integers.iter().map(|value| *value as u64).collect(), nulls))
            }
            Kind::Integer { .. } => Arc::new(PrimitiveArray::<Int64Type>::new(integers.into(), nulls)),
            Kind::Boolean => Arc::new(BooleanArray::new(integers.iter().map(|value| *value != 0).collect(), nulls)),
            Kind::Date => {
                Arc::new(PrimitiveArray::<Date32Type>::new(integers.iter().map(|days| *days as i32).collect(), nulls))
            }
            Kind::Timestamp => Arc::new(
                PrimitiveArray::<TimestampMicrosecondType>::new(integers.into(), nulls)
                    .with_data_type(self.data_type.clone()),
            ),
            Kind::Float { .. } => Arc::new(PrimitiveArray::<Float64Type>::new(renew(&mut self.floats).into(), nulls)),
            Kind::Decimal { .. } => Arc::new(
                PrimitiveArray::<Decimal128Type>::new(renew(&mut self.decimals).into(), nulls)
                    .with_data_type(self.data_type.clone()),
            ),
            Kind::Text | Kind::Bytes => {
                let ends = OffsetBuffer::new(renew(&mut self.text_ends).into());
                self.text_ends.push(0);
                let room = String::with_capacity(self.text.len());
                Arc::new(StringArray::try_new(
                    ends,
                    std::mem::replace(&mut self.text, room).into_bytes().into(),
                    nulls,
                )?)
            }
        };
        if self.kind == Kind::Bytes {
            let bytes = array.as_string::<i32>().iter().map(|text| BASE64_STANDARD.decode(text?).ok());
            return Ok(Arc::new(bytes.collect::<BinaryArray>()));
        }
        cast(&array, &self.data_type)
    }
}
