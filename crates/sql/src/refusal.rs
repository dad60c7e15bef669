//! SQL that cannot run correctly on a stream, each with its name and a way around it.

use std::ops::ControlFlow;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        DFSchema, Result, plan_err,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::{Cast, Expr, ExprSchemable, JoinType, LogicalPlan, TryCast, Volatility},
    sql::sqlparser::ast::{self, Visit, Visitor},
};

use super::window;

const MAX_DEPTH: usize = 200;

/// Refuses what DataFusion's planner would pass over without a word, or choke on.
pub fn check_syntax(statement: &ast::Statement) -> Result<()> {
    statement.visit(&mut Syntax { depth: 0 }).break_value().unwrap_or(Ok(()))
}

struct Syntax {
    depth: usize,
}

impl Visitor for Syntax {
    type Break = Result<()>;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Self::Break> {
        match query {
            ast::Query { order_by: Some(_), .. } => {
                ControlFlow::Break(refuse("ORDER BY", "sort where the output is read"))
            }
            ast::Query { fetch: Some(_), .. } => ControlFlow::Break(refuse("FETCH", "filter with WHERE")),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<Self::Break> {
        let clauses = [
            (select.prewhere.is_some(), "PREWHERE", "write WHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY", "use a function step"),
        ];
        let found = clauses.into_iter().find(|(is_there, ..)| *is_there);
        found.map_or(ControlFlow::Continue(()), |(_, name, advice)| ControlFlow::Break(refuse(name, advice)))
    }

    fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> ControlFlow<Self::Break> {
        match table {
            ast::TableFactor::Table { sample: Some(_), .. } => {
                ControlFlow::Break(refuse("TABLESAMPLE", "filter with WHERE"))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<Self::Break> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return ControlFlow::Break(plan_err!(
                "an expression is more than {MAX_DEPTH} operators deep; split it into steps, or use IN"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<Self::Break> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// Refuses the outermost operation in `plan` that a stream does not have.
pub fn check_plan(plan: &LogicalPlan) -> Result<()> {
    plan.apply(|plan| {
        let (name, advice) = match plan {
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::TableScan(_)
            | LogicalPlan::SubqueryAlias(_) => return Ok(TreeNodeRecursion::Continue),
            LogicalPlan::Join(join) if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti) => {
                ("INTERSECT, EXCEPT or a semi JOIN", "write both sides to a database, and compare them there")
            }
            LogicalPlan::Join(_) | LogicalPlan::AsOfJoin(_) => {
                ("JOIN", "write both sides to a database and join there, or match them in a function step")
            }
            LogicalPlan::Sort(_) => ("ORDER BY", "sort where the output is read"),
            LogicalPlan::Limit(_) => ("LIMIT or OFFSET", "filter with WHERE"),
            LogicalPlan::Window(_) => ("OVER", "use GROUP BY tumble(...) or hop(...), or a function step"),
            LogicalPlan::Distinct(_) => ("DISTINCT, or UNION without ALL,", "use GROUP BY, or UNION ALL"),
            LogicalPlan::Unnest(_) => ("UNNEST", "use a function step"),
            LogicalPlan::EmptyRelation(_) | LogicalPlan::Values(_) => {
                ("VALUES, or SELECT without FROM,", "read a source or an earlier step")
            }
            LogicalPlan::RecursiveQuery(_) => ("WITH RECURSIVE", "use a function step"),
            LogicalPlan::MaterializedCte(_) => ("MATERIALIZED", "make it a step of its own"),
            _ => ("this statement", "write one SELECT"),
        };
        refuse(name, advice)
    })
    .map(drop)
}

/// Refuses what cannot be worked out from one row alone.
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
            refuse("a subquery in an expression", "only FROM can hold one")
        }
        Expr::GroupingSet(_) => refuse("ROLLUP, CUBE or GROUPING SETS", "write a step for each GROUP BY"),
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

pub fn refuse<T>(name: &str, advice: &str) -> Result<T> {
    plan_err!("{name} is not supported on a stream; {advice}")
}

/// Why `what` may not read the rows of a GROUP BY without a window.
pub fn after_updates(what: &str) -> String {
    format!(
        "{what} cannot follow a GROUP BY without a window: a key's later rows replace its earlier ones, and nothing \
         is taken back. Add tumble(...) or hop(...) to that GROUP BY, or do this where the output is read"
    )
}
