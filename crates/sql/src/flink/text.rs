//! Values to and from text, as Flink's CAST writes and reads them.

use chrono::{Datelike, NaiveDate, Timelike};
use datafusion::common::{Result, exec_err};

use super::{
    java::{date_parser::Reading, decimal::Decimal, float},
    types::Type,
    value::Value,
    zone::{Zone, clock},
};
use crate::types::MICROS_PER_DAY;

pub fn write(value: &Value, kind: &Type, zone: &Zone) -> Result<String> {
    let join = |texts: Result<Vec<String>>| texts.map(|texts| texts.join(", "));
    let values = value.list().iter();
    Ok(match kind {
        _ if value.is_null() => "NULL".into(),
        Type::Boolean => if value.is_true() { "TRUE" } else { "FALSE" }.into(),
        Type::Integer(_) => value.int().to_string(),
        Type::Float | Type::Double => float::to_text(value.double(), *kind == Type::Float),
        Type::Decimal(..) => Decimal::new(value.exact(), kind.scale()).plain(),
        Type::Date => timestamp(value.int().saturating_mul(MICROS_PER_DAY), 0)?[..10].into(),
        Type::Time(digits) => {
            let (seconds, millis) = (value.int() / 1_000_000, format!("{:03}", value.int() / 1000 % 1000));
            let time = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            let fraction = millis[..usize::from(*digits).min(3)].trim_end_matches('0');
            if *digits == 0 { time } else { format!("{time}.{fraction:0<1}") }
        }
        Type::Timestamp(digits) => timestamp(value.int(), *digits)?,
        Type::Instant(digits) => timestamp(zone.local(value.int())?, *digits)?,
        Type::Array(element) => format!("[{}]", join(values.map(|it| write(it, element, zone)).collect())?),
        Type::Row(fields) => {
            format!("({})", join(values.zip(fields).map(|(it, (_, field))| write(it, field, zone)).collect())?)
        }
        Type::Map(key, other) => {
            let entry = |it: &[Value]| Ok(format!("{}={}", write(&it[0], key, zone)?, write(&it[1], other, zone)?));
            format!("{{{}}}", join(values.map(Value::list).map(entry).collect())?)
        }
        Type::Interval => return exec_err!("an INTERVAL cannot be written as text"),
        _ => String::from_utf8_lossy(value.bytes()).into(),
    })
}

pub fn timestamp(micros: i64, digits: u8) -> Result<String> {
    let time = clock(micros)?;
    let date = format!("{:04}-{:02}-{:02}", time.year().rem_euclid(10_000), time.month(), time.day());
    let mut text =
        format!("{date} {:02}:{:02}:{:02}.{:09}", time.hour(), time.minute(), time.second(), time.nanosecond());
    text.truncate(if digits == 0 { 19 } else { 20 + usize::from(digits) });
    Ok(text)
}

/// A timestamp is read as what a clock shows.
pub fn read(text: &str, kind: &Type) -> Option<Value<'static>> {
    Some(match *kind {
        Type::Boolean => match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => true.into(),
            "false" | "f" | "no" | "n" | "0" => false.into(),
            _ => return None,
        },
        Type::Integer(bits) => integer(text).filter(|number| matches!(number >> (bits - 1), 0 | -1))?.into(),
        Type::Float => Value::Double(float::parse::<f32>(text)?.into()),
        Type::Double => float::parse::<f64>(text)?.into(),
        Type::Decimal(precision, scale) => decimal(text, precision)?.fitted(precision, scale)?.into(),
        Type::Date => date(text)?.into(),
        Type::Time(_) => time(text)?.into(),
        _ => read_timestamp(text)?.into(),
    })
}

pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Drops a fraction.
fn integer(text: &str) -> Option<i64> {
    let text = text.trim_matches(' ');
    match text.split_once('.') {
        Some((_, fraction)) if !is_digits(fraction) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
        None => text.parse().ok(),
    }
}

/// Flink has its own parser for short decimals. It takes white space around them, and any one letter after them.
fn decimal(text: &str, precision: u8) -> Option<Decimal> {
    if precision > 18 || text.len() > 18 {
        return Decimal::parse(text);
    }
    let text = text.trim_matches([' ', '\n', '\t']);
    let unsigned = Some(text.strip_prefix(['+', '-']).unwrap_or(text)).filter(|unsigned| !unsigned.is_empty())?;
    let digits = unsigned.strip_suffix(|last: char| last.is_ascii() && !last.is_ascii_digit() && last != '.');
    Decimal::parse(&format!("{}0{}", &text[..text.len() - unsigned.len()], digits.unwrap_or(unsigned)))
}

/// The numbers between the separators. Each has at most the digits that `widths` gives for it.
pub fn numbers(text: &str, separator: char, widths: [usize; 3]) -> Option<Vec<i64>> {
    let number = |(at, digits): (usize, &str)| {
        digits.parse().ok().filter(|_| is_digits(digits) && widths.get(at).is_some_and(|most| digits.len() <= *most))
    };
    text.split(separator).enumerate().map(number).collect()
}

/// The microseconds of the digits after a point.
pub fn fraction(digits: &str) -> Option<i64> {
    (is_digits(digits) && digits.len() <= 9).then(|| format!("{digits:0<6}")[..6].parse().ok())?
}

/// In days. The month and the day may be left out, and anything may follow a space.
pub fn date(text: &str) -> Option<i64> {
    let text = text.split_once(' ').map_or(text, |(date, _)| date);
    let parts = numbers(text, '-', [4, 9, 9])?;
    let part = |at: usize| parts.get(at).map_or(1, |number| *number as u32);
    NaiveDate::from_ymd_opt(parts[0] as i32, part(1), part(2)).map(|date| date.to_epoch_days().into())
}

fn time(text: &str) -> Option<i64> {
    let (clock, digits) = text.split_once('.').unwrap_or((text, ""));
    let parts = numbers(clock, ':', [2; 3])?;
    let [hour, minute, second] = [0, 1, 2].map(|at| parts.get(at).copied().unwrap_or(0));
    let micros = fraction(digits)? / 1000 * 1000;
    Reading { hour, minute, second, micros, ..Reading::EPOCH }.checked().filter(|_| hour < 24)
}

pub fn read_timestamp(text: &str) -> Option<i64> {
    let (date, time) = text.split_once(' ').unwrap_or((text, "0:0:0"));
    let (clock, digits) = time.split_once('.').unwrap_or((time, ""));
    let [year, month, day] = numbers(date, '-', [4, 2, 2]).filter(|_| date.find('-') == Some(4))?.try_into().ok()?;
    let [hour, minute, second] = numbers(clock, ':', [2; 3])?.try_into().ok()?;
    Reading { year, month, day, hour, minute, second, micros: fraction(digits)? }.checked()
}
