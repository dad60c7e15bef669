//! Computes a column's value from its row's number.

use std::{collections::HashSet, ops::RangeInclusive};

use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::format::{Column, Record, Value, ValueError, text::MICROS_PER_DAY};

#[derive(Clone, Copy)]
pub struct RowNumber {
    /// Counted from 0.
    pub number: u64,
    /// When the row is generated, in microseconds.
    pub now: i64,
}

pub struct Generator {
    /// Each column has random numbers of its own, so that its values do not depend on which others are read.
    pub seed: u64,
    pub null_rate: f64,
    pub values: Values,
}

pub enum Values {
    Scalar(Scalar),
    Row(Vec<Generator>),
    Array(usize, Box<Generator>),
    /// Its size, its keys and its values.
    Map(usize, Scalar, Box<Generator>),
}

pub enum Scalar {
    /// Holds the first value.
    Sequence(i64),
    Boolean,
    /// The digits of an integer or a decimal, and how many of them follow the point.
    Exact(RangeInclusive<i128>, i8),
    Float(RangeInclusive<f64>),
    /// Holds the lengths. Text has hexadecimal digits.
    Text(RangeInclusive<usize>),
    Bytes(RangeInclusive<usize>),
    /// Holds how many milliseconds it may lie in the past.
    Timestamp(i64),
    Date,
    Time,
}

/// Sets each field of the current record. `draw` tells the record from all others of its column.
pub fn fill(fields: &[Generator], record: &mut Record, row: RowNumber, draw: u64) -> Result<(), ValueError> {
    fields.iter().enumerate().try_for_each(|(index, field)| record.set(index, |column| field.push(column, row, draw)))
}

impl Generator {
    fn push(&self, column: &mut Column, row: RowNumber, draw: u64) -> Result<(), ValueError> {
        let mut random = Rng::with_seed(xxh3_64_with_seed(&draw.to_le_bytes(), self.seed));
        if random.f64() < self.null_rate {
            return Ok(());
        }
        match &self.values {
            Values::Scalar(scalar) => column.push_value(scalar.value(row, &mut random, &mut Vec::new())),
            Values::Row(fields) => column.push_row(|record| fill(fields, record, row, draw)),
            Values::Array(size, element) => column.push_array(|elements| {
                (0..*size).try_for_each(|_| elements.push(|column| element.push(column, row, random.u64(..))))
            }),
            Values::Map(size, keys, value) => column.push_map(|entries| {
                let (mut seen, mut bytes) = (HashSet::new(), Vec::new());
                for _ in 0..*size {
                    let key = keys.value(row, &mut random, &mut bytes);
                    if seen.insert(format!("{key:?}")) {
                        entries.push(key, |column| value.push(column, row, random.u64(..)))?;
                    }
                }
                Ok(())
            }),
        }
    }
}

impl Scalar {
    /// Text and bytes are built in `bytes`.
    fn value<'a>(&self, row: RowNumber, random: &mut Rng, bytes: &'a mut Vec<u8>) -> Value<'a> {
        match self {
            Self::Sequence(start) => Value::Integer(start.wrapping_add_unsigned(row.number)),
            Self::Boolean => Value::Boolean(random.bool()),
            Self::Exact(digits, scale) => {
                let digits = random.i128(digits.clone());
                i64::try_from(digits)
                    .ok()
                    .filter(|_| *scale == 0)
                    .map_or(Value::Decimal(digits, *scale), Value::Integer)
            }
            Self::Float(range) => {
                // The width of the range may be too large for a double.
                let (share, least, most) = (random.f64(), *range.start(), *range.end());
                Value::Double((least * (1.0 - share) + most * share).clamp(least, most))
            }
            Self::Text(lengths) | Self::Bytes(lengths) => {
                bytes.resize(random.u32(*lengths.start() as u32..=*lengths.end() as u32) as usize, 0);
                random.fill(bytes);
                if matches!(self, Self::Bytes(_)) {
                    return Value::Bytes(bytes);
                }
                bytes.iter_mut().for_each(|byte| *byte = b"0123456789abcdef"[usize::from(*byte % 16)]);
                Value::Text(str::from_utf8(bytes).unwrap_or_default())
            }
            Self::Timestamp(past) => Value::Timestamp(row.now - random.i64(0..=*past) * 1000),
            Self::Date => Value::Date(row.now.div_euclid(MICROS_PER_DAY)),
            Self::Time => Value::Time(row.now.rem_euclid(MICROS_PER_DAY)),
        }
    }
}
