//! Refuses the clauses that DataFusion's binder would silently ignore, and expressions too deep for it.

use std::ops::ControlFlow;

use datafusion::{
    common::{Result, plan_err},
    sql::sqlparser::ast::{self, Visit, Visitor},
};

use crate::error::refuse;

const MAX_DEPTH: usize = 200;

pub fn run(statement: &ast::Statement) -> Result<()> {
    statement.visit(&mut Checker { depth: 0 }).break_value().unwrap_or(Ok(()))
}

struct Checker {
    depth: usize,
}

impl Visitor for Checker {
    type Break = Result<()>;

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<Self::Break> {
        let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        let has_modifiers = !modifiers.is_empty();
        let clauses = [
            (has_modifiers, "GROUP BY ... WITH", "write GROUP BY ROLLUP (...) or CUBE (...)"),
            (select.prewhere.is_some(), "PREWHERE", "write WHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY", "use a function step"),
        ];
        let found = clauses.into_iter().find(|(is_present, ..)| *is_present);
        found.map_or(ControlFlow::Continue(()), |(_, name, advice)| ControlFlow::Break(refuse(name, advice)))
    }

    fn pre_visit_table_factor(&mut self, table: &ast::TableFactor) -> ControlFlow<Self::Break> {
        match table {
            ast::TableFactor::Table { sample: Some(_), .. } | ast::TableFactor::Derived { sample: Some(_), .. } => {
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
