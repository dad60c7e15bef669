//! What the planner knows of values that are made of literals.
//!
//! A literal such as `1.1` is a DOUBLE until it is combined with a DECIMAL, and then it is an exact
//! decimal. That holds across subqueries and steps too, so each column carries what is known of it.

use datafusion::{
    arrow::datatypes::{DataType, i256},
    common::ScalarValue,
    logical_expr::Expr,
};

use crate::{
    flink::types::Type,
    types::{MAX_DIGITS, MAX_WIDE_DIGITS},
};

/// What is known of a column that is made of literals.
#[derive(Clone, Debug)]
pub enum LiteralColumn {
    /// Text or an interval that is the same in every row.
    Constant(Expr),
    /// A DOUBLE that is the same in every row. Holds its value as a DECIMAL expression.
    ExactValue(Expr),
    /// A DOUBLE that varies, as in `CASE WHEN b THEN 0.1 ELSE 0.25 END`. Holds the DECIMAL type that fits its values.
    ExactType(DataType),
    /// A column of a step's result that the typing pass made a DECIMAL. Holds the type that DataFusion had given it.
    /// Later steps are bound against that type, so they are typed just as if the step were their subquery.
    Retyped(DataType),
    /// In Flink's dialect, which has no use for the others: the type of any column.
    Flink(Type),
}

/// By column index. It may be shorter than the schema: nothing is known of the remaining columns.
pub type LiteralColumns = Vec<Option<LiteralColumn>>;

/// The text of `expr`, if it is a text literal.
pub fn text_of(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

/// The narrowest DECIMAL that holds the number `text`.
pub fn parse_decimal(text: &str) -> Option<ScalarValue> {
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
