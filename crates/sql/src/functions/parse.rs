//! `to_timestamp`, `to_date`, `to_unixtime` and their variants: times from text and from numbers.

use std::sync::Arc;

use chrono::{DateTime, FixedOffset, NaiveTime, Utc};
use datafusion::{
    arrow::{
        array::{Array, ArrayRef, AsArray, Date32Array, Int64Array, TimestampMicrosecondArray},
        compute::kernels::cast_utils::string_to_datetime,
        datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType},
    },
    common::{Result, exec_datafusion_err},
};
use streamjob_batch::{cast, quoted};

use super::{calendar::out_of_range, pattern::Pattern, scalar::Function};
use crate::{
    types,
    types::{DATE_RANGE, MICROS_PER_DAY, UTC},
};

/// A function that reads numbers in units of `UNIT` microseconds, and rounds its result down to a multiple of
/// `PRECISION` microseconds.
pub fn timestamp<const UNIT: i64, const PRECISION: i64>(name: &'static str) -> Function {
    Function::new(name, types::timestamp(), |arguments| {
        let micros = match arguments[0].data_type() {
            number if number.is_numeric() => to_micros(&arguments[0], UNIT)?,
            _ => read(arguments, |time, _| time.timestamp_micros())?,
        };
        let times: TimestampMicrosecondArray = micros.try_unary(|micros| {
            DATE_RANGE
                .contains(&micros.div_euclid(MICROS_PER_DAY))
                .then(|| micros - micros.rem_euclid(PRECISION))
                .ok_or_else(out_of_range)
        })?;
        Ok(Arc::new(times.with_timezone(UTC)))
    })
}

pub fn to_unixtime(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(Arc::new(read(arguments, |time, _| time.timestamp())?))
}

/// With a `%` pattern it gives the day in UTC, as DataFusion does, and otherwise the day that is written.
pub fn to_date(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let midnights = read(arguments, |time, pattern| {
        let day = if matches!(pattern, Some(Pattern::Strftime(_))) { time.naive_utc() } else { time.naive_local() };
        day.date().and_time(NaiveTime::MIN).and_utc().timestamp_micros()
    })?;
    let days: Date32Array = midnights.unary(|micros| (micros / MICROS_PER_DAY) as i32);
    Ok(Arc::new(days))
}

/// `numbers` of `unit` microseconds, to the nearest microsecond.
fn to_micros(numbers: &ArrayRef, unit: i64) -> Result<Int64Array> {
    if numbers.data_type().is_floating() {
        return cast(numbers, &DataType::Float64)?.as_primitive::<Float64Type>().try_unary(|number| {
            // The fraction is scaled by itself, since `number * unit` can have more digits than a DOUBLE holds.
            let fraction = (number.fract() * unit as f64).round_ties_even() as i64;
            let micros = (number as i64).checked_mul(unit).and_then(|whole| whole.checked_add(fraction));
            micros.filter(|_| number.is_finite()).ok_or_else(out_of_range)
        });
    }
    if numbers.data_type().is_decimal() {
        let micros = cast(numbers, &DataType::Decimal128(38, unit.ilog10() as i8)).map_err(|_| out_of_range())?;
        return micros
            .as_primitive::<Decimal128Type>()
            .try_unary(|micros| micros.try_into().map_err(|_| out_of_range()));
    }
    let numbers = cast(numbers, &DataType::Int64).map_err(|_| out_of_range())?;
    numbers.as_primitive::<Int64Type>().try_unary(|number| number.checked_mul(unit).ok_or_else(out_of_range))
}

/// Parses the first argument by the first pattern that matches, of those in the other arguments.
/// The first argument may also be a date or a timestamp.
fn read(arguments: &[ArrayRef], convert: fn(DateTime<FixedOffset>, Option<&Pattern>) -> i64) -> Result<Int64Array> {
    if !arguments[0].data_type().is_string() {
        return cast(&arguments[0], &types::timestamp())?.as_primitive::<TimestampMicrosecondType>().try_unary(
            |micros| {
                Ok(convert(DateTime::from_timestamp_micros(micros).ok_or_else(out_of_range)?.fixed_offset(), None))
            },
        );
    }
    let arguments = arguments.iter().map(|texts| cast(texts, &DataType::Utf8)).collect::<Result<Vec<_>, _>>()?;
    let columns: Vec<_> = arguments[1..].iter().map(AsArray::as_string::<i32>).collect();
    let (mut pattern_texts, mut patterns) = (Vec::new(), Vec::new());
    let times = arguments[0].as_string::<i32>().iter().enumerate().map(|(row, text)| {
        let Some(text) = text else { return Ok(None) };
        if columns.is_empty() {
            return Ok(Some(convert(string_to_datetime(&Utc, text)?.fixed_offset(), None)));
        }
        let given = columns.iter().filter(|column| column.is_valid(row)).map(|column| column.value(row));
        if !given.clone().eq(pattern_texts.iter().copied()) {
            pattern_texts = given.collect();
            patterns = usable(&pattern_texts)?;
        }
        let time = patterns.iter().find_map(|pattern| Some(convert(pattern.read(text)?, Some(pattern))));
        if time.is_none() && !patterns.is_empty() {
            let patterns = pattern_texts.join("' or '");
            return Err(exec_datafusion_err!("{} is not a time of the pattern '{patterns}'", quoted(text)));
        }
        Ok(time)
    });
    times.collect()
}

/// Compiles the patterns, and leaves out those that cannot parse any text. Fails only if that leaves none.
fn usable(pattern_texts: &[&str]) -> Result<Vec<Pattern>> {
    let patterns: Vec<_> = pattern_texts.iter().map(|pattern| Pattern::for_reading(pattern)).collect();
    if patterns.iter().any(Result::is_ok) {
        Ok(patterns.into_iter().flatten().collect())
    } else {
        patterns.into_iter().collect()
    }
}
