//! Takes the conditions that read an outer query's columns out of a subquery, so that they can be a join's.

use std::sync::Arc;

use datafusion::{
    common::{
        NullEquality, Result,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    logical_expr::{
        Aggregate, BinaryExpr, Distinct, Expr, Filter, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder,
        Operator, Window, binary_expr,
        utils::{conjunction, split_conjunction_owned},
    },
};

use crate::{
    error::refuse,
    passes::{
        names::Names,
        simplify::{columns_of, project},
    },
};

/// A subquery without its conditions on the outer query.
pub struct Pulled {
    pub plan: LogicalPlan,
    /// They read the outer query's columns, and of `plan` only `columns`.
    pub conditions: Vec<Expr>,
    /// Those that were added to `plan` for the conditions.
    pub columns: Vec<Expr>,
}

pub fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}

/// `expr` with the columns of `outer` as its own.
pub fn localize(expr: Expr, outer: &LogicalPlan) -> Result<Expr> {
    let local = expr.transform(|expr| match expr {
        Expr::OuterReferenceColumn(_, column) if outer.schema().has_column(&column) => {
            Ok(Transformed::yes(Expr::Column(column)))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(local?.data)
}

pub fn join(left: LogicalPlan, right: LogicalPlan, kind: JoinType, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let (on, nulls) = (JoinConstraint::On, NullEquality::NullEqualsNothing);
    Join::try_new(Arc::new(left), Arc::new(right), Vec::new(), conjunction(conditions), kind, on, nulls, false)
        .map(LogicalPlan::Join)
}

pub fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(input)).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

fn unsupported<T>() -> Result<T> {
    refuse("this use of an outer query's column", "compare it in the WHERE of a subquery just below, or write a JOIN")
}

/// `outer` gives the rows of the query around `plan`.
pub fn pull_up(plan: &LogicalPlan, outer: &LogicalPlan, names: &mut Names) -> Result<Pulled> {
    if !is_correlated(plan) {
        return Ok(Pulled { plan: plan.clone(), conditions: Vec::new(), columns: Vec::new() });
    }
    match plan {
        LogicalPlan::Filter(filter) => pull_up(&filter.input, outer, names)?.filter(filter.predicate.clone(), names),
        LogicalPlan::Join(plan) if plan.null_equality == NullEquality::NullEqualsNothing => {
            let (left, right) = (pull_up(&plan.left, outer, names)?, pull_up(&plan.right, outer, names)?);
            let (conditions, columns) =
                ([left.conditions, right.conditions].concat(), [left.columns, right.columns].concat());
            let is_left_only = !is_correlated(&plan.right) && !plan.filter.as_ref().is_some_and(Expr::contains_outer);
            match plan.join_type {
                JoinType::Inner => {
                    let crossed =
                        Pulled { plan: join(left.plan, right.plan, JoinType::Inner, Vec::new())?, conditions, columns };
                    plan.filter
                        .clone()
                        .into_iter()
                        .try_fold(crossed, |pulled, condition| pulled.filter(condition, names))
                }
                kind @ (JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark)
                    if is_left_only =>
                {
                    Ok(Pulled {
                        plan: join(left.plan, right.plan, kind, Vec::from_iter(plan.filter.clone()))?,
                        conditions,
                        columns,
                    })
                }
                _ => unsupported(),
            }
        }
        _ if plan.contains_outer_reference() => unsupported(),
        LogicalPlan::Projection(projection) => pull_up(&projection.input, outer, names)?
            .map(|input, columns| project(input, [&projection.expr, columns].concat())),
        LogicalPlan::SubqueryAlias(alias) => pull_up(&alias.input, outer, names)?
            .map(|input, _| LogicalPlanBuilder::from(input).alias(alias.alias.clone())?.build()),
        LogicalPlan::Distinct(Distinct::All(input)) => pull_up(input, outer, names)?
            .by_equalities(outer, names)?
            .map(|input, _| LogicalPlanBuilder::from(input).distinct()?.build()),
        // Without GROUP BY it has a row for an outer row that matches none.
        LogicalPlan::Aggregate(aggregate) if !aggregate.group_expr.is_empty() => aggregated(aggregate, outer, names),
        LogicalPlan::Window(window) => {
            pull_up(&window.input, outer, names)?.by_equalities(outer, names)?.map(|input, columns| {
                let calls = window.window_expr.iter().map(|expr| {
                    let mut call = expr.clone().unalias();
                    if let Expr::WindowFunction(call) = &mut call {
                        call.params.partition_by.extend_from_slice(columns);
                    }
                    call.alias(expr.qualified_name().1)
                });
                Window::try_new(calls.collect(), Arc::new(input)).map(LogicalPlan::Window)
            })
        }
        _ => unsupported(),
    }
}

/// `aggregate`, computed apart for each row of `outer`.
pub fn aggregated(aggregate: &Aggregate, outer: &LogicalPlan, names: &mut Names) -> Result<Pulled> {
    pull_up(&aggregate.input, outer, names)?.by_equalities(outer, names)?.map(|input, columns| {
        let keys = [&aggregate.group_expr, columns].concat();
        Aggregate::try_new(Arc::new(input), keys, aggregate.aggr_expr.clone()).map(LogicalPlan::Aggregate)
    })
}

impl Pulled {
    fn map(self, build: impl FnOnce(LogicalPlan, &[Expr]) -> Result<LogicalPlan>) -> Result<Self> {
        Ok(Self { plan: build(self.plan, &self.columns)?, ..self })
    }

    /// Applies what `predicate` says of the subquery's own rows, and adds the rest to the conditions.
    fn filter(mut self, predicate: Expr, names: &mut Names) -> Result<Self> {
        let (correlated, own): (Vec<_>, Vec<_>) =
            split_conjunction_owned(predicate).into_iter().partition(Expr::contains_outer);
        if let Some(own) = conjunction(own) {
            self.plan = LogicalPlanBuilder::from(self.plan).filter(own)?.build()?;
        }
        let (mut selected, known) = (columns_of(&self.plan), self.columns.len());
        for condition in correlated {
            let renamed = condition.transform_down(|expr| {
                if expr.contains_outer() || !expr.any_column_refs() {
                    return Ok(Transformed::no(expr));
                }
                let (named, column) = names.name(expr);
                selected.push(named);
                self.columns.push(column.clone());
                Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
            });
            self.conditions.push(renamed?.data);
        }
        if self.columns.len() == known { Ok(self) } else { self.map(|plan, _| project(plan, selected)) }
    }

    /// The same with only such conditions that each outer row matches one value of `columns`, so that rows can be
    /// grouped by those. Other conditions are applied in a join with the values that the outer rows have.
    fn by_equalities(self, outer: &LogicalPlan, names: &mut Names) -> Result<Self> {
        let is_key = |own: &Expr, other: &Expr| own.try_as_col().is_some() && !other.any_column_refs();
        let is_simple = |condition: &Expr| match condition {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right })
                if is_key(left, right) || is_key(right, left) =>
            {
                true
            }
            other => !other.any_column_refs(),
        };
        if self.conditions.iter().all(is_simple) {
            return Ok(self);
        }
        let (mut values, mut conditions, mut columns, mut applied) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for condition in self.conditions {
            let over_values = condition.transform(|expr| {
                if !matches!(expr, Expr::OuterReferenceColumn(..)) {
                    return Ok(Transformed::no(expr));
                }
                let (named, column) = names.name(localize(expr.clone(), outer)?);
                values.push(named);
                conditions.push(binary_expr(column.clone(), Operator::IsNotDistinctFrom, expr));
                columns.push(column.clone());
                Ok(Transformed::yes(column))
            });
            applied.push(over_values?.data);
        }
        let values = LogicalPlanBuilder::from(project(outer.clone(), values)?).distinct()?.build()?;
        let kept = columns_of(&self.plan)
            .into_iter()
            .filter(|it| !self.columns.iter().any(|old| old.qualified_name().1 == it.qualified_name().1));
        let kept = kept.chain(columns.clone()).collect();
        Ok(Self { plan: project(join(self.plan, values, JoinType::Inner, applied)?, kept)?, conditions, columns })
    }
}
