//! Rewrites relational operators as others, so that lowering has fewer to know.
//!
//! | Written | Planned as |
//! |---|---|
//! | `ORDER BY ... LIMIT`, `DISTINCT ON` | A bound on `ROW_NUMBER()` |
//! | `GROUPING SETS`, `ROLLUP`, `CUBE` | A copy of each row for each set, and one GROUP BY |
//! | `JOIN ... USING` | `JOIN ... ON` |

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{Column, NullEquality, Result, ScalarValue, plan_err, tree_node::Transformed},
    functions_window::expr_fn::row_number,
    logical_expr::{
        Aggregate, Distinct, DistinctOn, Expr, ExprFunctionExt, GroupingSet, Join, JoinConstraint, Limit, LogicalPlan,
        LogicalPlanBuilder, Operator, Projection, SortExpr, Window, WindowFrame, binary_expr, lit,
        utils::{conjunction, grouping_set_to_exprlist, powerset},
        when,
    },
};

use super::names::Names;

/// Each row is copied for every subset of them.
const MAX_CUBE_KEYS: usize = 12;

pub fn run(plan: LogicalPlan, names: &mut Names) -> Result<LogicalPlan> {
    let mut is_result = true;
    let plan = plan.transform_down_with_subqueries(|plan| {
        let orders_result = is_result;
        is_result &= matches!(plan, LogicalPlan::Projection(_));
        simplify(plan, orders_result, names).map(Transformed::yes)
    });
    Ok(plan?.data)
}

fn simplify(plan: LogicalPlan, is_result: bool, names: &mut Names) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Limit(limit) => limited(&limit, names),
        // The rows of a subquery have no order.
        LogicalPlan::Sort(sort) if !is_result => simplify(Arc::unwrap_or_clone(sort.input), false, names),
        LogicalPlan::Distinct(Distinct::On(DistinctOn { on_expr, select_expr, sort_expr, input, schema })) => {
            let order = sort_expr.into_iter().flatten().filter(|it| !on_expr.contains(&it.expr)).collect();
            let first = ranked(input, on_expr, order, |rank| rank.eq(lit(1_u64)), names)?;
            Projection::try_new_with_schema(select_expr, Arc::new(first), schema).map(LogicalPlan::Projection)
        }
        LogicalPlan::Aggregate(aggregate) => match aggregate.group_expr.as_slice() {
            [Expr::GroupingSet(sets)] => grouping_sets(&aggregate, &listed(sets)?, names),
            _ => Ok(LogicalPlan::Aggregate(aggregate)),
        },
        LogicalPlan::Join(join) => {
            let op = if join.null_equality == NullEquality::NullEqualsNull {
                Operator::IsNotDistinctFrom
            } else {
                Operator::Eq
            };
            let filter =
                conjunction(join.on.into_iter().map(|(left, right)| binary_expr(left, op, right)).chain(join.filter));
            Ok(LogicalPlan::Join(Join { on: Vec::new(), filter, join_constraint: JoinConstraint::On, ..join }))
        }
        other => Ok(other),
    }
}

pub fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// A projection that leaves `exprs` as they are.
pub fn project(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(exprs, Arc::new(input)).map(LogicalPlan::Projection)
}

/// The rows of `input` whose number within their `partition` is `wanted`, with that number as a further column.
fn ranked(
    input: Arc<LogicalPlan>,
    partition: Vec<Expr>,
    order: Vec<SortExpr>,
    wanted: impl Fn(Expr) -> Expr,
    names: &mut Names,
) -> Result<LogicalPlan> {
    let (call, rank) =
        names.name(row_number().partition_by(partition).order_by(order).window_frame(WindowFrame::new(None)).build()?);
    LogicalPlanBuilder::from(LogicalPlan::Window(Window::try_new(vec![call], input)?)).filter(wanted(rank))?.build()
}

