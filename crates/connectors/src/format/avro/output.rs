//! Avro's encodings of single values.

use streamjob_batch::quoted;

use super::types::{Leaf, Meaning, Physical};
use crate::format::{
    Value, ValueError,
    binary::{
        cell::{as_decimal, as_double, as_real},
        decimal::shortest,
        varint,
    },
    logical::{Logical, Unit},
    scalar::to_text,
    text::uuid,
};

pub fn long(number: i64, out: &mut Vec<u8>) {
    varint::write(varint::zigzag(number), out);
}

pub fn bytes(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// A union of null and one other type, in that order.
pub fn optional<T>(value: Option<T>, out: &mut Vec<u8>, write: impl FnOnce(T, &mut Vec<u8>)) {
    long(value.is_some().into(), out);
    if let Some(value) = value {
        write(value, out);
    }
}

pub fn array<T>(items: &[T], out: &mut Vec<u8>, mut write: impl FnMut(&T, &mut Vec<u8>)) {
    if !items.is_empty() {
        long(items.len() as i64, out);
        items.iter().for_each(|item| write(item, out));
    }
    long(0, out);
}

#[inline]
pub fn leaf(leaf: &Leaf, value: Value, out: &mut Vec<u8>) -> Result<(), ValueError> {
    write(leaf, value, out).ok_or_else(|| format!("{} is not a value of its field", quoted(&to_text(value))).into())
}

#[inline]
fn write(leaf: &Leaf, value: Value, out: &mut Vec<u8>) -> Option<()> {
    match (&leaf.physical, value) {
        (Physical::Boolean, Value::Boolean(value)) => out.push(value.into()),
        (Physical::Int, _) => long(i32::try_from(count(leaf.meaning, value)?).ok()?.into(), out),
        (Physical::Long, _) => long(count(leaf.meaning, value)?, out),
        (Physical::Double, _) => out.extend(as_double(value)?.to_le_bytes()),
        (Physical::Float, _) => out.extend(as_real(value)?.to_le_bytes()),
        (Physical::String, Value::Text(text)) => bytes(text.as_bytes(), out),
        (Physical::String, _) => bytes(to_text(value).as_bytes(), out),
        (Physical::Enum(symbols), Value::Text(text)) => long(symbols.iter().position(|it| it == text)? as i64, out),
        (Physical::Bytes, Value::Bytes(value)) => bytes(value, out),
        (Physical::Bytes, Value::Text(text)) => bytes(text.as_bytes(), out),
        (Physical::Bytes, _) => bytes(shortest(&digits(leaf.meaning, value)?.to_be_bytes()), out),
        (Physical::Fixed(size), Value::Bytes(value)) if value.len() == *size => out.extend_from_slice(value),
        (Physical::Fixed(_), Value::Text(text)) => out.extend(uuid(text)?),
        (Physical::Fixed(size), _) => {
            let digits = digits(leaf.meaning, value)?.to_be_bytes();
            let digits = shortest(&digits);
            out.resize(out.len() + size.checked_sub(digits.len())?, if digits[0] < 0x80 { 0 } else { 0xff });
            out.extend_from_slice(digits);
        }
        (Physical::VariableDecimal, _) => {
            let (digits, scale) = as_decimal(value)?;
            long(scale.into(), out);
            bytes(shortest(&digits.to_be_bytes()), out);
        }
        _ => return None,
    }
    Some(())
}

#[inline]
fn count(meaning: Meaning, value: Value) -> Option<i64> {
    match (value, meaning) {
        (Value::Integer(number) | Value::Date(number), _) => Some(number),
        (Value::Unsigned(number), _) => number.try_into().ok(),
        (
            Value::Time(micros) | Value::Timestamp(micros),
            Meaning::Time(Logical::Time(unit) | Logical::Timestamp(unit)),
        ) => match unit {
            Unit::Millis => Some(micros.div_euclid(1000)),
            Unit::Micros => Some(micros),
            Unit::Nanos => micros.checked_mul(1000),
        },
        _ => None,
    }
}

/// The digits of `value` at the field's scale, if none of them is lost.
fn digits(meaning: Meaning, value: Value) -> Option<i128> {
    let Meaning::Decimal { precision, scale } = meaning else { return None };
    let (digits, given) = as_decimal(value)?;
    let factor = 10_i128.checked_pow(scale.abs_diff(given.into()).try_into().ok()?)?;
    let digits = match scale >= given.into() {
        true => digits.checked_mul(factor)?,
        false => (digits % factor == 0).then_some(digits / factor)?,
    };
    let len = digits.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1);
    (precision == 0 || i64::from(len) <= precision).then_some(digits)
}
