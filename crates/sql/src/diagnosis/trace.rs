//! Finds the expression that an error comes from, by binding the query again with a marker around each.
//!
//! Expression number 7 becomes `_trace(_trace('7'), expression)`. The binder plans arguments from left to right, so
//! the inner call tells that it enters the expression, and the outer one that it has bound it.

use std::{
    convert::Infallible,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchema, DFSchemaRef, DataFusionError, Result, internal_err, tree_node::TreeNode},
    logical_expr::{
        Expr, ExprSchemable, ScalarUDF,
        planner::{ExprPlanner, PlannerResult, RawScalarExpr},
    },
    optimizer::analyzer::type_coercion::TypeCoercionRewriter,
    sql::sqlparser::ast::{self, Spanned, Visit, VisitMut, Visitor, VisitorMut},
};
use streamjob_api::Position;

use crate::{
    catalog::Catalog,
    error::error_message,
    expr::compile::compile,
    flink::syntax::calls::{TRACE, named_call, take, text},
    functions::{scalar::Function, window},
    passes::{bind, syntax_tree},
};

/// Each expression is compiled by itself, which takes too long for more.
const MAX_EXPRESSIONS: usize = 500;

/// The start of the innermost expression of `sql` that gives `error`.
pub fn culprit(error: &DataFusionError, sql: &str, catalog: &Catalog) -> Option<Position> {
    let (mut statement, mut marked) = (syntax_tree::run(sql, catalog).ok()?, Marker(Vec::new()));
    let _ = VisitMut::visit(&mut statement, &mut marked);
    if marked.0.len() > MAX_EXPRESSIONS {
        return None;
    }
    let recorder = Arc::new(Recorder::default());
    let function = Function::new(TRACE, DataType::Null, |_| internal_err!("a marker was not planned"));
    let traced = bind::run(statement, &catalog.with_function(ScalarUDF::new_from_impl(function), recorder.clone()));

    let (trace, wanted) = (recorder.0.lock().ok()?, error_message(error));
    let is_same = |error: DataFusionError| error_message(&error) == wanted;
    // The binder leaves most types and all values for later, so it may have gone on past the expression.
    let failing = trace.bound.iter().find(|(_, expr, schema)| check(expr, schema, catalog).is_err_and(is_same));
    let number = failing.map(|(number, ..)| number).or(trace.open.last().filter(|_| traced.is_err_and(is_same)))?;
    *marked.0.get(*number)?
}

/// Does to one expression what the passes after binding do to all.
fn check(expr: &Expr, schema: &DFSchemaRef, catalog: &Catalog) -> Result<()> {
    expr.get_type(schema)?;
    let typed = expr.clone().rewrite(&mut TypeCoercionRewriter::new(schema))?.data;
    // Whether a window or a subquery is allowed depends on where it stands.
    let depends_on_place = typed.exists(|expr| {
        Ok(match expr {
            Expr::ScalarFunction(call) => window::functions().any(|marker| marker.name() == call.name()),
            Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) | Expr::SetComparison(_) => true,
            other => matches!(other, Expr::AggregateFunction(_) | Expr::WindowFunction(_) | Expr::Unnest(_)),
        })
    })?;
    if depends_on_place { Ok(()) } else { compile(&typed, schema, catalog).map(drop) }
}

/// Puts the markers in, and holds where each expression starts.
struct Marker(Vec<Option<Position>>);

impl VisitorMut for Marker {
    type Break = Infallible;

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Self::Break> {
        use ast::Expr::*;
        // The binder knows these by their form.
        let is_kept = matches!(
            expr,
            Identifier(_) | CompoundIdentifier(_) | Value(_) | Interval(_) | Tuple(_) | Nested(_) | Wildcard(_)
        ) || matches!(expr, QualifiedWildcard(..) | Rollup(_) | Cube(_) | GroupingSets(_));
        if !is_kept && self.0.len() <= MAX_EXPRESSIONS {
            // An error within a subquery may be far from its start.
            let has_subquery = Visit::visit(expr, &mut SubqueryFinder).is_break();
            self.0.push(super::location::position(expr.span().start).filter(|_| !has_subquery));
            *expr = named_call(TRACE, [named_call(TRACE, [text(self.0.len() - 1)]), take(expr)]);
        }
        ControlFlow::Continue(())
    }
}

struct SubqueryFinder;

impl Visitor for SubqueryFinder {
    type Break = ();

    fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

#[derive(Debug, Default)]
struct Trace {
    /// The expressions that the binder is within, the innermost last.
    open: Vec<usize>,
    /// Each after its operands, with the columns that it can name.
    bound: Vec<(usize, Expr, DFSchemaRef)>,
}

/// Takes the markers out again.
#[derive(Debug, Default)]
struct Recorder(Mutex<Trace>);

impl ExprPlanner for Recorder {
    fn plan_scalar(&self, call: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        let number = call.args.first().and_then(|number| number.as_literal()?.try_as_str()??.parse().ok());
        let (TRACE, Some(number), Ok(mut trace)) = (call.func.name(), number, self.0.lock()) else {
            return Ok(PlannerResult::Original(call));
        };
        if let Some(expr) = call.args.get(1) {
            trace.open.pop();
            trace.bound.push((number, expr.clone(), Arc::new(schema.clone())));
        } else {
            trace.open.push(number);
        }
        Ok(PlannerResult::Planned(call.args.last().cloned().unwrap_or_default()))
    }
}
