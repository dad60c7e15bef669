//! Turns the subqueries in expressions, and those after LATERAL, into joins.
//!
//! DataFusion's own rules for this leave some subqueries as they are, and run only after its types are chosen.

mod correlation;
mod membership;
mod scalar;

use datafusion::{
    common::{
        Result,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{
        Expr, Join, JoinType, LogicalPlan, expr_rewriter::NamePreserver, lit, utils::split_conjunction_owned,
    },
};

use self::{
    correlation::{filter, is_correlated, join, localize, pull_up},
    membership::Membership,
    scalar::Single,
};
use super::{
    check_plan::check_size,
    names::Names,
    simplify::{columns_of, project},
};

pub fn run(plan: LogicalPlan, names: &mut Names) -> Result<LogicalPlan> {
    let plan = plan.transform_up_with_subqueries(|plan| {
        let planned = match plan {
            LogicalPlan::Join(join) if let Some(right) = lateral(&join.right)? => lateral_join(join, &right, names)?,
            _ if !plan.expressions().iter().any(has_subquery) => return Ok(Transformed::no(plan)),
            LogicalPlan::Filter(filter) => filtered(&filter.input, filter.predicate, names)?,
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
                let condition = join.filter.clone().unwrap_or_default();
                filtered(&LogicalPlan::Join(Join { filter: None, ..join }), condition, names)?
            }
            LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) => {
                let (outer, preserver) = (plan.inputs()[0], NamePreserver::new(&plan));
                let mut rows = outer.clone();
                let exprs = plan
                    .expressions()
                    .into_iter()
                    .map(|expr| Ok(preserver.save(&expr).restore(attach(expr, &mut rows, outer, names)?)));
                plan.with_new_exprs(exprs.collect::<Result<_>>()?, vec![rows])?
            }
            other => other,
        };
        // Lowering makes about four operations of each.
        check_size(4 * size(&planned)).map(|()| Transformed::yes(planned))
    });
    Ok(plan?.data)
}

fn size(plan: &LogicalPlan) -> usize {
    1 + plan.inputs().into_iter().map(size).sum::<usize>()
}

fn has_subquery(expr: &Expr) -> bool {
    let is_subquery = |it: &Expr| {
        matches!(it, Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) | Expr::SetComparison(_))
    };
    expr.exists(|it| Ok(is_subquery(it))).unwrap_or_default()
}

fn filtered(input: &LogicalPlan, predicate: Expr, names: &mut Names) -> Result<LogicalPlan> {
    let (asking, plain): (Vec<_>, Vec<_>) = split_conjunction_owned(predicate).into_iter().partition(has_subquery);
    // Those on an outer query come last, from where they can be taken out.
    let (mut rest, plain): (Vec<_>, Vec<_>) = plain.into_iter().partition(Expr::contains_outer);
    let outer = filter(input.clone(), plain)?;
    let mut rows = outer.clone();
    for condition in asking {
        let membership = Membership::of(&condition)?.or(Membership::of_comparison(&condition)?);
        let membership = membership.filter(|it| !it.values().iter().any(has_subquery));
        match membership.map(|it| it.filter(rows.clone(), &outer, names)).transpose()?.flatten() {
            Some(kept) => rows = kept,
            None => rest.push(attach(condition, &mut rows, &outer, names)?),
        }
    }
    let rows = filter(rows, rest)?;
    if rows.schema().fields().len() == input.schema().fields().len() {
        Ok(rows)
    } else {
        project(rows, columns_of(input))
    }
}

/// `expr` without subqueries. `rows`, which has the columns of `outer`, gains those that stand in for them.
fn attach(expr: Expr, rows: &mut LogicalPlan, outer: &LogicalPlan, names: &mut Names) -> Result<Expr> {
    let replaced = expr.transform_up(|expr| {
        let value;
        if let Expr::ScalarSubquery(subquery) = &expr {
            let single = Single::of(&subquery.subquery)?.map_or_else(|| Single::checking(&subquery.subquery), Ok)?;
            let (joined, single) = single.join(std::mem::take(rows), outer, names)?;
            (*rows, value) = (joined, single.value(0)?);
        } else if let Some(membership) = Membership::of(&expr)? {
            (*rows, value) = membership.value(std::mem::take(rows), outer, names)?;
        } else {
            return Ok(Transformed::no(expr));
        }
        Ok(Transformed::yes(value))
    });
    Ok(replaced?.data)
}

/// If `plan` is a subquery after LATERAL, that subquery under the same aliases.
fn lateral(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    match plan {
        LogicalPlan::Subquery(subquery) => Ok(Some(LogicalPlan::clone(&subquery.subquery))),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) => {
            lateral(plan.inputs()[0])?.map(|input| plan.with_new_exprs(plan.expressions(), vec![input])).transpose()
        }
        _ => Ok(None),
    }
}

fn lateral_join(plan: Join, right: &LogicalPlan, names: &mut Names) -> Result<LogicalPlan> {
    let (left, columns) = (LogicalPlan::clone(&plan.left), columns_of(&LogicalPlan::Join(plan.clone())));
    let condition = plan.filter.filter(|condition| *condition != lit(true));
    let is_inner = plan.join_type == JoinType::Inner;
    if let Some(single) = Single::of(right)?.filter(|_| is_correlated(right) && (is_inner || condition.is_none())) {
        let (joined, single) = single.join(left.clone(), &left, names)?;
        let values = right
            .schema()
            .iter()
            .enumerate()
            .map(|(at, (table, it))| Ok(single.value(at)?.alias_qualified(table.cloned(), it.name())));
        let selected = [columns_of(&left), values.collect::<Result<_>>()?].concat();
        let joined = filter(joined, if is_inner { single.conditions } else { Vec::new() })?;
        return filter(project(joined, selected)?, Vec::from_iter(condition));
    }
    let pulled = pull_up(right, &left, names)?;
    let conditions =
        pulled.conditions.into_iter().map(|it| localize(it, &left)).chain(condition.map(Ok)).collect::<Result<_>>()?;
    project(join(left, pulled.plan, plan.join_type, conditions)?, columns)
}
