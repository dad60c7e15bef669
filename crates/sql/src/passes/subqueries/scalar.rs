//! Plans a subquery that gives one value as a left join with an aggregate.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, BooleanArray},
        datatypes::DataType,
    },
    common::{
        Result,
        cast::as_int64_array,
        exec_err,
        tree_node::{Transformed, TreeNode},
    },
    functions::expr_fn::coalesce,
    functions_aggregate::expr_fn::{count, min},
    logical_expr::{Aggregate, BinaryExpr, Expr, JoinType, LogicalPlan, Operator, lit, when},
};

use super::correlation::{Pulled, aggregated, filter, join, localize};
use crate::{
    functions::scalar::Function,
    passes::{
        names::Names,
        simplify::{columns_of, project},
    },
};

/// A subquery that is an aggregate without GROUP BY, and so has a row even if its input has none.
pub struct Single {
    aggregate: Aggregate,
    /// Over the aggregate's columns.
    pub values: Vec<Expr>,
    /// Its HAVING.
    pub conditions: Vec<Expr>,
}

impl Single {
    pub fn of(plan: &LogicalPlan) -> Result<Option<Self>> {
        if let LogicalPlan::Aggregate(aggregate) = plan {
            let single = Self { aggregate: aggregate.clone(), values: columns_of(plan), conditions: Vec::new() };
            return Ok(aggregate.group_expr.is_empty().then_some(single));
        }
        let (LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_)) = plan else {
            return Ok(None);
        };
        let input = plan.inputs()[0];
        let Some(mut single) = Self::of(input)? else { return Ok(None) };
        let inlined = plan.expressions().into_iter().map(|expr| substitute(expr.unalias(), input, &single.values));
        let inlined = inlined.collect::<Result<Vec<_>>>()?;
        match plan {
            LogicalPlan::Projection(_) => single.values = inlined,
            _ => single.conditions.extend(inlined),
        }
        Ok(Some(single))
    }

    /// Any other subquery of one column, which is a bad record where it has several rows.
    pub fn checking(plan: &LogicalPlan) -> Result<Self> {
        let check = |arrays: &[ArrayRef]| {
            let counts = as_int64_array(&arrays[0])?;
            match counts.iter().flatten().find(|count| *count > 1) {
                Some(count) => exec_err!("a subquery that stands for one value has {count} rows"),
                None => Ok(Arc::new(BooleanArray::from(vec![true; counts.len()])) as ArrayRef),
            }
        };
        let aggregates = vec![min(columns_of(plan).remove(0)), count(lit(1_i64))];
        let aggregate = Aggregate::try_new(Arc::new(plan.clone()), Vec::new(), aggregates)?;
        let mut values = columns_of(&LogicalPlan::Aggregate(aggregate.clone()));
        let conditions = vec![Function::new("is_single_row", DataType::Boolean, check).call(values.split_off(1))];
        Ok(Self { aggregate, values, conditions })
    }

    fn is_count(&self, column: usize) -> bool {
        let call = self.aggregate.aggr_expr[column].clone().unalias_nested().data;
        matches!(call, Expr::AggregateFunction(call) if matches!(call.func.name(), "count" | "approx_distinct"))
    }

    /// Whether its value is surely null where it has no input, so that having no row at all would compare the same.
    pub fn is_null_if_empty(&self) -> bool {
        fn is_null(expr: &Expr, single: &Single) -> bool {
            use Operator::*;
            match expr {
                Expr::Column(column) => {
                    single.aggregate.schema.maybe_index_of_column(column).is_some_and(|it| !single.is_count(it))
                }
                Expr::Cast(cast) => is_null(&cast.expr, single),
                Expr::BinaryExpr(BinaryExpr { left, op: Plus | Minus | Multiply | Divide, right }) => {
                    is_null(left, single) || is_null(right, single)
                }
                _ => false,
            }
        }
        is_null(&self.values[0], self) && !self.values.iter().chain(&self.conditions).any(Expr::contains_outer)
    }

    /// Joins it to `rows`, whose columns are among those of `outer`. Its values and conditions then read the result.
    pub fn join(mut self, rows: LogicalPlan, outer: &LogicalPlan, names: &mut Names) -> Result<(LogicalPlan, Self)> {
        let (own, pulled) =
            (LogicalPlan::Aggregate(self.aggregate.clone()), aggregated(&self.aggregate, outer, names)?);
        let (named, columns): (Vec<_>, Vec<_>) = columns_of(&own).into_iter().map(|column| names.name(column)).unzip();
        let or_zero = |(at, column)| if self.is_count(at) { coalesce(vec![column, lit(0_i64)]) } else { column };
        let columns: Vec<_> = columns.into_iter().enumerate().map(or_zero).collect();
        for expr in self.values.iter_mut().chain(&mut self.conditions) {
            *expr = localize(substitute(std::mem::take(expr), &own, &columns)?, outer)?;
        }
        let conditions = pulled.conditions.into_iter().map(|it| localize(it, outer)).collect::<Result<_>>()?;
        Ok((join(rows, project(pulled.plan, [named, pulled.columns].concat())?, JoinType::Left, conditions)?, self))
    }

    /// Its row for each outer row that gives it any input.
    pub fn pull_up(&self, outer: &LogicalPlan, names: &mut Names) -> Result<Pulled> {
        let pulled = aggregated(&self.aggregate, outer, names)?;
        let rows = filter(pulled.plan, self.conditions.clone())?;
        let values = self.values.iter().map(|value| names.name(value.clone()).0);
        Ok(Pulled { plan: project(rows, values.chain(pulled.columns.clone()).collect())?, ..pulled })
    }

    /// The value of its column `index`, which is null if it has no row.
    pub fn value(&self, index: usize) -> Result<Expr> {
        self.conditions
            .iter()
            .rev()
            .try_fold(self.values[index].clone(), |value, condition| when(condition.clone(), value).end())
    }
}

/// `expr` with `values` in the place of the columns of `plan`.
fn substitute(expr: Expr, plan: &LogicalPlan, values: &[Expr]) -> Result<Expr> {
    let replaced =
        expr.transform_up(|expr| match expr.try_as_col().and_then(|it| plan.schema().maybe_index_of_column(it)) {
            Some(column) => Ok(Transformed::yes(values[column].clone())),
            None => Ok(Transformed::no(expr)),
        });
    Ok(replaced?.data)
}
