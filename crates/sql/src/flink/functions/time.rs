//! The parts of a time, rounded times, and the arithmetic of times.

use chrono::Datelike;
use datafusion::{
    common::{Result, exec_err, plan_err},
    logical_expr::Operator,
};

use crate::{
    flink::{
        arithmetic::{self, add_months},
        call::{Call, Operand},
        cast::day_of,
        types::{BIGINT, INT, Type},
        value::Value,
        zone::clock,
    },
    functions::read_time,
    types::MICROS_PER_DAY as DAY,
};

const SECOND: i64 = 1_000_000;
/// 1582-10-15. For earlier days Flink mixes two calendars when it rounds.
const FIRST_GREGORIAN_DAY: i64 = -141_427;

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    // The time at which the row was read.
    let now = |digits| Operand::new(read_time::function().call(Vec::new()), Type::Instant(digits));
    let name = call.name.as_str();
    Ok(Some(match name {
        "PROCTIME" if call.args.is_empty() => now(3),
        "NOW" | "CURRENT_TIMESTAMP" | "CURRENT_ROW_TIMESTAMP" if call.args.is_empty() => {
            call.cast(&now(6), &Type::Instant(3))?
        }
        "LOCALTIMESTAMP" if call.args.is_empty() => call.cast(&now(6), &Type::Timestamp(3))?,
        "CURRENT_DATE" if call.args.is_empty() => call.cast(&now(6), &Type::Date)?,
        "CURRENT_TIME" | "LOCALTIME" if call.args.is_empty() => call.cast(&now(6), &Type::Time(0))?,
        "UNIX_TIMESTAMP" if call.args.is_empty() => {
            call.with(name, [now(6)]).strict(BIGINT, |a| Ok((a[0].int() / SECOND).into()))
        }
        "EXTRACT" => extract(&call.with(call.text(0)?, [call.takes("s_")?.args[1].clone()]))?,
        "YEAR" | "QUARTER" | "MONTH" | "WEEK" | "HOUR" | "MINUTE" | "SECOND" => extract(call)?,
        "DAYOFYEAR" => extract(&call.with("DOY", call.args.clone()))?,
        "DAYOFMONTH" => extract(&call.with("DAY", call.args.clone()))?,
        "DAYOFWEEK" => extract(&call.with("DOW", call.args.clone()))?,
        "FLOOR TO" | "CEIL TO" => round(call, name == "CEIL TO")?,
        "TIMESTAMPADD" => add(call.takes("si_")?)?,
        "TIMESTAMPDIFF" => difference(call.takes("s__")?)?,
        _ => return Ok(None),
    }))
}

/// A unit in months and in microseconds.
fn length(unit: &str) -> Result<(i64, i64)> {
    Ok(match unit {
        "YEAR" => (12, 0),
        "QUARTER" => (3, 0),
        "MONTH" => (1, 0),
        "WEEK" => (0, 7 * DAY),
        "DAY" => (0, DAY),
        "HOUR" => (0, 3600 * SECOND),
        "MINUTE" => (0, 60 * SECOND),
        "SECOND" => (0, SECOND),
        "MILLISECOND" => (0, 1000),
        _ => return plan_err!("the unit {unit} is not supported here; write one from MILLISECOND to YEAR"),
    })
}

/// The call is named after the unit. As in Flink, the time of day of a TIMESTAMP before 1970 counts backwards.
fn extract(call: &Call) -> Result<Operand> {
    let (kind, zone) = (call.takes("_")?.kind(0).clone(), call.zone.clone());
    let of_time: Option<fn(i64) -> i64> = match call.name.as_str() {
        "HOUR" => Some(|micros| millis(micros) % (DAY / 1000) / 3_600_000),
        "MINUTE" => Some(|micros| millis(micros) % 3_600_000 / 60_000),
        "SECOND" => Some(|micros| millis(micros) % 60_000 / 1000),
        "MILLISECOND" => Some(|micros| millis(micros) % 1000),
        "MICROSECOND" => Some(|micros| millis(micros) % 1000 * 1000 + micros.rem_euclid(1000)),
        "NANOSECOND" => Some(|micros| (millis(micros) % 1000 * 1000 + micros.rem_euclid(1000)) * 1000),
        "EPOCH" => Some(|micros| millis(micros) / 1000),
        _ => None,
    };
    let of_date: fn(chrono::NaiveDateTime) -> i64 = match call.name.as_str() {
        _ if of_time.is_some() => |_| 0,
        "MILLENNIUM" => |date| ((date.year() + 999) / 1000).into(),
        "CENTURY" => |date| ((date.year() + 99) / 100).into(),
        "DECADE" => |date| (date.year() / 10).into(),
        "YEAR" => |date| date.year().into(),
        "ISOYEAR" => |date| date.iso_week().year().into(),
        "QUARTER" => |date| (date.month0() / 3 + 1).into(),
        "MONTH" => |date| date.month().into(),
        "WEEK" => |date| date.iso_week().week().into(),
        "DAY" => |date| date.day().into(),
        "DOY" => |date| date.ordinal().into(),
        "DOW" => |date| date.weekday().number_from_sunday().into(),
        "ISODOW" => |date| date.weekday().number_from_monday().into(),
        unit => return plan_err!("EXTRACT does not support the unit {unit}"),
    };
    let has_unit = match kind {
        Type::Date => of_time.is_none() || call.name == "EPOCH",
        Type::Time(_) => of_time.is_some(),
        _ => kind.is_timestamp(),
    };
    if !has_unit {
        return plan_err!("the {} of {kind} is not supported; CAST it to TIMESTAMP", call.name);
    }
    Ok(call.strict(BIGINT, move |a| {
        let local = match kind {
            Type::Date => a[0].int().saturating_mul(DAY),
            Type::Instant(_) => zone.local(a[0].int())?,
            _ => a[0].int(),
        };
        Ok(Value::Int(if let Some(of_time) = of_time { of_time(local) } else { of_date(clock(day_of(local) * DAY)?) }))
    }))
}

