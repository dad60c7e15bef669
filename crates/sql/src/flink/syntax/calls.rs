//! Builds calls of the placeholder function, and turns those that stand for numbers back.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    ObjectName, UnaryOperator, Value, VisitMut, visit_expressions_mut,
};

use crate::flink::{functions::dispatch::NUMBER, planner::PLACEHOLDER};

/// The function with which a diagnosis marks an expression. The rewrite leaves its calls as they are.
pub const TRACE: &str = "_trace";

pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}

pub fn text(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

pub fn call(name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    named_call(PLACEHOLDER, [text(name)].into_iter().chain(args.into_iter().map(as_row)))
}

pub fn named_call(function: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    let args = args.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(function)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// `(a, b)` is a ROW, but not in GROUP BY or before `IN (SELECT ...)`.
pub fn as_row(expr: Expr) -> Expr {
    if let Expr::Tuple(fields) = expr { call("ROW", fields) } else { expr }
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(as_row(left)), op, right: Box::new(as_row(right)) }
}

/// Flink turns `NOT a < b` into `a >= b`, which differs for NaN.
pub fn not_if(is_negated: bool, expr: Expr) -> Expr {
    use BinaryOperator::*;
    match expr {
        _ if !is_negated => expr,
        Expr::Nested(inner) => not_if(true, *inner),
        Expr::BinaryOp { left, op: Lt, right } => binary(*left, GtEq, *right),
        Expr::BinaryOp { left, op: LtEq, right } => binary(*left, Gt, *right),
        Expr::BinaryOp { left, op: Gt, right } => binary(*left, LtEq, *right),
        Expr::BinaryOp { left, op: GtEq, right } => binary(*left, Lt, *right),
        other => Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(other) },
    }
}

/// DataFusion takes only plain numbers in LIMIT, as the bounds of a frame, and as places in ORDER BY.
pub fn restore_numbers(node: &mut impl VisitMut) {
    let _ = visit_expressions_mut(node, |expr| {
        restore_number(expr);
        ControlFlow::<()>::Continue(())
    });
}

pub fn restore_number(expr: &mut Expr) {
    if let Expr::Function(Function { args: FunctionArguments::List(list), .. }) = expr
        && let [name, FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(digits)))] = list.args.as_slice()
        && *name == FunctionArg::Unnamed(FunctionArgExpr::Expr(text(NUMBER)))
        && let Value::SingleQuotedString(digits) = &digits.value
    {
        *expr = Expr::value(Value::Number(digits.clone(), false));
    }
}
