//! Plans `UNNEST` in FROM, which DataFusion would make a correlated join of.
//!
//! While binding, the relation becomes a projection of `_element(array)`. [`run`] then puts DataFusion's `Unnest`
//! in the place of the join, as if the SQL had `unnest(array)` in its SELECT list.

use std::{
    ops::ControlFlow,
    sync::{Arc, LazyLock},
};

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        Column, DFSchema, NullHandling, Result, UnnestOptions,
        metadata::FieldMetadata,
        plan_err,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    functions::core::expr_fn::get_field,
    functions_nested::expr_fn::map_entries,
    logical_expr::{
        Expr, ExprSchemable, Join, JoinType, LogicalPlan, LogicalPlanBuilder, lit,
        planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning},
    },
    sql::sqlparser::ast::{self, AccessExpr, FunctionArg, FunctionArgExpr, TableAlias, TableFactor},
};

use super::unnest_functions::{ELEMENT, element, ordinals};
use crate::{error::refuse, flink::types::Type, types};

/// The column that holds the array, and then its element.
pub const FIRST_ARRAY: &str = "__unnest";

pub fn planners() -> &'static [Arc<dyn RelationPlanner>] {
    static PLANNERS: LazyLock<[Arc<dyn RelationPlanner>; 1]> = LazyLock::new(|| [Arc::new(UnnestPlanner)]);
    &*PLANNERS
}

#[derive(Debug)]
struct UnnestPlanner;

impl RelationPlanner for UnnestPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let (arguments, with_ordinality, alias) = match relation {
            TableFactor::UNNEST { with_offset: true, .. } => return refuse("WITH OFFSET", "write WITH ORDINALITY"),
            TableFactor::UNNEST { array_exprs, with_ordinality, alias, .. } => (array_exprs, with_ordinality, alias),
            TableFactor::Function { name, args, with_ordinality, alias, .. }
                if name.to_string().eq_ignore_ascii_case("unnest") =>
            {
                (args.into_iter().map(plain_argument).collect::<Result<_>>()?, with_ordinality, alias)
            }
            other => return Ok(RelationPlanning::Original(Box::new(other))),
        };
        let Ok([argument]) = <[_; 1]>::try_from(arguments) else {
            return plan_err!("UNNEST in FROM takes one array; to pair two, write `SELECT unnest(a), unnest(b)`");
        };
        let array = bind_array(argument, context)?;
        let mut columns = element_columns(&array, alias.as_ref(), with_ordinality, context)?;
        columns.extend(with_ordinality.then(|| element(ordinals(array)).alias("ordinality")));
        let plan = LogicalPlanBuilder::empty(true).project(columns)?.build()?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }
}

fn plain_argument(argument: FunctionArg) -> Result<ast::Expr> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        other => plan_err!("UNNEST takes an array, not `{other}`"),
    }
}

/// The array, or the entries of the map, that `argument` computes from the tables before it.
fn bind_array(mut argument: ast::Expr, context: &mut dyn RelationPlannerContext) -> Result<Expr> {
    let no_columns = DFSchema::empty();
    // DataFusion finds no field in a column of an outer table, unless it is written `device['tags']`.
    let _ = ast::visit_expressions_mut(&mut argument, |expr| {
        if let ast::Expr::CompoundIdentifier(names) = expr {
            let column = |length: usize| match &names[..length] {
                [name] => ast::Expr::Identifier(name.clone()),
                names => ast::Expr::CompoundIdentifier(names.to_vec()),
            };
            let is_column = |length: &usize| {
                matches!(
                    context.sql_expr_to_logical_expr(column(*length), &no_columns),
                    Ok(Expr::OuterReferenceColumn(..))
                )
            };
            if let Some(length) = [2, 1].into_iter().find(is_column).filter(|length| *length < names.len()) {
                let fields = names[length..].iter().map(|name| {
                    let index = ast::Expr::value(ast::Value::SingleQuotedString(context.normalize_ident(name.clone())));
                    AccessExpr::Subscript(ast::Subscript::Index { index })
                });
                *expr =
                    ast::Expr::CompoundFieldAccess { root: Box::new(column(length)), access_chain: fields.collect() };
            }
        }
        ControlFlow::<()>::Continue(())
    });
    let bound = context.sql_to_expr(argument, &no_columns)?;
    match bound.get_type(&no_columns)? {
        DataType::List(_) => Ok(bound),
        DataType::Map(..) => Ok(map_entries(bound)),
        other => {
            plan_err!(
                "UNNEST takes an ARRAY or a MAP, not {}; for an array in JSON, declare its column as in `ROW<tags \
                 ARRAY<TEXT>>`",
                types::name(&other)
            )
        }
    }
}

