//! The names of a query's columns: `EXPR$2` for an expression in the third place, and `id0` for a second `id`.

use std::collections::BTreeSet;

use datafusion::{
    common::{Result, internal_err},
    sql::sqlparser::{
        ast::{Expr, Ident, Query, Select, SelectItem, SetExpr, TableFactor},
        parser::Parser,
    },
};

use crate::dialect;

/// The alias of a subquery that DataFusion is to plan by itself.
pub const PLAIN: &str = "_flink_plain";
/// Ends the real name in one that is kept apart from those that `*` stands for. An expression has no real name.
const UNSETTLED: char = '\u{1}';

pub fn has_wildcard(select: &Select) -> bool {
    select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)))
}

pub fn assign(select: &mut Select) {
    let (has_wildcard, mut taken) = (has_wildcard(select), BTreeSet::new());
    for (at, item) in select.projection.iter_mut().enumerate() {
        match item {
            SelectItem::ExprWithAlias { alias, .. } if !has_wildcard => {
                alias.value = settle(&alias.value, at, &mut taken)
            }
            SelectItem::UnnamedExpr(expr) => {
                let unsettled = format!("{}{UNSETTLED}{at}", own_name(expr).unwrap_or_default());
                let name = if has_wildcard { unsettled } else { settle(&unsettled, at, &mut taken) };
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::with_quote('`', name) };
            }
            _ => {}
        }
    }
}

fn own_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Identifier(name) => Some(&name.value),
        Expr::CompoundIdentifier(names) => Some(&names.last()?.value),
        Expr::Nested(inner) => own_name(inner),
        _ => None,
    }
}

/// The name of the column at this place, which is not one of those already `taken`.
pub fn settle(name: &str, at: usize, taken: &mut BTreeSet<String>) -> String {
    let wanted = match name.split_once(UNSETTLED) {
        Some(("", _)) => format!("EXPR${at}"),
        Some((name, _)) => name.to_owned(),
        None => name.to_owned(),
    };
    let mut names = std::iter::once(wanted.clone()).chain((0..).map(|number| format!("{wanted}{number}")));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// `SELECT * FROM (body) alias`.
pub fn select_all(body: SetExpr, alias: &str) -> Result<Query> {
    let sql = format!("SELECT * FROM (SELECT 1) {alias}");
    let mut query = Parser::new(dialect::SYNTAX).try_with_sql(&sql)?.parse_query()?;
    if let SetExpr::Select(select) = &mut *query.body
        && let TableFactor::Derived { subquery, .. } = &mut select.from[0].relation
    {
        match body {
            SetExpr::Query(whole) => *subquery = whole,
            other => *subquery.body = other,
        }
    }
    Ok(*query)
}

pub fn plain_subquery(body: SetExpr) -> Result<TableFactor> {
    match *select_all(body, PLAIN)?.body {
        SetExpr::Select(mut select) => Ok(select.from.remove(0).relation),
        other => internal_err!("{other} is not a SELECT"),
    }
}
