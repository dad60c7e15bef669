//! Resolves the names in a syntax tree against the catalog, which gives DataFusion's logical plan.

mod adjust;

use datafusion::{
    common::Result,
    logical_expr::LogicalPlan,
    sql::{planner::SqlToRel, sqlparser::ast::Statement},
};
use streamjob_api::Dialect;

use crate::{
    catalog::{Catalog, Typing},
    flink::{relations, syntax::rewrite},
    functions::long_number,
};

pub fn run(mut statement: Statement, catalog: &Catalog) -> Result<LogicalPlan> {
    if catalog.dialect == Dialect::Flink {
        rewrite::run(&mut statement)?;
        return relations::finish(SqlToRel::new(catalog).sql_statement_to_plan(statement)?);
    }
    if catalog.typing == Typing::Exact {
        long_number::wrap_all(&mut statement)?;
    }
    adjust::run(&mut statement, catalog);
    SqlToRel::new(catalog).sql_statement_to_plan(statement)
}
