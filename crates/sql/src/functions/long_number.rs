//! Carries a number with more digits than a DOUBLE holds through DataFusion's binder.
//!
//! The binder would round it. So it is replaced by a call of [`NAME`] with the digits as text,
//! which the typing pass turns back into a number.

use std::{ops::ControlFlow, sync::Arc};

use datafusion::{
    arrow::datatypes::DataType,
    common::Result,
    logical_expr::{Expr, ScalarUDF, lit},
    sql::sqlparser::{
        ast::{self, VisitMut, VisitorMut},
        parser::{Parser, ParserError},
    },
};

use super::scalar::Function;
use crate::{
    dialect,
    literal::{parse_decimal, text_of},
};

pub const NAME: &str = "__long_number";

pub fn function() -> Arc<ScalarUDF> {
    let function =
        Function::new(NAME, DataType::Float64, |text| Ok(streamjob_batch::cast(&text[0], &DataType::Float64)?));
    // A column without an alias is named as if the literal had not been replaced.
    let column_name = |text: &[Expr]| lit(text.first().and_then(text_of).and_then(double).unwrap_or(0.0)).to_string();
    Arc::new(function.with_column_name(column_name))
}

/// Replaces each long number in `statement` by a call.
pub fn wrap_all(statement: &mut ast::Statement) -> Result<()> {
    statement.visit(&mut LongNumbers).break_value().map_or(Ok(()), |error| Err(error.into()))
}

struct LongNumbers;

impl VisitorMut for LongNumbers {
    type Break = ParserError;

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Self::Break> {
        let (sign, unsigned) = match &*expr {
            ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => ("-", &**expr),
            other => ("", other),
        };
        if let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = unsigned {
            let text = format!("{sign}{}", digits.replace('_', ""));
            let is_integer = text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok();
            if !is_integer
                && double(&text).is_some_and(|near| parse_decimal(&format!("{near:e}")) != parse_decimal(&text))
            {
                let call = Parser::new(dialect::SYNTAX).try_with_sql(&format!("{NAME}('{text}')"));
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