/// An element that is a ROW gives a column for each field, unless the alias names just one column for it.
fn element_columns(
    array: &Expr,
    alias: Option<&TableAlias>,
    with_ordinality: bool,
    context: &dyn RelationPlannerContext,
) -> Result<Vec<Expr>> {
    let element = element(array.clone());
    let names_one = alias.is_some_and(|alias| alias.columns.len() == 1 + usize::from(with_ordinality));
    // In Flink's dialect, a column's metadata may say more of its type.
    let whole = match array {
        Expr::ScalarFunction(call) if call.name() == "map_entries" => &call.args[0],
        other => other,
    };
    let kind = Type::of(&whole.to_field(&DFSchema::empty())?.1).element().unwrap_or(Type::Null);
    let named = |value: Expr, name: &str, kind: &Type| {
        value.alias_with_metadata(name, Some(FieldMetadata::from(&kind.field(name))).filter(|it| !it.is_empty()))
    };
    Ok(match (element.get_type(&DFSchema::empty())?, &kind) {
        (DataType::Struct(_), Type::Row(fields)) if !names_one || fields.len() == 1 => {
            fields.iter().map(|(name, kind)| named(get_field(element.clone(), name.as_str()), name, kind)).collect()
        }
        _ => {
            let name = alias.map_or("unnest".into(), |alias| context.normalize_ident(alias.name.clone()));
            vec![named(element, &name, &kind)]
        }
    })
}

pub fn run(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = plan.transform_up_with_subqueries(|plan| match &plan {
        LogicalPlan::Join(join) if let Some(columns) = unnested_columns(&join.right) => {
            replace_join(join, columns).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(plan)),
    });
    Ok(plan?.data.transform_up_with_subqueries(replace_alone)?.data)
}

/// An UNNEST that follows no table is joined to one row without columns.
fn replace_alone(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let Some(columns) = unnested_columns(&plan) else { return Ok(Transformed::no(plan)) };
    if plan.contains_outer_reference() {
        return refuse("UNNEST of an outer query's column", "write CROSS JOIN UNNEST(...) in that query's FROM");
    }
    match LogicalPlanBuilder::empty(true).cross_join(plan.clone())?.build()? {
        LogicalPlan::Join(join) => replace_join(&join, columns).map(Transformed::yes),
        _ => Ok(Transformed::no(plan)),
    }
}

/// If `plan` is an UNNEST under its aliases, its columns.
fn unnested_columns(plan: &LogicalPlan) -> Option<&[Expr]> {
    let is_renamed = |expr: &Expr| expr.clone().unalias().try_as_col().is_some();
    match plan {
        LogicalPlan::SubqueryAlias(alias) => unnested_columns(&alias.input),
        LogicalPlan::Subquery(subquery) => unnested_columns(&subquery.subquery),
        LogicalPlan::Projection(outer) if outer.expr.iter().all(is_renamed) => {
            let inner = outer.input.schema().columns();
            let is_in_order =
                outer.expr.iter().map(|expr| expr.clone().unalias()).eq(inner.into_iter().map(Expr::Column));
            unnested_columns(&outer.input).filter(|_| is_in_order)
        }
        LogicalPlan::Projection(inner) if matches!(*inner.input, LogicalPlan::EmptyRelation(_)) => {
            inner.expr.iter().all(|expr| !arrays_in(expr).is_empty()).then_some(&inner.expr)
        }
        _ => None,
    }
}

/// The arguments of `_element` in `expr`.
fn arrays_in(expr: &Expr) -> Vec<&Expr> {
    let mut arrays = Vec::new();
    let _ = expr.apply(|expr| {
        arrays.extend(array_of(expr));
        Ok(TreeNodeRecursion::Continue)
    });
    arrays
}

fn array_of(expr: &Expr) -> Option<&Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.args.first().filter(|_| call.name() == ELEMENT)
}

fn replace_join(join: &Join, columns: &[Expr]) -> Result<LogicalPlan> {
    let condition = join.filter.clone().filter(|condition| *condition != lit(true));
    let null_handling = match join.join_type {
        _ if !join.on.is_empty() => {
            return refuse("USING or NATURAL with UNNEST", "write CROSS JOIN, and filter with WHERE");
        }
        JoinType::Inner => NullHandling::Drop,
        JoinType::Left if condition.is_none() => NullHandling::PreserveAndExpandEmpty,
        _ => return refuse("this JOIN with UNNEST", "write CROSS JOIN UNNEST(...), or LEFT JOIN UNNEST(...) ON TRUE"),
    };
    let mut arrays: Vec<_> = columns.iter().flat_map(arrays_in).collect();
    arrays.dedup();
    let place = |array: &Expr| Column::from_name(if array == arrays[0] { FIRST_ARRAY } else { "__ordinals" });
    let left = || join.left.schema().columns().into_iter().map(Expr::Column);

    let inner = arrays.iter().map(|&array| {
        let local = array.clone().transform(|expr| match expr {
            Expr::OuterReferenceColumn(_, column) => Ok(Transformed::yes(Expr::Column(column))),
            other => Ok(Transformed::no(other)),
        });
        Ok(local?.data.alias(place(array).name))
    });
    let outer = columns.iter().zip(join.right.schema().iter()).map(|(column, (table, field))| {
        let column = column.clone().unalias().transform_down(|expr| match array_of(&expr) {
            Some(array) => Ok(Transformed::yes(Expr::Column(place(array)))),
            None => Ok(Transformed::no(expr)),
        });
        Ok(column?.data.alias_qualified(table.cloned(), field.name()))
    });
    let places = arrays.iter().map(|&array| place(array)).collect();
    let plan = LogicalPlanBuilder::from(join.left.clone())
        .project(left().chain(inner.collect::<Result<Vec<_>>>()?))?
        .unnest_columns_with_options(places, UnnestOptions::new().with_null_handling(null_handling))?
        .project(left().chain(outer.collect::<Result<Vec<_>>>()?))?;
    match condition {
        Some(condition) => plan.filter(condition)?.build(),
        None => plan.build(),
    }
}
