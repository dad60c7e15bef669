//! Visits each query and expression of a statement, and rewrites it.

use std::ops::ControlFlow;

use datafusion::{
    common::{DataFusionError, Result},
    sql::sqlparser::ast::{
        Expr, Ident, NamedWindowExpr, OrderByKind, Query, Select, SelectItem, SetExpr, Statement, TableAlias,
        TableFactor, UnaryOperator, Value, VisitMut, VisitorMut,
    },
};

use super::{
    calls::{as_row, restore_number, restore_numbers, take},
    expression::{check_form, rewrite},
    interval, names,
};

pub fn run(statement: &mut Statement) -> Result<()> {
    statement.visit(&mut Rewriter { subqueries: 0 }).break_value().map_or(Ok(()), Err)
}

struct Rewriter {
    subqueries: usize,
}

fn flow(result: Result<()>) -> ControlFlow<DataFusionError> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for Rewriter {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        names::assign(select);

        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        for item in &mut select.projection {
            if let SelectItem::ExprWithAlias { expr, .. } = item {
                *expr = as_row(take(expr));
            }
        }
        for window in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = &mut window.1 {
                restore_numbers(&mut window.window_frame);
            }
        }
        ControlFlow::Continue(())
    }

    /// In HAVING, DataFusion would take a column of a nameless subquery for the item of SELECT that has its name.
    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        if let TableFactor::Derived { alias: alias @ None, .. } = table {
            self.subqueries += 1;
            let name = Ident::new(format!("subquery${}", self.subqueries));
            *alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        flow(finish_query(query))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        match expr {
            Expr::Interval(literal) => return flow(interval::normalize(literal)),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: inner } => {
                if let Expr::Value(value) = &**inner
                    && let Value::Number(digits, _) = &value.value
                {
                    *expr = Expr::value(Value::Number(format!("-{digits}"), false));
                }
            }
            other => return flow(check_form(other)),
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        flow(rewrite(take(expr)).map(|rewritten| *expr = rewritten))
    }
}

fn finish_query(query: &mut Query) -> Result<()> {
    restore_numbers(&mut query.limit_clause);
    restore_numbers(&mut query.fetch);
    if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|order| &mut order.kind) {
        keys.iter_mut().for_each(|key| restore_number(&mut key.expr));
    }
    // `relations` sees only what stands in FROM.
    for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
        if matches!(&*table.query.body, SetExpr::Select(select) if names::has_wildcard(select)) {
            *table.query = names::select_all(SetExpr::Query(table.query.clone()), "")?;
        }
    }
    if matches!(*query.body, SetExpr::SetOperation { .. } | SetExpr::Values(_)) {
        query.body = names::select_all(SetExpr::clone(&query.body), "")?.body;
    }
    Ok(())
}
