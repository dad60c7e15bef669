//! Times are worked out in microseconds. DataFusion prefers nanoseconds, which reach only from 1677 to 2262.

use chrono::format::StrftimeItems;
use datafusion::{
    arrow::{
        compute::kernels::cast_utils::parse_interval_month_day_nano,
        datatypes::{DataType, IntervalMonthDayNano, TimeUnit},
    },
    common::{DFSchema, Result, ScalarValue, plan_err},
    logical_expr::{
        Cast, Expr, ExprSchemable, Operator, TryCast, binary_expr, cast,
        expr::ScalarFunction,
        lit,
        planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawScalarExpr},
    },
    sql::sqlparser::ast::BinaryOperator,
};

use super::Operand;
use crate::{
    functions::{Function, calendar, format, parse},
    types,
    types::INTERVAL,
};

const LOCAL: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

fn is_timestamp(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(..))
}

pub(super) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

/// Whether a function that takes a timestamp takes this too.
fn is_point(data_type: &DataType) -> bool {
    is_timestamp(data_type) || *data_type == DataType::Date32 || data_type.is_string() || data_type.is_null()
}

/// Makes `point` a timestamp in microseconds, in the time zone that it has.
fn to_micros(point: &mut Operand) {
    match &point.data_type {
        DataType::Timestamp(_, zone) => point.cast(&DataType::Timestamp(TimeUnit::Microsecond, zone.clone())),
        _ => point.cast(&LOCAL),
    }
}

pub(super) fn unify(operands: &mut [&mut Operand]) {
    let zones = operands.iter().filter_map(|operand| match &operand.data_type {
        DataType::Timestamp(_, zone) => Some(zone.clone()),
        _ => None,
    });
    let zones: Vec<_> = zones.collect();
    if let Some(first) = zones.first() {
        let is_mixed = zones.iter().any(|zone| zone.is_some() != first.is_some());
        let common =
            if is_mixed { types::timestamp() } else { DataType::Timestamp(TimeUnit::Microsecond, first.clone()) };
        if operands.iter().any(|operand| operand.data_type != operands[0].data_type) {
            operands.iter_mut().filter(|operand| is_point(&operand.data_type)).for_each(|point| point.cast(&common));
        }
    } else if operands.iter().any(|operand| is_interval(&operand.data_type)) {
        operands.iter_mut().filter(|operand| operand.data_type.is_string()).for_each(|text| text.cast(&INTERVAL));
    }
}

/// Reads the text in `coalesce(valid_to, '9999-12-31')` and `shipped - ordered > '1 day'` as a time.
/// DataFusion would refuse both while it still builds the plan.
#[derive(Debug)]
pub struct TimesInText;

fn cast_text(operand: &mut Expr, to: &DataType) {
    if operand.as_literal().is_some_and(|literal| literal.data_type().is_string()) {
        *operand = cast(std::mem::take(operand), to.clone());
    }
}

impl ExprPlanner for TimesInText {
    fn plan_scalar(&self, mut call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        if call.func.name() == "coalesce" {
            let mut types = call.args.iter().flat_map(|argument| argument.get_type(schema));
            if let Some(time) = types.find(|data_type| is_timestamp(data_type) || *data_type == DataType::Date32) {
                call.args.iter_mut().for_each(|argument| cast_text(argument, &time));
            }
        }
        Ok(PlannerResult::Original(call))
    }

    fn plan_binary_op(&self, mut binary: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        let is_interval = |operand: &Expr| operand.get_type(schema).is_ok_and(|data_type| is_interval(&data_type));
        if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq)
            && (is_interval(&binary.left) || is_interval(&binary.right))
        {
            cast_text(&mut binary.left, &INTERVAL);
            cast_text(&mut binary.right, &INTERVAL);
        }
        Ok(PlannerResult::Original(binary))
    }
}

