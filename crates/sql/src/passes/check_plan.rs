//! Refuses the relational operators that cannot be lowered, each by its name in SQL and with a way around it.

use datafusion::{
    common::{
        Result, plan_err,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::LogicalPlan,
};

use crate::error::refuse;

const MAX_OPERATIONS: usize = 4000;

/// A subquery that is planned twice within one that is planned twice doubles the plan each time.
pub fn check_size(operations: usize) -> Result<()> {
    match operations {
        ..=MAX_OPERATIONS => Ok(()),
        _ => plan_err!(
            "the job has over {MAX_OPERATIONS} operations; make steps of the subqueries that are nested deepest"
        ),
    }
}

/// If there are several, the error names the outermost.
pub fn run(plan: &LogicalPlan) -> Result<()> {
    plan.apply(|plan| {
        let (name, advice) = match plan {
            _ if plan.contains_outer_reference() => (
                "this use of an outer query's column",
                "compare it in the WHERE of a subquery just below, or write a JOIN",
            ),
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::Unnest(_)
            | LogicalPlan::TableScan(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Distinct(_)
            | LogicalPlan::EmptyRelation(_)
            | LogicalPlan::Values(_)
            | LogicalPlan::SubqueryAlias(_) => return Ok(TreeNodeRecursion::Continue),
            LogicalPlan::AsOfJoin(_) => ("ASOF JOIN", "write JOIN ... FOR SYSTEM_TIME AS OF"),
            LogicalPlan::RecursiveQuery(_) => ("WITH RECURSIVE", "use a function step"),
            LogicalPlan::MaterializedCte(_) => ("MATERIALIZED", "make it a step of its own"),
            _ => ("this statement", "write one SELECT"),
        };
        refuse(name, advice)
    })
    .map(drop)
}
