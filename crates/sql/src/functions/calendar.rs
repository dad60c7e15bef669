//! `date_trunc` and `date_bin`, for all the years that a TIMESTAMP has.

use std::sync::Arc;

use chrono::{DateTime, Datelike, LocalResult, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeZone};
use datafusion::{
    arrow::{
        array::{Array, ArrayRef, AsArray, TimestampMicrosecondArray, timezone::Tz},
        compute::DatePart,
        datatypes::{IntervalMonthDayNano, IntervalMonthDayNanoType, TimestampMicrosecondType},
    },
    common::{DataFusionError, Result, exec_datafusion_err, exec_err},
};

use crate::types::{MICROS_PER_DAY, UTC};

/// 1970-01-05 was a Monday.
const FIRST_MONDAY: i64 = 4 * MICROS_PER_DAY;

pub fn out_of_range() -> DataFusionError {
    exec_datafusion_err!("a date or time is outside the years 0 to 9999")
}

fn naive_utc(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc())
}

/// The last multiple of `length` after `origin` that is not after `time`.
fn floor(time: i64, length: i64, origin: i64) -> Option<i64> {
    time.checked_sub(time.checked_sub(origin)?.rem_euclid(length))
}

/// The last multiple of `months` after the January of `first_year` that is not after `time`.
fn floor_months(time: i64, months: i32, first_year: i32) -> Option<i64> {
    let time = naive_utc(time)?;
    let month = (time.year() - first_year) * 12 + time.month0() as i32;
    let month = month - month.rem_euclid(months);
    let day = NaiveDate::from_ymd_opt(first_year + month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)?;
    Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
}

/// Truncates the local time that `zone` has at `time`.
fn in_zone(time: i64, zone: Tz, truncate: impl Fn(i64) -> Option<i64>) -> Option<i64> {
    let offset =
        |time| Some(i64::from(zone.offset_from_utc_datetime(&naive_utc(time)?).fix().local_minus_utc()) * 1_000_000);
    let current_offset = offset(time)?;
    let local = truncate(time + current_offset)?;
    match zone.from_local_datetime(&naive_utc(local)?) {
        LocalResult::Single(start) => Some(start.timestamp_micros()),
        LocalResult::Ambiguous(first, second) => {
            Some(if first.timestamp_micros() == local - current_offset { first } else { second }.timestamp_micros())
        }
        // Daylight saving skipped that local time, so the period starts at the transition.
        LocalResult::None => Some(local - offset(local - MICROS_PER_DAY)?),
    }
}

/// Takes a constant unit, and times.
pub fn date_trunc(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    enum Unit {
        Micros(i64, i64),
        Months(i32, i32),
    }
    let name = arguments[0].as_string::<i32>().value(0).to_lowercase();
    let unit = match (name.parse(), name.as_str()) {
        (Ok(DatePart::Microsecond), _) => Unit::Micros(1, 0),
        (Ok(DatePart::Millisecond), _) => Unit::Micros(1000, 0),
        (Ok(DatePart::Second), _) => Unit::Micros(1_000_000, 0),
        (Ok(DatePart::Minute), _) => Unit::Micros(60_000_000, 0),
        (Ok(DatePart::Hour), _) => Unit::Micros(MICROS_PER_DAY / 24, 0),
        (Ok(DatePart::Day), _) => Unit::Micros(MICROS_PER_DAY, 0),
        (Ok(DatePart::Week), _) => Unit::Micros(7 * MICROS_PER_DAY, FIRST_MONDAY),
        (Ok(DatePart::Month), _) => Unit::Months(1, 0),
        (Ok(DatePart::Quarter), _) => Unit::Months(3, 0),
        (Ok(DatePart::Year), _) => Unit::Months(12, 0),
        (_, "decade") => Unit::Months(120, 0),
        (_, "century") => Unit::Months(1200, 1),
        (_, "millennium") => Unit::Months(12_000, 1),
        _ => {
            return exec_err!(
                "'{name}' is not a unit; write microsecond, millisecond, second, minute, hour, day, week, month, \
                 quarter, year, decade, century or millennium"
            );
        }
    };
    let times = arguments[1].as_primitive::<TimestampMicrosecondType>();
    let truncate = |time| match unit {
        Unit::Micros(length, origin) => floor(time, length, origin),
        Unit::Months(months, first_year) => floor_months(time, months, first_year),
    };
    let starts: TimestampMicrosecondArray = match times.timezone().filter(|zone| *zone != UTC) {
        None => times.try_unary(|time| truncate(time).ok_or_else(out_of_range))?,
        Some(zone) => {
            let zone = zone.parse()?;
            times.try_unary(|time| in_zone(time, zone, truncate).ok_or_else(out_of_range))?
        }
    };
    Ok(Arc::new(starts.with_data_type(times.data_type().clone())))
}

/// Takes strides, times and optionally origins.
pub fn date_bin(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let strides = arguments[0].as_primitive::<IntervalMonthDayNanoType>();
    let times = arguments[1].as_primitive::<TimestampMicrosecondType>();
    let origins = arguments.get(2).map(|origins| origins.as_primitive::<TimestampMicrosecondType>());
    let starts = strides.iter().zip(times).enumerate().map(|(row, (stride, time))| {
        let origin = origins.map_or(Some(0), |origins| origins.is_valid(row).then(|| origins.value(row)));
        stride.zip(time).zip(origin).map(|((stride, time), origin)| bin(stride, time, origin)).transpose()
    });
    Ok(Arc::new(starts.collect::<Result<TimestampMicrosecondArray>>()?.with_data_type(times.data_type().clone())))
}

fn bin(stride: IntervalMonthDayNano, time: i64, origin: i64) -> Result<i64> {
    let length = i64::from(stride.days).saturating_mul(MICROS_PER_DAY).saturating_add(stride.nanoseconds / 1000);
    match (stride.months, length) {
        (0, 1..) => floor(time, length, origin),
        (months @ 1.., 0) => bin_months(months, time, origin),
        _ => return exec_err!("the stride must be above zero, and be either in months or in days and less"),
    }
    .ok_or_else(out_of_range)
}

fn bin_months(stride: i32, time: i64, origin: i64) -> Option<i64> {
    let (time, origin) = (naive_utc(time)?, naive_utc(origin)?);
    let start = |months: i32| match Months::new(months.unsigned_abs()) {
        back if months < 0 => origin.checked_sub_months(back),
        ahead => origin.checked_add_months(ahead),
    };
    let months = (time.year() - origin.year()) * 12 + time.month() as i32 - origin.month() as i32;
    let months = months - months.rem_euclid(stride);
    let start = start(months).filter(|start| *start <= time).or_else(|| start(months.checked_sub(stride)?))?;
    Some(start.and_utc().timestamp_micros())
}