fn millis(micros: i64) -> i64 {
    micros.div_euclid(1000)
}

/// A week starts on Sunday. As in Flink, a week or more is rounded by the day alone, at the offset of the given time.
fn round(call: &Call, is_up: bool) -> Result<Operand> {
    let ((months, unit), kind, zone) = (length(call.text(1)?)?, call.kind(0).clone(), call.zone.clone());
    if !kind.is_temporal() || (matches!(kind, Type::Time(_)) && !(1..DAY).contains(&unit)) {
        return call.mismatch();
    }
    let days = move |day: i64| {
        if day < FIRST_GREGORIAN_DAY + 366 {
            return exec_err!("a day before 1584 cannot be rounded");
        }
        let date = clock(day.saturating_mul(DAY))?;
        let (first, next) = if months > 0 {
            let first = add_months(day - i64::from(date.day0()), -(i64::from(date.month0()) % months))?;
            (first, add_months(first, months)?)
        } else {
            let sunday = day - i64::from(date.weekday().num_days_from_sunday());
            (sunday, sunday + 7)
        };
        Ok(if is_up && day > first { next } else { first })
    };
    let is_by_day = months > 0 || unit > DAY;
    Ok(call.strict(kind.clone(), move |a| {
        let (time, offset) = (a[0].int(), if matches!(kind, Type::Instant(_)) { zone.offset(a[0].int())? } else { 0 });
        Ok(Value::Int(match kind {
            Type::Date if is_by_day => days(time)?,
            Type::Date if unit == DAY => days(time).map(|_| time + i64::from(is_up))?,
            Type::Date => time,
            _ if is_by_day => days(day_of(time + offset))? * DAY - offset,
            _ if is_up => {
                // Flink looks at microseconds only when it rounds to a millisecond.
                let time = if unit > 1000 { millis(time) * 1000 } else { time };
                time + (-time - offset).rem_euclid(unit)
            }
            _ => time - (time + offset).rem_euclid(unit),
        }))
    }))
}

fn add(call: &Call) -> Result<Operand> {
    let ((months, micros), mut time) = (length(call.text(0)?)?, call.args[2].clone());
    if time.kind == Type::Date && (1..DAY).contains(&micros) {
        time = call.cast(&time, &Type::Timestamp(6))?;
    } else if let Type::Timestamp(..3) | Type::Instant(..3) = time.kind
        && micros == 1000
    {
        time =
            call.cast(&time, &if let Type::Instant(_) = time.kind { Type::Instant(3) } else { Type::Timestamp(3) })?;
    }
    let times = |count: i64| {
        Operand::constant(Value::Interval(months.wrapping_mul(count), micros.wrapping_mul(count)), Type::Interval)
    };
    let interval = match call.integer(1) {
        Ok(count) => times(count)?,
        Err(_) => arithmetic::plan(&call.with(&call.name, [times(1)?, call.args[1].clone()]), Operator::Multiply)?,
    };
    arithmetic::plan(&call.with(&call.name, [time, interval]), Operator::Plus)
}

fn difference(call: &Call) -> Result<Operand> {
    let (months, unit) = length(call.text(0)?)?;
    let scales = match (call.kind(1), call.kind(2)) {
        (Type::Time(_), Type::Time(_)) if months == 0 => [1, 1],
        (Type::Instant(_), Type::Instant(_)) => [1, 1],
        (start @ (Type::Date | Type::Timestamp(_)), end @ (Type::Date | Type::Timestamp(_))) => {
            [start, end].map(|kind| if *kind == Type::Date { DAY } else { 1 })
        }
        _ => return call.mismatch(),
    };
    Ok(call.strict(INT, move |a| {
        let [start, end] = [0, 1].map(|at| millis(a[at + 1].int().saturating_mul(scales[at])));
        // Flink takes weeks and milliseconds from the whole seconds, in 32 bits.
        let seconds = i64::from(((end - start) / 1000) as i32);
        Ok(Value::Int(match unit {
            0 => months_between(start, end)? / months,
            1000 => seconds * 1000,
            _ if unit > DAY => seconds / (unit / SECOND),
            _ => (end - start) / (unit / 1000),
        }))
    }))
}

/// The times are in milliseconds.
fn months_between(start: i64, end: i64) -> Result<i64> {
    let [(first, first_time), (last, last_time)] =
        [start, end].map(|time| (time.div_euclid(DAY / 1000), time.rem_euclid(DAY / 1000)));
    let (early, late) = (first.min(last), first.max(last));
    let mut months = (late - early) / 31;
    while add_months(early, months + 1)? <= late {
        months += 1;
    }
    months *= (last - first).signum();
    Ok(months - i64::from(add_months(first, months)? == last && last_time < first_time))
}
