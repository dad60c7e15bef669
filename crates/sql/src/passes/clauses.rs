//! Rewrites the clauses that DataFusion's binder lacks or misreads: FETCH, USING, grouping sets, and Flink's group windows.

use std::ops::ControlFlow;

use datafusion::{
    common::{DataFusionError, Result, plan_err},
    sql::sqlparser::{
        ast::{
            Expr, Fetch, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident, Join, JoinConstraint,
            JoinOperator, LimitClause, ObjectName, OrderBy, Query, Select, SelectItem, SetExpr, Statement, TableAlias,
            TableFactor, TableWithJoins, Value, VisitMut, VisitorMut,
        },
        dialect::GenericDialect,
        parser::{Parser, ParserError},
        tokenizer::Tokenizer,
    },
};

use crate::{
    error::refuse,
    functions::window::{WINDOW_COLUMNS, is_window},
};

pub fn run(statement: &mut Statement) -> Result<()> {
    statement.visit(&mut Clauses).break_value().map_or(Ok(()), Err)
}

struct Clauses;

impl VisitorMut for Clauses {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        let order = query.order_by.as_mut();
        let merged = if let SetExpr::Select(select) = &mut *query.body { using(select, order) } else { Ok(()) };
        merged.and_then(|()| fetch(query)).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        let grouped = group_windows(select);
        columns_as_sets(select);
        grouped.and_then(|()| using(select, None)).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

fn fetch(query: &mut Query) -> Result<()> {
    let Some(Fetch { with_ties, percent, quantity }) = query.fetch.take() else { return Ok(()) };
    let no_limit = LimitClause::LimitOffset { limit: None, offset: None, limit_by: Vec::new() };
    match query.limit_clause.get_or_insert(no_limit) {
        LimitClause::LimitOffset { limit: limit @ None, .. } if !with_ties && !percent => {
            *limit = Some(quantity.unwrap_or(Expr::value(Value::Number("1".into(), false))));
            Ok(())
        }
        _ => refuse("FETCH with TIES, PERCENT or LIMIT", "put a bound on RANK()"),
    }
}

/// Calls `change` on the expressions of `select` itself, inner ones first, and not on those of its subqueries.
fn change_own(select: &mut impl VisitMut, change: impl FnMut(&mut Expr)) {
    struct Own<F>(usize, F);
    impl<F: FnMut(&mut Expr)> VisitorMut for Own<F> {
        type Break = ();

        fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
            self.0 += 1;
            ControlFlow::Continue(())
        }

        fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
            self.0 -= 1;
            ControlFlow::Continue(())
        }

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
            (self.0 == 0).then(|| self.1(expr));
            ControlFlow::Continue(())
        }
    }
    let _ = select.visit(&mut Own(0, change));
}

fn function_name(expr: &Expr) -> Option<String> {
    let Expr::Function(call) = expr else { return None };
    Some(call.name.to_string().to_ascii_lowercase())
}

/// Makes `call` the call for a column of its window, which is of this `kind`.
fn as_window_column(call: &mut Expr, kind: &str, column: &str) {
    if let Expr::Function(call) = call
        && let FunctionArguments::List(list) = &mut call.args
    {
        call.name = ObjectName::from(vec![Ident::new(column)]);
        list.args.insert(
            0,
            FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::value(Value::SingleQuotedString(kind.into())))),
        );
    }
}

/// With `TUMBLE_START` or its kin in the query, `GROUP BY TUMBLE(...)` groups by all columns of the window.
fn group_windows(select: &mut Select) -> Result<()> {
    let mut is_used = false;
    change_own(select, |expr| {
        let name = function_name(expr).unwrap_or_default();
        let (kind, column) = match name.split_once('_') {
            Some((kind, "start")) => (kind, 0),
            Some((kind, "end")) => (kind, 1),
            Some((kind, "rowtime")) => (kind, 2),
            Some((kind, "proctime"))
                if is_window(kind)
                    && let Expr::Function(call) = expr
                    && let FunctionArguments::List(list) = &mut call.args =>
            {
                (call.name, list.args, is_used) = (ObjectName::from(vec![Ident::new("proctime")]), Vec::new(), true);
                return;
            }
            _ => return,
        };
        if is_window(kind) {
            as_window_column(expr, kind, WINDOW_COLUMNS[column]);
            is_used = true;
        }
    });
    if let GroupByExpr::Expressions(items, _) = &mut select.group_by
        && let Some((at, kind)) =
            items.iter().enumerate().find_map(|(at, it)| Some((at, function_name(it).filter(|it| is_window(it))?)))
        && is_used
    {
        let call = items.remove(at);
        items.extend(WINDOW_COLUMNS.map(|column| {
            let mut call = call.clone();
            as_window_column(&mut call, &kind, column);
            call
        }));
    } else if is_used {
        return plan_err!(
            "TUMBLE_START or its kin needs a GROUP BY with the same window, such as GROUP BY TUMBLE(...)"
        );
    }
    Ok(())
}

