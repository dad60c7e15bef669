//! Finds a condition that bounds a rank, and the way from it down to that rank.

use datafusion::{
    common::{DFSchema, Result, tree_node::TreeNode},
    logical_expr::{
        self, Between, BinaryExpr, Expr, LogicalPlan, Operator, expr::InList, utils::split_conjunction_owned,
    },
};

use super::{
    inspect::{number, unchanged},
    over, windows,
};
use crate::{catalog::Catalog, graph::Graph};

/// The highest value of a column that a condition lets through.
#[derive(Clone, Copy)]
pub struct Bound {
    pub column: usize,
    pub highest: u64,
    /// Whether it lets all ranks up to that through.
    pub is_all: bool,
}

impl Bound {
    pub fn of(condition: &Expr, columns: &DFSchema, catalog: &Catalog) -> Result<Option<Self>> {
        use Operator::*;
        let (value, op, limits) = match condition {
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Eq), right }) if left.any_column_refs() => {
                (left, *op, vec![&**right])
            }
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Gt | GtEq | Eq), right }) => {
                (right, op.swap().unwrap_or(*op), vec![&**left])
            }
            Expr::Between(Between { expr, negated: false, high, .. }) => (expr, Eq, vec![&**high]),
            Expr::InList(InList { expr, list, negated: false }) => (expr, Eq, list.iter().collect()),
            _ => return Ok(None),
        };
        let Some(column) = rank_column(value, columns) else { return Ok(None) };
        let limits = limits.into_iter().map(|limit| number(limit, catalog)).collect::<Result<Option<Vec<_>>>>()?;
        Ok(limits.and_then(|limits| limits.into_iter().reduce(f64::max)).map(|limit| {
            let highest = (if op == Lt { limit.ceil() - 1.0 } else { limit }) as u64;
            let is_all = op != Eq || limit == 1.0 && matches!(condition, Expr::BinaryExpr(_));
            // With 0, a deduplication that only appends would become a top-N that deletes.
            Self { column, highest: highest.max(1), is_all: is_all && highest > 0 }
        }))
    }
}

/// The column of integers that `expr` is, cast to any type of number.
pub fn rank_column(expr: &Expr, columns: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => rank_column(&alias.expr, columns),
        Expr::Cast(cast) if cast.field.data_type().is_numeric() => rank_column(&cast.expr, columns),
        _ => unchanged(expr, columns).filter(|column| columns.field(*column).data_type().is_numeric()),
    }
}

/// Whether the `column` of `plan` is a rank on which `plan` puts no bound.
pub fn is_open_rank(plan: &LogicalPlan, column: usize, graph: &Graph, catalog: &Catalog) -> bool {
    let is_bounded = plan.exists(|plan| {
        let LogicalPlan::Filter(filter) = plan else { return Ok(false) };
        let bounds = split_conjunction_owned(filter.predicate.clone())
            .into_iter()
            .map(|it| Bound::of(&it, plan.schema(), catalog));
        Ok(bounds.flatten().flatten().any(|bound| is_rank(plan, bound.column, graph)))
    });
    is_rank(plan, column, graph) && !is_bounded.unwrap_or_default()
}

/// Whether the `column` of `plan` is a rank that a bound on it can reach.
pub fn is_rank(plan: &LogicalPlan, column: usize, graph: &Graph) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => is_rank(&alias.input, column, graph),
        LogicalPlan::Filter(filter) => is_rank(&filter.input, column, graph),
        LogicalPlan::TableScan(scan) => graph.views.get(&table_name(scan)).is_some_and(|it| is_rank(it, column, graph)),
        LogicalPlan::Projection(projection) => {
            let from = rank_column(&projection.expr[column], projection.input.schema());
            from.is_some_and(|column| is_rank(&projection.input, column, graph))
                && windows::call_in(&projection.expr).is_ok_and(|it| it.is_none())
        }
        LogicalPlan::Window(window) => {
            let is_only = window.window_expr.len() == 1 && column + 1 == window.schema.fields().len();
            is_only && over::call_of(&window.window_expr[0]).is_ok_and(|call| over::ranking(call).is_some())
        }
        _ => false,
    }
}

pub fn table_name(scan: &logical_expr::TableScan) -> String {
    scan.table_name.to_string().to_ascii_lowercase()
}
