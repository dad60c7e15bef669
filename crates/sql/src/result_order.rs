//! The last `ORDER BY` and `LIMIT` of a query whose result is shown as a table. A stream has no order, so the table
//! is sorted where it is shown.

use datafusion::{
    arrow::{compute::SortOptions, datatypes::Schema},
    sql::sqlparser::{
        ast::{Distinct, Expr, LimitClause, OrderByExpr, OrderByKind, OrderBySort, Query, SelectItem, Statement},
        keywords::Keyword,
        tokenizer::Token,
    },
};
use streamjob_api::Dialect;
use streamjob_batch::find_name;

use crate::{passes::parse, planner::on_own_thread, statements};

#[derive(Default)]
pub struct ResultOrder {
    /// The query, without an `ORDER BY` that only sorts.
    pub sql: String,
    pub limit: Option<usize>,
    keys: Vec<Key>,
}

struct Key {
    text: String,
    /// A column of the result with this name comes before the one at `position`.
    name: Option<String>,
    position: Option<usize>,
    options: SortOptions,
}

impl ResultOrder {
    /// A query that cannot be parsed is left as it is, for the planner to refuse.
    pub fn of(sql: &str, dialect: Dialect) -> Self {
        let find = || match parse::run(sql, dialect) {
            Ok(Statement::Query(query)) => Self::of_query(sql, &query, dialect),
            _ => None,
        };
        let found = on_own_thread(|| Ok(find())).into_iter().flatten().flatten().next();
        found.unwrap_or_else(|| Self { sql: sql.into(), ..Self::default() })
    }

    fn of_query(sql: &str, query: &Query, dialect: Dialect) -> Option<Self> {
        let limit = match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, .. }) => limit.as_ref(),
            Some(LimitClause::OffsetCommaLimit { limit, .. }) => Some(limit),
            None => query.fetch.as_ref().and_then(|fetch| fetch.quantity.as_ref()),
        };
        let keys: Vec<_> = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(keys)) => {
                keys.iter().map(|key| Key::new(key, query, dialect)).collect::<Option<_>>()?
            }
            _ => Vec::new(),
        };
        let chooses_rows = query.body.as_select().is_some_and(|it| matches!(it.distinct, Some(Distinct::On(_))));
        let only_sorts = !keys.is_empty() && !chooses_rows && query.limit_clause.is_none() && query.fetch.is_none();
        let sql = if only_sorts { before_order_by(sql)? } else { sql.into() };
        Some(Self { sql, limit: limit.and_then(number), keys })
    }

    /// The columns of the result by which it is sorted.
    pub fn columns(&self, result: &Schema) -> Result<Vec<(usize, SortOptions)>, String> {
        let names = result.fields().iter().map(|field| field.name().as_str());
        let column = |key: &Key| {
            let named = key.name.as_ref().and_then(|name| find_name(names.clone(), name));
            let column = named.or(key.position).filter(|column| *column < result.fields().len());
            column.map(|column| (column, key.options)).ok_or_else(|| {
                let names = Vec::from_iter(names.clone()).join(", ");
                format!("ORDER BY {} names no column of the result; select it, or write one of: {names}", key.text)
            })
        };
        self.keys.iter().map(column).collect()
    }
}

impl Key {
    fn new(key: &OrderByExpr, query: &Query, dialect: Dialect) -> Option<Self> {
        // After a wildcard, an item's position is not known.
        let items = query.body.as_select().into_iter().flat_map(|select| &select.projection);
        let mut selected = items.map_while(|item| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
            _ => None,
        });
        let position = match number(&key.expr) {
            Some(number) => number.checked_sub(1),
            None => selected.position(|expr| *expr == key.expr),
        };
        let name = match &key.expr {
            Expr::Identifier(name) if name.quote_style.is_some() || dialect == Dialect::Flink => {
                Some(name.value.clone())
            }
            Expr::Identifier(name) => Some(name.value.to_lowercase()),
            _ => None,
        };
        let descending = match key.options.sort {
            Some(OrderBySort::Using(_)) => return None,
            ref sort => *sort == Some(OrderBySort::Desc),
        };
        // In Flink a null is the least value, and in DataFusion the greatest.
        let nulls_first = key.options.nulls_first.unwrap_or(descending != (dialect == Dialect::Flink));
        Some(Self { text: key.expr.to_string(), name, position, options: SortOptions { descending, nulls_first } })
    }
}

fn number(expr: &Expr) -> Option<usize> {
    if let Expr::Value(value) = expr { value.to_string().parse().ok() } else { None }
}

/// `sql` up to its last `ORDER` that is in no brackets.
fn before_order_by(sql: &str) -> Option<String> {
    let (mut depth, mut found) = (0, None);
    for (at, token) in statements::tokens(sql)? {
        match token {
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            Token::Word(word) if depth == 0 && word.keyword == Keyword::ORDER => found = Some(at),
            _ => {}
        }
    }
    Some(sql[..found?].into())
}
