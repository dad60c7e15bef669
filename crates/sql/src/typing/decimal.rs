//! A literal such as `69.99` is a DOUBLE until it meets a DECIMAL, and then it is exact.

use std::{ops::ControlFlow, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, i256},
    common::{Result, ScalarValue},
    logical_expr::{Cast, Expr, Operator, ScalarUDF, TryCast, lit},
    sql::sqlparser::{
        ast::{self, VisitMut, VisitorMut},
        dialect::GenericDialect,
        parser::Parser,
    },
};

use super::{Operand, Purpose, chosen};
use crate::functions::Function;

const MAX_DIGITS: i16 = 38;
/// What 256 bits hold. Such values are never kept or written.
const MAX_WIDE_DIGITS: i16 = 76;
/// The decimal places of a quotient or an average in which a literal has a part: about the digits of a DOUBLE.
const QUOTIENT_SCALE: i16 = 16;
/// How many decimal places DataFusion adds when it divides.
const ADDED_SCALE: i16 = 4;
/// A product with more decimal places would leave too little room for its whole part.
const CROWDED_SCALE: i16 = 24;
/// The places of such a product, and those beyond which repeated division adds no more.
const ROUNDED_SCALE: i16 = 20;

/// DataFusion reads a literal as a DOUBLE. One with too many digits for that is passed to this
/// function as text, and so reaches [`literal`] whole.
const LONG_NUMBER: &str = "__long_number";

pub fn long_number() -> Arc<ScalarUDF> {
    let function =
        Function::new(LONG_NUMBER, DataType::Float64, |text| Ok(streamjob_batch::cast(&text[0], &DataType::Float64)?));
    Arc::new(function.titled(|text| lit(text.first().and_then(text_of).and_then(double).unwrap_or(0.0)).to_string()))
}

pub fn protect_long_numbers(statement: &mut ast::Statement) -> Result<()> {
    statement.visit(&mut LongNumbers).break_value().map_or(Ok(()), |error| Err(error.into()))
}

struct LongNumbers;

impl VisitorMut for LongNumbers {
    type Break = datafusion::sql::sqlparser::parser::ParserError;

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Self::Break> {
        let (sign, unsigned) = match &*expr {
            ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => ("-", &**expr),
            other => ("", other),
        };
        if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = unsigned {
            let text = format!("{sign}{}", digits.replace('_', ""));
            let is_integer = text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok();
            if !is_integer && double(&text).is_some_and(|near| parse(&format!("{near:e}")) != parse(&text)) {
                let call = Parser::new(&GenericDialect).try_with_sql(&format!("{LONG_NUMBER}('{text}')"));
                match call.and_then(|mut parser| parser.parse_expr()) {
                    Ok(call) => *expr = call,
                    Err(error) => return ControlFlow::Break(error),
                }
            }
        }
        ControlFlow::Continue(())
    }
}

fn double(text: &str) -> Option<f64> {
    text.parse().ok()
}

fn text_of(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

/// The narrowest DECIMAL that holds the number `text`.
fn parse(text: &str) -> Option<ScalarValue> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (sign, mantissa) = mantissa.strip_prefix('-').map_or(("", mantissa), |rest| ("-", rest));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    if all.is_empty() || !all.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let digits = all.trim_matches('0');
    if digits.is_empty() {
        return Some(ScalarValue::Decimal128(Some(0), 1, 0));
    }
    let dropped = all.len() - all.trim_end_matches('0').len();
    let scale = fraction.len() as i64 - dropped as i64 - i64::from(exponent.parse::<i16>().ok()?);
    let digits = format!("{digits}{}", "0".repeat(usize::try_from(-scale).unwrap_or(0)));
    let (precision, scale) = (u8::try_from(scale.max(digits.len() as i64)).ok()?, i8::try_from(scale.max(0)).ok()?);
    let digits = format!("{sign}{digits}");
    match precision.into() {
        ..=MAX_DIGITS => Some(ScalarValue::Decimal128(digits.parse().ok(), precision, scale)),
        39..=MAX_WIDE_DIGITS => Some(ScalarValue::Decimal256(i256::from_string(&digits), precision, scale)),
        _ => None,
    }
}

fn exact(text: &str) -> Option<Box<Operand>> {
    parse(text).map(|value| Box::new(Operand::new(lit(value.clone()), value.data_type())))
}

