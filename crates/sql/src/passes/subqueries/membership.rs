//! Plans EXISTS, IN, ANY and ALL as semi, anti and mark joins.

use datafusion::{
    common::{Column, Result, ScalarValue, plan_err},
    logical_expr::{
        Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr,
        expr::{Exists, InSubquery, SetComparison, SetQuantifier},
        lit,
        utils::conjunction,
        when,
    },
};

use super::{
    correlation::{join, localize, pull_up},
    scalar::Single,
};
use crate::passes::{
    names::Names,
    simplify::{columns_of, project},
};

/// Whether `subquery` has a row for which each of `values`, `op` and the row's column in that place compare as true.
pub struct Membership {
    values: Vec<Expr>,
    op: Operator,
    subquery: LogicalPlan,
    is_negated: bool,
}

impl Membership {
    pub fn of(expr: &Expr) -> Result<Option<Self>> {
        let (values, op, subquery, is_negated) = match expr {
            Expr::Not(inner) => return Ok(Self::of(inner)?.map(|it| Self { is_negated: !it.is_negated, ..it })),
            Expr::Exists(Exists { subquery, negated }) => (Vec::new(), Operator::Eq, subquery, *negated),
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => match &**expr {
                Expr::ScalarFunction(row) if subquery.subquery.schema().fields().len() > 1 => {
                    (row.args.clone(), Operator::Eq, subquery, *negated)
                }
                value => (vec![value.clone()], Operator::Eq, subquery, *negated),
            },
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => match (quantifier, op.negate()) {
                (SetQuantifier::All, Some(opposite)) => (vec![Expr::clone(expr)], opposite, subquery, true),
                (SetQuantifier::All, None) => return plan_err!("ALL takes a comparison, and not `{op}`"),
                (SetQuantifier::Any, _) => (vec![Expr::clone(expr)], *op, subquery, false),
            },
            _ => return Ok(None),
        };
        let width = subquery.subquery.schema().fields().len();
        if !values.is_empty() && values.len() != width {
            return plan_err!("IN compares {} values with a subquery of {width} columns", values.len());
        }
        Ok(Some(Self { values, op, subquery: LogicalPlan::clone(&subquery.subquery), is_negated }))
    }

    /// For a condition of WHERE that compares a value with an aggregate. A change of that aggregate then touches only
    /// the rows for which the answer changes.
    pub fn of_comparison(condition: &Expr) -> Result<Option<Self>> {
        use Operator::*;
        let Expr::BinaryExpr(binary) = condition else { return Ok(None) };
        let (value, op, subquery) = match (&*binary.left, binary.op, &*binary.right) {
            (value, op @ (Eq | Lt | LtEq | Gt | GtEq), Expr::ScalarSubquery(subquery)) => (value, op, subquery),
            (Expr::ScalarSubquery(subquery), op @ (Eq | Lt | LtEq | Gt | GtEq), value) => {
                (value, op.swap().unwrap_or(op), subquery)
            }
            _ => return Ok(None),
        };
        let subquery = LogicalPlan::clone(&subquery.subquery);
        let is_fit = Single::of(&subquery)?.is_some_and(|single| single.is_null_if_empty());
        Ok(is_fit.then(|| Self { values: vec![value.clone()], op, subquery, is_negated: false }))
    }

    pub fn values(&self) -> &[Expr] {
        &self.values
    }

    /// The rows to join, with the conditions for a match. With `or_unknown`, a comparison with a null counts too, and
    /// with one value only that does.
    fn right(&self, outer: &LogicalPlan, or_unknown: bool, names: &mut Names) -> Result<(LogicalPlan, Vec<Expr>)> {
        // EXISTS ignores its SELECT list, which may read outer columns.
        let subquery = match &self.subquery {
            LogicalPlan::Projection(projection) if self.values.is_empty() => &projection.input,
            other => other,
        };
        let pulled = match Single::of(subquery)? {
            Some(single) => single.pull_up(outer, names)?,
            None => pull_up(subquery, outer, names)?,
        };
        let own_columns = if Single::of(subquery)?.is_some() { columns_of(&pulled.plan) } else { columns_of(subquery) };
        let mut conditions = pulled.conditions.into_iter().map(|it| localize(it, outer)).collect::<Result<Vec<_>>>()?;
        let mut selected = pulled.columns;
        for (value, own) in self.values.iter().cloned().zip(own_columns) {
            let only_nulls = or_unknown && self.values.len() == 1;
            let (named, column) = names.name(if only_nulls { own.is_null() } else { own });
            selected.push(named);
            conditions.push(match or_unknown {
                true if only_nulls => column.or(value.is_null()),
                true => binary_expr(value, self.op, column).is_not_false(),
                false => binary_expr(value, self.op, column),
            });
        }
        selected.extend(selected.is_empty().then(|| names.name(lit(true)).0));
        let right = LogicalPlanBuilder::from(project(pulled.plan, selected)?).alias(names.fresh())?.build()?;
        Ok((right, conditions))
    }

    /// Those of `rows` for which it is true. They have the columns of `outer`. `None` if it needs [`Self::value`].
    pub fn filter(&self, mut rows: LogicalPlan, outer: &LogicalPlan, names: &mut Names) -> Result<Option<LogicalPlan>> {
        let single = Single::of(&self.subquery)?;
        if single.is_some_and(|single| self.is_negated || self.values.len() != 1 || !single.is_null_if_empty()) {
            return Ok(None);
        }
        let kind = if self.is_negated { JoinType::LeftAnti } else { JoinType::LeftSemi };
        for or_unknown in [false, true].into_iter().take(if self.is_negated && !self.values.is_empty() { 2 } else { 1 })
        {
            let (right, conditions) = self.right(outer, or_unknown, names)?;
            rows = join(rows, right, kind, conditions)?;
        }
        Ok(Some(rows))
    }

    /// `rows` with more columns, and its value over those: true, false, or null for a comparison with a null.
    pub fn value(&self, mut rows: LogicalPlan, outer: &LogicalPlan, names: &mut Names) -> Result<(LogicalPlan, Expr)> {
        let value;
        if let Some(single) = Single::of(&self.subquery)? {
            let (joined, single) = single.join(rows, outer, names)?;
            let compared =
                self.values.iter().zip(single.values).map(|(value, own)| binary_expr(value.clone(), self.op, own));
            (rows, value) = (
                joined,
                conjunction(single.conditions.into_iter().map(Expr::is_true).chain(compared)).unwrap_or(lit(true)),
            );
        } else {
            let mut marks = Vec::new();
            for or_unknown in [false, true].into_iter().take(1 + usize::from(!self.values.is_empty())) {
                let (right, conditions) = self.right(outer, or_unknown, names)?;
                rows = join(rows, right, JoinType::LeftMark, conditions)?;
                marks.push(Expr::Column(Column::from(rows.schema().qualified_field(rows.schema().fields().len() - 1))));
            }
            value = match marks.as_slice() {
                [found, unknown] => when(found.clone(), lit(true))
                    .when(unknown.clone(), lit(ScalarValue::Boolean(None)))
                    .otherwise(lit(false))?,
                _ => marks.remove(0),
            };
        }
        Ok((rows, if self.is_negated { !value } else { value }))
    }
}
