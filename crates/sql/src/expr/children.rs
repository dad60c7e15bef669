//! The roles of an expression's children. An index counts them in the order in which DataFusion visits them.

use datafusion::{
    common::{
        Result,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{Expr, Operator},
};

pub fn is_comparison(op: Operator) -> bool {
    use Operator::*;
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// `expr` with its children replaced by `children`.
pub fn with_children(expr: Expr, children: impl IntoIterator<Item = Expr>) -> Result<Expr> {
    let mut children = children.into_iter();
    Ok(expr.map_children(|old| Ok(Transformed::yes(children.next().unwrap_or(old))))?.data)
}

/// `expr` with `change` applied to its children at `indices`, which are in ascending order.
pub fn map_at(expr: Expr, indices: &[usize], change: impl Fn(Expr) -> Result<Expr>) -> Result<Expr> {
    let mut all = 0..;
    let mapped = expr.map_children(|child| {
        let is_wanted = all.next().is_some_and(|index| indices.binary_search(&index).is_ok());
        Ok(Transformed::yes(if is_wanted { change(child)? } else { child }))
    });
    Ok(mapped?.data)
}

/// The indices of the children of `expr` that it compares with each other.
pub fn compared(expr: &Expr) -> Vec<usize> {
    match expr {
        Expr::BinaryExpr(binary) if is_comparison(binary.op) => vec![0, 1],
        Expr::Between(_) => vec![0, 1, 2],
        Expr::InList(list) => (0..=list.list.len()).collect(),
        Expr::Case(case) if case.expr.is_some() => {
            [0].into_iter().chain((0..case.when_then_expr.len()).map(|branch| 1 + 2 * branch)).collect()
        }
        _ => Vec::new(),
    }
}

/// The indices of the children of `expr` of which one becomes its result, such as the branches of a CASE.
pub fn alternatives(expr: &Expr) -> Vec<usize> {
    match expr {
        Expr::Case(case) => {
            let (first, branches) = (usize::from(case.expr.is_some()), case.when_then_expr.len());
            let otherwise = case.else_expr.as_ref().map(|_| first + 2 * branches);
            (0..branches).map(|branch| first + 2 * branch + 1).chain(otherwise).collect()
        }
        Expr::ScalarFunction(call) => match call.name() {
            "coalesce" | "nvl" | "nullif" | "greatest" | "least" => (0..call.args.len()).collect(),
            "nvl2" => (1..call.args.len()).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
