//! Single values in Iceberg's binary form, which partitions and column bounds are kept in.

use std::cmp::Ordering;

use arrow::{
    array::{Array, AsArray},
    datatypes::{
        Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
        TimestampMicrosecondType,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use super::schema::Primitive;
use crate::format::shortest;

/// In JSON it is base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Value(pub Vec<u8>);

impl From<Value> for String {
    fn from(value: Value) -> Self {
        BASE64_STANDARD.encode(value.0)
    }
}

impl TryFrom<String> for Value {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

/// `column` has the Arrow type of `kind`, and a value at `row`.
pub fn write(column: &dyn Array, kind: Primitive, row: usize, out: &mut Vec<u8>) {
    use Primitive::*;
    match kind {
        Boolean => out.push(column.as_boolean().value(row).into()),
        Int => out.extend(column.as_primitive::<Int32Type>().value(row).to_le_bytes()),
        Long => out.extend(column.as_primitive::<Int64Type>().value(row).to_le_bytes()),
        Float => out.extend(column.as_primitive::<Float32Type>().value(row).to_le_bytes()),
        Double => out.extend(column.as_primitive::<Float64Type>().value(row).to_le_bytes()),
        Decimal(..) => write_integer(column.as_primitive::<Decimal128Type>().value(row), kind, out),
        Date => out.extend(column.as_primitive::<Date32Type>().value(row).to_le_bytes()),
        Time => out.extend(column.as_primitive::<Time64MicrosecondType>().value(row).to_le_bytes()),
        Timestamp | Timestamptz => {
            out.extend(column.as_primitive::<TimestampMicrosecondType>().value(row).to_le_bytes())
        }
        String => out.extend(column.as_string::<i32>().value(row).as_bytes()),
        Uuid | Fixed(_) => out.extend(column.as_fixed_size_binary().value(row)),
        Binary => out.extend(column.as_binary::<i32>().value(row)),
    }
}

/// Whether a value of `kind` is a count: of ones, of a decimal's last digit, of days or of microseconds.
pub fn is_integer(kind: Primitive) -> bool {
    use Primitive::*;
    matches!(kind, Int | Long | Decimal(..) | Date | Time | Timestamp | Timestamptz)
}

pub fn integer(value: &[u8], kind: Primitive) -> i128 {
    let mut bytes = [0; 16];
    bytes.iter_mut().zip(value).for_each(|(to, from)| *to = *from);
    let len = value.len().clamp(1, 16);
    if !matches!(kind, Primitive::Decimal(..)) {
        bytes[..len].reverse();
    }
    i128::from_be_bytes(bytes) >> (8 * (16 - len))
}

/// A number that is too large wraps around, as in Java.
pub fn write_integer(number: i128, kind: Primitive, out: &mut Vec<u8>) {
    match kind {
        Primitive::Decimal(..) => out.extend(shortest(&number.to_be_bytes())),
        Primitive::Int | Primitive::Date => out.extend((number as i32).to_le_bytes()),
        _ => out.extend((number as i64).to_le_bytes()),
    }
}

fn float(value: &[u8]) -> f64 {
    let single = || value.try_into().map_or(f64::NAN, |bytes| f32::from_le_bytes(bytes).into());
    value.try_into().map_or_else(|_| single(), f64::from_le_bytes)
}

/// The least and the greatest of `values`. `None` without values, or if readers would not agree on their order: for
/// NaN, and for uuids, which Java compares as signed numbers.
pub fn bounds<'a>(values: impl Iterator<Item = &'a Value> + Clone, kind: Primitive) -> Option<(Value, Value)> {
    let is_float = matches!(kind, Primitive::Float | Primitive::Double);
    if kind == Primitive::Uuid || is_float && values.clone().any(|value| float(&value.0).is_nan()) {
        return None;
    }
    let order = |Value(one): &&Value, Value(other): &&Value| -> Ordering {
        match kind {
            _ if is_float => float(one).total_cmp(&float(other)),
            _ if is_integer(kind) => integer(one, kind).cmp(&integer(other, kind)),
            _ => one.cmp(other),
        }
    };
    values.clone().min_by(order).cloned().zip(values.max_by(order).cloned())
}
