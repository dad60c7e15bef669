//! The types of decimal arithmetic and comparisons.
//!
//! A literal such as `69.99` is a DOUBLE until it is combined with a DECIMAL, and then it is an exact decimal.

use datafusion::{
    arrow::datatypes::DataType,
    common::ScalarValue,
    logical_expr::{Cast, Expr, Operator, TryCast, lit},
};

use super::operand::{Operand, Purpose};
use crate::{
    expr::children::alternatives,
    functions::long_number,
    literal::{parse_decimal, text_of},
    types::{MAX_DIGITS, MAX_WIDE_DIGITS},
};

/// The decimal places of a quotient or an average that involves a literal: about as many as a DOUBLE has.
const QUOTIENT_SCALE: i16 = 16;
/// How many decimal places DataFusion adds when it divides.
const ADDED_SCALE: i16 = 4;
/// A product with more decimal places would leave too little room for its whole part.
const MAX_PRODUCT_SCALE: i16 = 24;
/// The decimal places that such a product is rounded to. Repeated division also stops adding places here.
const ROUNDED_SCALE: i16 = 20;

/// The number `text` as a DECIMAL literal.
fn exact(text: &str) -> Option<Box<Operand>> {
    parse_decimal(text).map(|value| Box::new(Operand::new(lit(value.clone()), value.data_type())))
}

/// `parent` as an operand, if it is a literal DOUBLE.
pub fn literal(parent: &Expr, operands: &[Operand]) -> Option<Operand> {
    let text = match (parent, operands) {
        (Expr::Literal(ScalarValue::Float64(Some(number)), _), _) => format!("{number:e}"),
        (Expr::ScalarFunction(call), [text]) if call.name() == long_number::NAME => text_of(&text.expr)?.to_owned(),
        _ => return None,
    };
    Some(Operand { expr: lit(text.parse::<f64>().ok()?), data_type: DataType::Float64, exact: exact(&text) })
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

fn decimal128(whole: i16, scale: i16) -> DataType {
    DataType::Decimal128((whole + scale).min(MAX_DIGITS) as u8, scale as i8)
}

fn decimal256(whole: i16, scale: i16) -> DataType {
    DataType::Decimal256((whole + scale).min(MAX_WIDE_DIGITS) as u8, scale as i8)
}

/// Whether `operand` can take part in exact arithmetic: it is no float, or its exact form fits a DECIMAL column.
fn can_be_exact(operand: &Operand) -> bool {
    let fits = |exact: &Operand| matches!(exact.data_type, DataType::Decimal128(..));
    !operand.data_type.is_floating() || operand.exact.as_deref().is_some_and(fits)
}

fn make_exact(operand: &mut Operand) {
    if let Some(exact) = operand.exact.take() {
        *operand = *exact;
    }
}

/// Gives numbers a common type where DataFusion would lose digits.
pub fn unify(operands: &mut [&mut Operand], purpose: Purpose) {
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
                // A number in quotes becomes exact too. DataFusion would round it to the other side's scale.
                operand.exact = text_of(&operand.expr).and_then(|text| exact(text.trim()));
                make_exact(operand);
            }
            let (whole, scale) = widest(operands.iter().map(|operand| &operand.data_type));
            if whole + scale > MAX_DIGITS {
                operands.iter_mut().for_each(|operand| operand.cast(&decimal256(whole, scale)));
            }
        }
    }
}

/// The DECIMAL type that holds all of `operands`, if they are DOUBLE only because of literals.
pub fn common_exact_type(operands: &[Operand]) -> Option<DataType> {
    let is_number = |operand: &Operand| operand.data_type.is_numeric() || operand.data_type.is_null();
    let is_exact = operands.iter().all(|operand| is_number(operand) && can_be_exact(operand));
    let (whole, scale) = widest(operands.iter().map(|operand| &operand.exact.as_deref().unwrap_or(operand).data_type));
    (is_exact && operands.iter().any(|operand| operand.exact.is_some())).then(|| decimal128(whole, scale))
}

/// The operands with which `parent` is computed in DECIMAL, if only literals make it a DOUBLE.
pub fn exact_operands(parent: &Expr, operands: &[Operand]) -> Option<Vec<Operand>> {
    let indices = match parent {
        Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => vec![0, 1],
        Expr::Alias(_) => return Some(vec![*operands.first()?.exact.clone()?]),
        Expr::Negative(_) => vec![0],
        Expr::ScalarFunction(call) if ["abs", "round", "trunc", "ceil", "floor"].contains(&call.name()) => vec![0],
        Expr::AggregateFunction(call) if ["sum", "min", "max"].contains(&call.func.name()) => vec![0],
        other => alternatives(other),
    };
    let numbers = || indices.iter().filter_map(|&index| operands.get(index));
    (numbers().all(can_be_exact) && numbers().any(|number| number.exact.is_some())).then(|| {
        let mut operands = operands.to_vec();
        indices.iter().for_each(|&index| make_exact(&mut operands[index]));
        operands
    })
}

/// Prepares the operands of arithmetic or of a cast, to which DataFusion had given the type `original`.
/// Returns the type to which the result must be rounded, if any.
pub fn prepare(parent: &Expr, operands: &mut [Operand], original: &DataType) -> Option<DataType> {
    // Whether a literal is involved. DataFusion's type shows it: it is a DOUBLE or, as in `coalesce(price, 0.0) / 3`,
    // has more decimal places than the retyped dividend would give.
    let has_literal = |dividend: &Operand| {
        let scales = digits(original).zip(digits(&dividend.data_type));
        original.is_floating() || scales.is_some_and(|(original, dividend)| original.1 > dividend.1 + ADDED_SCALE)
    };
    match (parent, operands) {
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
                && (original.is_floating() || (binary.op == Operator::Divide && has_literal(left)))
                && (left.data_type.is_decimal() || right.data_type.is_decimal())
                && can_be_exact(left)
                && can_be_exact(right) =>
        {
            if let Expr::Literal(divisor @ ScalarValue::Int64(_), _) = &right.expr
                && binary.op == Operator::Divide
            {
                // An integer literal counts with the digits that it has, and not with the 20 of a BIGINT.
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
                    // The quotient is truncated after one more place, and then rounded.
                    left.cast(&decimal256(a.0, a.1.max(scale + 1 - ADDED_SCALE)));
                    right.cast(&decimal256(b.0, b.1));
                    return Some(decimal128(a.0 + b.1, scale));
                }
                Operator::Multiply if a.1 + b.1 > MAX_PRODUCT_SCALE && a.0 + a.1 + b.0 + b.1 > MAX_DIGITS => {
                    left.cast(&decimal256(a.0, a.1));
                    right.cast(&decimal256(b.0, b.1));
                    return Some(decimal128(MAX_DIGITS, ROUNDED_SCALE));
                }
                _ => {}
            }
        }
        _ => {}
    }
    None
}