/// Makes each column beside a ROLLUP or its kin a set of its own. Otherwise DataFusion adds the columns that it
/// determines to every set, and those are then never null.
fn columns_as_sets(select: &mut Select) {
    if let GroupByExpr::Expressions(items, _) = &mut select.group_by
        && items.iter().any(|it| matches!(it, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_)))
    {
        for item in items {
            let position = item.to_string().parse::<usize>().ok().and_then(|position| position.checked_sub(1));
            let column = match position.and_then(|at| select.projection.get(at)) {
                Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) => expr,
                _ => &*item,
            };
            if matches!(column, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) {
                *item = Expr::GroupingSets(vec![vec![column.clone()]]);
            }
        }
    }
}

/// DataFusion cannot join a subquery without a name to a table with a column of the same name.
fn name_subqueries(select: &mut Select) {
    let tables = select.from.iter_mut().flat_map(|from| {
        std::iter::once(&mut from.relation).chain(from.joins.iter_mut().map(|join| &mut join.relation))
    });
    let tables: Vec<_> =
        tables.filter(|table| matches!(table, TableFactor::Table { .. } | TableFactor::Derived { .. })).collect();
    let is_join = tables.len() > 1;
    for (number, table) in tables.into_iter().enumerate().filter(|_| is_join) {
        if let TableFactor::Derived { alias: alias @ None, .. } = table {
            let name = Ident::new(format!("_{number}"));
            *alias = Some(TableAlias { name, columns: Vec::new(), explicit: true, at: None });
        }
    }
}

fn relation_name(table: &TableFactor) -> Option<String> {
    match table {
        TableFactor::Table { name, alias: None, .. } => Some(name.to_string()),
        TableFactor::Table { alias, .. } | TableFactor::Derived { alias, .. } => Some(alias.as_ref()?.name.to_string()),
        _ => None,
    }
}

/// Those in brackets too.
fn joins(from: &TableWithJoins) -> Vec<&Join> {
    let tables = std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation));
    let nested = tables.flat_map(|it| {
        if let TableFactor::NestedJoin { table_with_joins, .. } = it { joins(table_with_joins) } else { Vec::new() }
    });
    nested.chain(&from.joins).collect()
}

/// After USING, DataFusion takes an unqualified key from the left side, and that of `*` from the side whose name is first.
fn using(select: &mut Select, order: Option<&mut OrderBy>) -> Result<()> {
    use JoinOperator::*;
    name_subqueries(select);
    let has_wildcard = select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
    let mut outer = select.from.iter().flat_map(joins).filter_map(|join| match &join.join_operator {
        Left(by) | LeftOuter(by) if has_wildcard => Some(by),
        Right(by) | RightOuter(by) | FullOuter(by) => Some(by),
        _ => None,
    });
    let Some(by) = outer.find(|by| matches!(by, JoinConstraint::Using(_) | JoinConstraint::Natural)) else {
        return Ok(());
    };
    let has_options = select
        .projection
        .iter()
        .any(|it| matches!(it, SelectItem::Wildcard(options) if !options.to_string().is_empty()));
    let sides = match (select.from.as_slice(), by) {
        ([from], JoinConstraint::Using(keys)) if from.joins.len() == 1 && !has_options => {
            relation_name(&from.relation).zip(relation_name(&from.joins[0].relation)).zip(Some(keys.clone()))
        }
        _ => None,
    };
    let Some(((left, right), keys)) = sides else { return refuse("USING or NATURAL in this outer JOIN", "write ON") };
    let listed = keys.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let merged = keys.iter().map(|key| format!("coalesce({left}.{key}, {right}.{key}) AS {key}, ")).collect::<String>();
    let text = format!("SELECT {merged} {left}.* EXCEPT ({listed}), {right}.* EXCEPT ({listed})");
    // Without their positions in `text`, which an error would take for those in the user's SQL.
    let tokens = Tokenizer::new(&GenericDialect, &text).tokenize().map_err(ParserError::from)?;
    let SetExpr::Select(all) = *Parser::new(&GenericDialect).with_tokens(tokens).parse_query()?.body else {
        return Ok(());
    };
    let key = |expr: &Expr| {
        all.projection.iter().find(|item| {
            matches!((item, expr), (SelectItem::ExprWithAlias { alias, .. }, Expr::Identifier(name)) if alias.value.eq_ignore_ascii_case(&name.value))
        })
    };
    let items = std::mem::take(&mut select.projection).into_iter().flat_map(|item| match &item {
        SelectItem::Wildcard(_) => all.projection.clone(),
        SelectItem::UnnamedExpr(expr) => vec![key(expr).cloned().unwrap_or(item)],
        _ => vec![item],
    });
    select.projection = items.collect();
    let merge = |expr: &mut Expr| {
        if let Some(SelectItem::ExprWithAlias { expr: merged, .. }) = key(expr) {
            *expr = merged.clone();
        }
    };
    change_own(select, merge);
    order.into_iter().for_each(|order| change_own(order, merge));
    Ok(())
}