/// `shell` as an operand, if it is a literal DOUBLE.
pub(super) fn literal(shell: &Expr, operands: &[Operand]) -> Option<Operand> {
    let text = match (shell, operands) {
        (Expr::Literal(ScalarValue::Float64(Some(number)), _), _) => format!("{number:e}"),
        (Expr::ScalarFunction(call), [text]) if call.name() == LONG_NUMBER => text_of(&text.expr)?.to_owned(),
        _ => return None,
    };
    Some(Operand { expr: lit(double(&text)?), data_type: DataType::Float64, exact: exact(&text) })
}

/// How many digits an exact type has before and after the point.
fn digits(data_type: &DataType) -> Option<(i16, i16)> {
    use DataType::*;
    match *data_type {
        Decimal128(precision, scale) | Decimal256(precision, scale) => {
            Some((i16::from(precision) - i16::from(scale), scale.into()))
        }
        Int8 | UInt8 => Some((3, 0)),
        Int16 | UInt16 => Some((5, 0)),
        Int32 | UInt32 => Some((10, 0)),
        Int64 | UInt64 => Some((20, 0)),
        _ => None,
    }
}

fn widest<'a>(types: impl Iterator<Item = &'a DataType>) -> (i16, i16) {
    types.filter_map(digits).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)))
}

fn narrow(whole: i16, scale: i16) -> DataType {
    DataType::Decimal128((whole + scale).min(MAX_DIGITS) as u8, scale as i8)
}

fn wide(whole: i16, scale: i16) -> DataType {
    DataType::Decimal256((whole + scale).min(MAX_WIDE_DIGITS) as u8, scale as i8)
}

/// Whether `operand` can take part in exact arithmetic, whose result may be kept.
fn can_be_exact(operand: &Operand) -> bool {
    let fits = |exact: &Operand| matches!(exact.data_type, DataType::Decimal128(..));
    !operand.data_type.is_floating() || operand.exact.as_deref().is_some_and(fits)
}

fn make_exact(operand: &mut Operand) {
    if let Some(exact) = operand.exact.take() {
        *operand = *exact;
    }
}

pub(super) fn unify(operands: &mut [&mut Operand], purpose: Purpose) {
    let any = |test: fn(&DataType) -> bool| operands.iter().any(|operand| test(&operand.data_type));
    let compares = purpose == Purpose::Compare;
    // A REAL cannot tell large integers apart.
    let needs_doubles = compares && any(DataType::is_integer) && any(|data_type| *data_type == DataType::Float32);
    let has_decimal = any(DataType::is_decimal);
    let is_exact = operands.iter().all(|operand| can_be_exact(operand) || (compares && operand.exact.is_some()));
    let numbers = operands.iter_mut().filter(|operand| operand.data_type.is_numeric());
    if needs_doubles || (has_decimal && !is_exact) {
        numbers.for_each(|number| number.cast(&DataType::Float64));
    } else if has_decimal {
        numbers.for_each(|number| make_exact(number));
        if compares {
            for operand in operands.iter_mut() {
                // As text it would be rounded to the other side's scale.
                operand.exact = text_of(&operand.expr).and_then(|text| exact(text.trim()));
                make_exact(operand);
            }
            let (whole, scale) = widest(operands.iter().map(|operand| &operand.data_type));
            if whole + scale > MAX_DIGITS {
                operands.iter_mut().for_each(|operand| operand.cast(&wide(whole, scale)));
            }
        }
    }
}

/// The DECIMAL type that holds all of `operands`, if they are DOUBLE only because of literals.
pub(super) fn common_exact_type(operands: &[Operand]) -> Option<DataType> {
    let is_number = |operand: &Operand| operand.data_type.is_numeric() || operand.data_type.is_null();
    let is_exact = operands.iter().all(|operand| is_number(operand) && can_be_exact(operand));
    let (whole, scale) = widest(operands.iter().map(|operand| &operand.exact.as_deref().unwrap_or(operand).data_type));
    (is_exact && operands.iter().any(|operand| operand.exact.is_some())).then(|| narrow(whole, scale))
}

