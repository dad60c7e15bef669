//! Lists the names in a query, each with where it stands.

use std::{collections::BTreeSet, convert::Infallible, ops::ControlFlow};

use datafusion::sql::sqlparser::{
    ast::{
        AccessExpr, Expr, Ident, JoinConstraint, JoinOperator, ObjectName, Query, Select, Subscript, Value, Visit,
        Visitor,
    },
    tokenizer::Location,
};

use crate::{catalog::Catalog, passes::syntax_tree};

/// The parts of a name with dots.
pub type Path = Vec<Ident>;

#[derive(Default)]
pub struct Mentions {
    /// Each goes on to the fields that are taken from the column, as in `items[1].price`.
    pub columns: Vec<Path>,
    pub tables: Vec<Path>,
    pub functions: Vec<Path>,
    /// The names that a WITH defines.
    pub defined: Vec<String>,
    pub selects: usize,
    /// Where the fields after a subscript stand. The parser takes each for an expression of its own.
    fields: BTreeSet<Location>,
}

impl Mentions {
    /// Empty if `sql` cannot be parsed.
    pub fn of(sql: &str, catalog: &Catalog) -> Self {
        let mut mentions = Self::default();
        if let Ok(statement) = syntax_tree::run(sql, catalog) {
            let _ = statement.visit(&mut mentions);
        }
        mentions
    }
}

fn path(name: &ObjectName) -> Path {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

fn field(access: &AccessExpr) -> Option<Ident> {
    match access {
        AccessExpr::Dot(Expr::Identifier(name)) => Some(name.clone()),
        AccessExpr::Subscript(Subscript::Index { index: Expr::Value(key) }) => match &key.value {
            Value::SingleQuotedString(name) => Some(Ident::with_quote_and_span('\'', key.span, name)),
            _ => None,
        },
        _ => None,
    }
}

impl Visitor for Mentions {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        self.defined.extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|it| it.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Infallible> {
        use JoinOperator::*;
        self.selects += 1;
        for join in select.from.iter().flat_map(|from| &from.joins) {
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) =
                &join.join_operator
                && let JoinConstraint::Using(columns) = on
            {
                self.columns.extend(columns.iter().map(path));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Infallible> {
        self.tables.push(path(name));
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Infallible> {
        match expr {
            Expr::Identifier(name) if !self.fields.contains(&name.span.start) => self.columns.push(vec![name.clone()]),
            Expr::CompoundIdentifier(names) => self.columns.push(names.clone()),
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.fields.extend(access_chain.iter().filter_map(field).map(|name| name.span.start));
                let root = if let Expr::Identifier(name) = &**root { name.clone() } else { Ident::new("") };
                self.columns.push([root].into_iter().chain(access_chain.iter().filter_map(field)).collect());
            }
            Expr::Function(call) => self.functions.push(path(&call.name)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
