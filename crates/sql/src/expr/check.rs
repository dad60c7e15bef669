//! Refuses the expressions that a stream cannot evaluate.

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        DFSchema, Result, plan_err,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::{Cast, Expr, ExprSchemable, TryCast, Volatility},
};

use crate::{error::refuse, functions::window};

/// Refuses `expr` unless one row alone determines its value.
pub fn check_scalar(expr: &Expr, columns: &DFSchema) -> Result<()> {
    expr.apply(|expr| match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if matches!(field.data_type(), DataType::Timestamp(..)) && expr.get_type(columns)?.is_numeric() =>
        {
            plan_err!(
                "a number has no unit of time; write to_timestamp_seconds(...) or to_timestamp_millis(...), not CAST"
            )
        }
        Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) | Expr::SetComparison(_) => {
            refuse("a subquery in OVER, in ORDER BY or in the ON of an outer JOIN", "select it as a column first")
        }
        Expr::ScalarFunction(call) if window::WINDOW_COLUMNS.contains(&call.name()) => {
            plan_err!("a window's start, end or time needs a GROUP BY of that window, with the same arguments")
        }
        Expr::Placeholder(placeholder) => plan_err!("{} has no value; write the value itself", placeholder.id),
        Expr::ScalarFunction(call) if window::is_window(call.name()) => {
            plan_err!("{}() must be an item of GROUP BY, and elsewhere be written exactly as it is there", call.name())
        }
        Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable => refuse(
            &format!("{}()", call.name()),
            "it gives another answer when a record is replayed, so take the value from a column",
        ),
        _ => Ok(TreeNodeRecursion::Continue),
    })
    .map(drop)
}
