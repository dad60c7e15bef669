//! Runs DataFusion's analyzer, which adds the implicit casts that the typing pass left to it.

use datafusion::{common::Result, logical_expr::LogicalPlan, optimizer::Analyzer};

use crate::catalog::Catalog;

pub fn run(plan: LogicalPlan, catalog: &Catalog) -> Result<LogicalPlan> {
    Analyzer::new().execute_and_check(plan, &catalog.options, |_, _| {})
}