/// A time that is cast to a number counts in the unit that DataFusion gave it, such as the
/// milliseconds of `to_timestamp_millis`.
pub(super) fn keep_unit(mut expr: Expr, before: &DFSchema) -> Expr {
    if let Expr::Cast(Cast { expr: time, field }) | Expr::TryCast(TryCast { expr: time, field }) = &mut expr
        && field.data_type().is_numeric()
        && let Ok(counted @ (DataType::Timestamp(unit, _) | DataType::Duration(unit))) = time.get_type(before)
        && unit != TimeUnit::Microsecond
    {
        **time = cast(std::mem::take(time), counted);
    }
    expr
}

/// Prepares the operands of `shell`, or returns what replaces it.
pub(super) fn rewrite(shell: &Expr, operands: &mut [Operand], columns: &DFSchema) -> Result<Option<Expr>> {
    match (shell, operands) {
        (Expr::ScalarFunction(call), arguments) => function(call, arguments),
        (Expr::BinaryExpr(binary), [left, right]) => Ok(match binary.op {
            Operator::Plus if right.data_type == DataType::Date32 || is_timestamp(&right.data_type) => {
                shift(right, binary.op, left, columns)
            }
            Operator::Minus if is_point(&left.data_type) && is_point(&right.data_type) => {
                unify(&mut [left, right]);
                None
            }
            Operator::Plus | Operator::Minus => shift(left, binary.op, right, columns),
            _ => None,
        }),
        _ => Ok(None),
    }
}

/// Moves `point` by `amount`.
fn shift(point: &mut Operand, op: Operator, amount: &mut Operand, columns: &DFSchema) -> Option<Expr> {
    let is_date = point.data_type == DataType::Date32;
    if is_date && amount.data_type.is_integer() {
        // By way of an interval, no more than 292 years could be added.
        point.cast(&DataType::Int32);
        point.cast(&DataType::Int64);
        amount.cast(&DataType::Int64);
        return Some(cast(binary_expr(point.expr.clone(), op, amount.expr.clone()), DataType::Date32));
    }
    if is_date && op == Operator::Plus && matches!(amount.data_type, DataType::Time64(_)) {
        to_micros(point);
        let unit = TimeUnit::Microsecond;
        [DataType::Time64(unit), DataType::Int64, DataType::Duration(unit)].iter().for_each(|step| amount.cast(step));
        return Some(point.expr.clone() + amount.expr.clone());
    }
    if is_interval(&amount.data_type) {
        match point.data_type {
            DataType::Date32 if !is_whole_days(&amount.expr, columns) => point.cast(&types::timestamp()),
            DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _) => to_micros(point),
            _ => {}
        }
    }
    None
}

/// Whether a DATE stays a DATE when `interval` is added. It may be made of text, as in `n || ' days'`.
fn is_whole_days(interval: &Expr, columns: &DFSchema) -> bool {
    let is_whole = |interval: IntervalMonthDayNano| interval.nanoseconds % (types::DAY * 1000) == 0;
    let visit = |part: &Expr| is_whole_days(part, columns);
    if let Some(text) = interval.as_literal().and_then(|text| text.try_as_str()?) {
        let parse = parse_interval_month_day_nano;
        return parse(text).or_else(|_| parse(&format!("1{text}"))).is_ok_and(is_whole);
    }
    match interval {
        _ if interval.get_type(columns).is_ok_and(|data_type| data_type.is_integer()) => true,
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) => is_whole(*interval),
        Expr::Literal(value, _) => value.is_null(),
        Expr::Negative(expr) | Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => visit(expr),
        Expr::Case(case) => {
            case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).all(|branch| visit(branch))
        }
        Expr::BinaryExpr(binary) => visit(&binary.left) && visit(&binary.right),
        Expr::ScalarFunction(call) => call.args.iter().all(visit),
        _ => false,
    }
}

