//! Writes an expression as text, for messages and fingerprints. Checkpoints hold this text, so it never changes.

use datafusion::{
    common::{
        Column,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::Expr,
};

/// Leaves out table names, so that inserting an earlier step changes no fingerprint. Leaves out casts too,
/// since DataFusion adds some that the user did not write.
pub fn describe(expr: &Expr) -> String {
    let operand = |expr: &Expr| match without_casts(expr) {
        Expr::BinaryExpr(_) => format!("({})", describe(expr)),
        _ => describe(expr),
    };
    match without_casts(expr) {
        Expr::Column(column) => column.name.clone(),
        Expr::Literal(value, _) if value.try_as_str().is_some() => format!("'{value}'"),
        Expr::Literal(value, _) => value.to_string(),
        Expr::BinaryExpr(binary) => format!("{} {} {}", operand(&binary.left), binary.op, operand(&binary.right)),
        Expr::ScalarFunction(call) => {
            format!("{}({})", call.name(), call.args.iter().map(describe).collect::<Vec<_>>().join(", "))
        }
        other => display_with(other, operand),
    }
}

/// `expr` as DataFusion writes it, but with each child written by `name`.
pub fn display_with(expr: &Expr, name: impl Fn(&Expr) -> String) -> String {
    let named = |child: Expr| Ok(Transformed::yes(Expr::Column(Column::from_name(name(&child)))));
    expr.clone().map_children(named).map_or_else(|_| expr.to_string(), |flat| flat.data.to_string())
}

/// `expr` without the casts and aliases around it.
fn without_casts(expr: &Expr) -> &Expr {
    match expr {
        Expr::Alias(alias) => without_casts(&alias.expr),
        Expr::Cast(cast) => without_casts(&cast.expr),
        other => other,
    }
}
