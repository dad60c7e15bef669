//! Intervals compare by their length, with 24 hours to a day and 30 days to a month. Arrow would
//! compare their months, then their days, and only then the rest.

use std::{cmp::Ordering, sync::Arc};

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, Decimal128Array, Float64Array, IntervalMonthDayNanoArray},
        datatypes::{DataType, DurationMicrosecondType, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit},
    },
    common::{DFSchema, Result, ScalarValue},
    logical_expr::{Cast, Expr, ExprSchemable, TryCast, cast, lit, when},
};

use crate::{
    expr::children,
    functions::scalar::Function,
    types::{INTERVAL, MICROS_PER_DAY},
};

const LENGTH: DataType = DataType::Decimal128(38, 0);

pub fn rewrite(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_duration = |expr: &Expr| matches!(expr.get_type(schema), Ok(DataType::Duration(_)));
    let is_interval = |expr: &Expr| expr.get_type(schema).is_ok_and(|data_type| data_type == INTERVAL);
    match &mut expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if *field.data_type() == INTERVAL && is_duration(expr) =>
        {
            return Ok(in_days(std::mem::take(expr)));
        }
        Expr::ScalarFunction(call) => match (call.func.name(), call.args.as_mut_slice()) {
            ("date_part", [part, value]) if is_epoch(part) && is_interval(value) => return Ok(seconds(value.clone())),
            ("date_part", [part, value]) if is_duration(value) && !is_epoch(part) => {
                *value = in_days(std::mem::take(value));
            }
            ("nullif", [value, other]) if is_interval(value) => {
                let null = lit(ScalarValue::IntervalMonthDayNano(None));
                return when(length(value.clone()).eq(length(other.clone())), null).otherwise(value.clone());
            }
            ("greatest", all @ [_, ..]) if is_interval(&all[0]) => {
                return Ok(Function::new("greatest", INTERVAL, |all| pick(all, Ordering::Greater)).call(all.to_vec()));
            }
            ("least", all @ [_, ..]) if is_interval(&all[0]) => {
                return Ok(Function::new("least", INTERVAL, |all| pick(all, Ordering::Less)).call(all.to_vec()));
            }
            _ => {}
        },
        _ => {}
    }
    let compared = children::compared(&expr);
    children::map_at(expr, &compared, |child| Ok(if is_interval(&child) { length(child) } else { child }))
}

fn is_epoch(part: &Expr) -> bool {
    part.as_literal().and_then(|part| part.try_as_str()?).is_some_and(|part| part.to_lowercase().contains("epoch"))
}

/// The difference of two timestamps as whole days and the rest.
fn in_days(duration: Expr) -> Expr {
    let function = Function::new("justify_hours", INTERVAL, |durations| {
        let split =
            |micros| IntervalMonthDayNano::new(0, (micros / MICROS_PER_DAY) as i32, micros % MICROS_PER_DAY * 1000);
        let intervals: IntervalMonthDayNanoArray = durations[0].as_primitive::<DurationMicrosecondType>().unary(split);
        Ok(Arc::new(intervals))
    });
    function.call(vec![cast(duration, DataType::Duration(TimeUnit::Microsecond))])
}

fn nanos(interval: IntervalMonthDayNano) -> i128 {
    let days = i128::from(interval.months) * 30 + i128::from(interval.days);
    days * i128::from(MICROS_PER_DAY) * 1000 + i128::from(interval.nanoseconds)
}

fn length(interval: Expr) -> Expr {
    let function = Function::new("interval_length", LENGTH, |intervals| {
        let lengths: Decimal128Array = intervals[0].as_primitive::<IntervalMonthDayNanoType>().unary(nanos);
        Ok(Arc::new(lengths.with_data_type(LENGTH)))
    });
    function.call(vec![interval])
}

/// `extract(epoch FROM interval)`. Here, as in PostgreSQL, a whole year has 365.25 days.
fn seconds(interval: Expr) -> Expr {
    let function = Function::new("epoch", DataType::Float64, |intervals| {
        let seconds: Float64Array = intervals[0].as_primitive::<IntervalMonthDayNanoType>().unary(|interval| {
            let beyond_months = i128::from(interval.months / 12) * i128::from(MICROS_PER_DAY) * 21 / 4;
            (nanos(interval) / 1000 + beyond_months) as f64 / 1e6
        });
        Ok(Arc::new(seconds))
    });
    function.call(vec![interval])
}

/// Each row's longest interval for `Greater`, or its shortest for `Less`. The first wins a tie.
fn pick(intervals: &[ArrayRef], direction: Ordering) -> Result<ArrayRef> {
    let mut best = vec![None; intervals[0].len()];
    for column in intervals {
        for (best, next) in best.iter_mut().zip(column.as_primitive::<IntervalMonthDayNanoType>()) {
            if next.is_some_and(|next| best.is_none_or(|best| nanos(next).cmp(&nanos(best)) == direction)) {
                *best = next;
            }
        }
    }
    Ok(Arc::new(IntervalMonthDayNanoArray::from(best)))
}