fn function(call: &ScalarFunction, arguments: &mut [Operand]) -> Result<Option<Expr>> {
    let is_constant = |operand: &Operand| !operand.expr.any_column_refs();
    let name = call.name();
    let function = match (name, &mut *arguments) {
        ("date_trunc", [unit, time]) if is_point(&time.data_type) && is_constant(unit) => {
            unit.cast(&DataType::Utf8);
            to_micros(time);
            Some(Function::new("date_trunc", time.data_type.clone(), calendar::date_trunc))
        }
        ("date_bin", [stride, time, origin @ ..]) if is_point(&time.data_type) && origin.len() < 2 => {
            stride.cast(&INTERVAL);
            to_micros(time);
            origin.iter_mut().for_each(to_micros);
            Some(Function::new("date_bin", time.data_type.clone(), calendar::date_bin))
        }
        ("date_part", [_, time]) if time.data_type.is_string() => {
            to_micros(time);
            None
        }
        ("timezone", [_, time]) if is_point(&time.data_type) && !is_timestamp(&time.data_type) => {
            to_micros(time);
            None
        }
        ("to_char" | "date_format", [time, pattern]) => return formatting(name, time, pattern).map(Some),
        ("date_format", _) => return plan_err!("write date_format(time, 'yyyy-MM-dd HH:mm:ss')"),
        ("to_time", [_, patterns @ ..]) if !patterns.is_empty() && patterns.iter().all(is_not_strftime) => {
            return plan_err!("to_time() takes only the patterns of strftime, such as '%H:%M:%S'");
        }
        (_, [value, patterns @ ..]) => {
            let is_text = value.data_type.is_string();
            let function = match name {
                "to_timestamp" => parse::timestamp::<1_000_000, 1>("to_timestamp"),
                "to_timestamp_seconds" => parse::timestamp::<1_000_000, 1_000_000>("to_timestamp_seconds"),
                "to_timestamp_millis" => parse::timestamp::<1000, 1000>("to_timestamp_millis"),
                "to_timestamp_micros" => parse::timestamp::<1, 1>("to_timestamp_micros"),
                "to_timestamp_nanos" if is_text && patterns.iter().any(is_not_strftime) => {
                    parse::timestamp::<1, 1>("to_timestamp_nanos")
                }
                "to_unixtime" if is_point(&value.data_type) => {
                    Function::new("to_unixtime", DataType::Int64, parse::to_unixtime)
                }
                "to_date" if is_text && !patterns.is_empty() => {
                    Function::new("to_date", DataType::Date32, parse::to_date)
                }
                _ => return Ok(None),
            };
            if !patterns.iter().all(|pattern| pattern.data_type.is_string()) {
                return plan_err!("the patterns of {name}() must be TEXT");
            }
            if !is_point(&value.data_type) && !value.data_type.is_numeric() {
                return plan_err!(
                    "{name}() takes text, a number or a timestamp, not {}",
                    types::name(&value.data_type)
                );
            }
            if value.data_type.is_numeric() && patterns.iter().any(is_not_strftime) {
                return plan_err!("{name}() reads only text by a pattern; CAST the number to TEXT");
            }
            Some(function)
        }
        _ => None,
    };
    Ok(function.map(|function| function.call(arguments.iter().map(|argument| argument.expr.clone()).collect())))
}

fn is_not_strftime(pattern: &Operand) -> bool {
    let is_strftime = |text: &str| text.contains('%') && StrftimeItems::new(text).parse().is_ok();
    pattern.expr.as_literal().and_then(|text| text.try_as_str()?).is_some_and(|text| !is_strftime(text))
}

fn formatting(name: &str, time: &mut Operand, pattern: &mut Operand) -> Result<Expr> {
    pattern.cast(&DataType::Utf8);
    match &time.data_type {
        DataType::Timestamp(..) => {}
        DataType::Time32(_) | DataType::Time64(_) => time.cast(&DataType::Time64(TimeUnit::Nanosecond)),
        DataType::Duration(_)
            if ["pretty", "ISO8601", "iso8601"].into_iter().any(|style| pattern.expr == lit(style)) =>
        {
            return Ok(datafusion::functions::datetime::to_char().call(vec![time.expr.clone(), pattern.expr.clone()]));
        }
        other if is_interval(other) => {
            return plan_err!("{name}() cannot write an interval by a pattern; use extract(...) for its parts");
        }
        other if is_point(other) => to_micros(time),
        other => return plan_err!("{name}() takes a DATE or a TIMESTAMP, not {}", types::name(other)),
    }
    let function = if name == "to_char" { format::to_char() } else { format::date_format() };
    Ok(function.call(vec![time.expr.clone(), pattern.expr.clone()]))
}