/// The operands with which `shell` is worked out in DECIMAL, if only literals make it a DOUBLE.
pub(super) fn exact_operands(shell: &Expr, operands: &[Operand]) -> Option<Vec<Operand>> {
    let places = match shell {
        Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => vec![0, 1],
        Expr::Alias(_) => return Some(vec![*operands.first()?.exact.clone()?]),
        Expr::Negative(_) => vec![0],
        Expr::ScalarFunction(call) if ["abs", "round", "trunc", "ceil", "floor"].contains(&call.name()) => vec![0],
        Expr::AggregateFunction(call) if ["sum", "min", "max"].contains(&call.func.name()) => vec![0],
        other => chosen(other),
    };
    let numbers = || places.iter().filter_map(|&place| operands.get(place));
    (numbers().all(can_be_exact) && numbers().any(|number| number.exact.is_some())).then(|| {
        let mut operands = operands.to_vec();
        places.iter().for_each(|&place| make_exact(&mut operands[place]));
        operands
    })
}

/// Prepares the operands of arithmetic or of a cast, to which DataFusion had given the type `before`.
/// Returns the type to which the result must be rounded, if any.
pub(super) fn prepare(shell: &Expr, operands: &mut [Operand], before: &DataType) -> Option<DataType> {
    // A literal made the result a DOUBLE or, in `coalesce(price, 0.0) / 3`, gave it more places than it would have now.
    let has_literal = |dividend: &Operand| {
        let scales = digits(before).zip(digits(&dividend.data_type));
        before.is_floating() || scales.is_some_and(|(before, dividend)| before.1 > dividend.1 + ADDED_SCALE)
    };
    match (shell, operands) {
        (Expr::Cast(Cast { field, .. }), [value]) if field.data_type().is_decimal() => make_exact(value),
        // Exact arithmetic can fail, and `TRY_CAST(a * 1.0 / b AS DECIMAL)` is NULL where `b` is 0.
        (Expr::TryCast(TryCast { field, .. }), [value])
            if field.data_type().is_decimal() && !value.expr.any_column_refs() =>
        {
            make_exact(value);
        }
        (Expr::AggregateFunction(call), [value, ..]) if call.func.name() == "avg" && value.data_type.is_decimal() => {
            let (whole, scale) = digits(&value.data_type)?;
            let scale = if has_literal(value) { scale.max(QUOTIENT_SCALE - ADDED_SCALE) } else { scale };
            // With the places that it adds, the average must still fit a DECIMAL.
            let room = MAX_DIGITS - ADDED_SCALE;
            value.cast(&DataType::Decimal128((whole + scale).min(room) as u8, scale.min(room) as i8));
        }
        (Expr::BinaryExpr(binary), [left, right])
            if binary.op.is_numerical_operators()
                && (before.is_floating() || (binary.op == Operator::Divide && has_literal(left)))
                && (left.data_type.is_decimal() || right.data_type.is_decimal())
                && can_be_exact(left)
                && can_be_exact(right) =>
        {
            if let Expr::Literal(divisor @ ScalarValue::Int64(_), _) = &right.expr
                && binary.op == Operator::Divide
            {
                // It moves the point by its own digits, and not by the 20 of its type.
                right.exact = exact(&divisor.to_string());
            }
            make_exact(left);
            make_exact(right);
            let (a, b) = (digits(&left.data_type)?, digits(&right.data_type)?);
            match binary.op {
                Operator::Divide => {
                    // Dividing by 1e18 moves the point by as many places.
                    let moved = if right.expr.as_literal().is_some() { a.1 + b.0 - 1 } else { 0 };
                    let scale =
                        (a.1 + ADDED_SCALE).clamp(QUOTIENT_SCALE, ROUNDED_SCALE).max(a.1).max(moved).min(MAX_DIGITS);
                    // The quotient is cut off after one more place, and then rounded.
                    left.cast(&wide(a.0, a.1.max(scale + 1 - ADDED_SCALE)));
                    right.cast(&wide(b.0, b.1));
                    return Some(narrow(a.0 + b.1, scale));
                }
                Operator::Multiply if a.1 + b.1 > CROWDED_SCALE && a.0 + a.1 + b.0 + b.1 > MAX_DIGITS => {
                    left.cast(&wide(a.0, a.1));
                    right.cast(&wide(b.0, b.1));
                    return Some(narrow(MAX_DIGITS, ROUNDED_SCALE));
                }
                _ => {}
            }
        }
        _ => {}
    }
    None
}