fn limited(limit: &Limit, names: &mut Names) -> Result<LogicalPlan> {
    let count = |expr: &Option<Box<Expr>>| match expr
        .as_deref()
        .map(|it| it.as_literal().map(|it| it.cast_to(&DataType::UInt64)))
    {
        None => Ok(None),
        Some(Some(Ok(ScalarValue::UInt64(count)))) => Ok(count),
        _ => plan_err!("LIMIT and OFFSET take a whole number of rows"),
    };
    let (skip, fetch) = (count(&limit.skip)?.unwrap_or(0), count(&limit.fetch)?);
    let (sort, selected) = match &*limit.input {
        LogicalPlan::Projection(it) if matches!(*it.input, LogicalPlan::Sort(_)) => (&it.input, it.expr.clone()),
        other => (&limit.input, columns_of(other)),
    };
    let (input, order) =
        if let LogicalPlan::Sort(sort) = &**sort { (&sort.input, sort.expr.clone()) } else { (sort, Vec::new()) };
    let wanted = |rank: Expr| {
        let within = fetch.map(|fetch| rank.clone().lt_eq(lit(skip.saturating_add(fetch))));
        conjunction(within.into_iter().chain((skip > 0).then(|| rank.gt(lit(skip))))).unwrap_or(lit(true))
    };
    project(ranked(input.clone(), Vec::new(), order, wanted, names)?, selected)
}

fn listed(sets: &GroupingSet) -> Result<Vec<Vec<Expr>>> {
    Ok(match sets {
        GroupingSet::GroupingSets(sets) => sets.clone(),
        GroupingSet::Rollup(keys) => (0..=keys.len()).rev().map(|count| keys[..count].to_vec()).collect(),
        GroupingSet::Cube(keys) if keys.len() > MAX_CUBE_KEYS => {
            return plan_err!("CUBE takes at most {MAX_CUBE_KEYS} items");
        }
        GroupingSet::Cube(keys) => powerset(keys)?.into_iter().map(|set| set.into_iter().cloned().collect()).collect(),
    })
}

fn grouping_sets(aggregate: &Aggregate, sets: &[Vec<Expr>], names: &mut Names) -> Result<LogicalPlan> {
    let numbers = (0..sets.len() as i64).map(ScalarValue::from).collect::<Vec<_>>();
    let (list, set) = names.name(lit(ScalarValue::List(ScalarValue::new_list_nullable(&numbers, &DataType::Int64))));
    let copies = project(LogicalPlan::clone(&aggregate.input), [columns_of(&aggregate.input), vec![list]].concat())?;
    let copies =
        LogicalPlanBuilder::from(copies).unnest_column(Column::from_name(set.schema_name().to_string()))?.build()?;
    let is_in_set = |key: &Expr| {
        let numbers = sets.iter().zip(0_i64..).filter(|(set, _)| set.contains(key)).map(|(_, number)| lit(number));
        set.clone().in_list(numbers.collect(), false)
    };
    let (mut keys, mut aggregates, mut selected) = (vec![set.clone()], Vec::new(), Vec::new());
    let all = grouping_set_to_exprlist(&aggregate.group_expr)?;
    for &key in &all {
        // A key that is in every set stays as it is, so that a window is still known for one.
        let is_in_all = sets.iter().all(|set| set.contains(key));
        let (key, column) =
            names.name(if is_in_all { key.clone() } else { when(is_in_set(key), key.clone()).end()? });
        keys.push(key);
        selected.push(column);
    }
    selected.push(set.clone());
    for expr in &aggregate.aggr_expr {
        selected.push(match expr.clone().unalias() {
            Expr::AggregateFunction(call) if call.func.name() == "grouping" => {
                if let Some(other) = call.params.args.iter().find(|key| !all.contains(key)) {
                    return plan_err!("grouping() takes items of GROUP BY, which `{other}` is not");
                }
                let bits = call.params.args.iter().rev().zip(0..31);
                let bits = bits.map(|(key, bit)| when(is_in_set(key), lit(0_i32)).otherwise(lit(1_i32 << bit)));
                bits.collect::<Result<Vec<_>>>()?.into_iter().reduce(|sum, bit| sum + bit).unwrap_or(lit(0_i32))
            }
            other => {
                let (call, column) = names.name(other);
                aggregates.push(call);
                column
            }
        });
    }
    let named = selected.into_iter().zip(aggregate.schema.iter());
    let named = named.map(|(expr, (table, field))| expr.alias_qualified(table.cloned(), field.name())).collect();
    project(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(copies), keys, aggregates)?), named)
}
