//! Decides where each condition on a join is applied: on an input, in the join, or after it.

use std::sync::Arc;

use datafusion::{
    common::{
        DFSchemaRef, Result,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, lit},
};

use super::{
    condition::{Comparison, conjuncts, rejects_nulls},
    inspect::{is_over, reads_clock},
};
use crate::{error::refuse, functions::window::AS_OF, keyed::JoinKind};

/// A join whose preserved side, if it has just one, is on the left.
pub struct Placed<'a> {
    pub kind: JoinKind,
    pub inputs: [&'a LogicalPlan; 2],
    pub before: [Vec<Expr>; 2],
    pub within: Vec<Expr>,
    pub after: Vec<Expr>,
    /// The expression after `FOR SYSTEM_TIME AS OF`.
    pub as_of: Option<Expr>,
    pub columns: DFSchemaRef,
}

/// `predicates` are those of a WHERE on the join's result. `is_lookup` says that its right side is a lookup table.
pub fn place(join: &Join, predicates: Vec<Expr>, is_lookup: bool) -> Result<Placed<'_>> {
    use JoinType::*;
    let mut as_of = None;
    let on = join.filter.clone().unwrap_or(lit(true)).transform_down(|expr| match expr {
        Expr::ScalarFunction(mut call) if call.name() == AS_OF => {
            as_of = call.args.pop();
            Ok(Transformed::yes(lit(true)))
        }
        other => Ok(Transformed::no(other)),
    });
    let (on, predicates) = (conjuncts(on?.data), predicates.into_iter().flat_map(conjuncts).collect::<Vec<_>>());
    if as_of.is_some() && !matches!(join.join_type, Inner | Left) {
        return refuse("FOR SYSTEM_TIME in this kind of JOIN", "write JOIN or LEFT JOIN");
    }
    // An outer join is an inner one on a side whose nulls the WHERE drops.
    let pads = |side: &LogicalPlan| !predicates.iter().any(|predicate| rejects_nulls(predicate, side.schema()));
    let pads_left = matches!(join.join_type, Right | Full) && pads(&join.left);
    let (kind, is_swapped) =
        match (join.join_type, pads_left, matches!(join.join_type, Left | Full) && pads(&join.right)) {
            (LeftSemi | RightSemi, ..) => (JoinKind::Semi, join.join_type == RightSemi),
            (LeftAnti | RightAnti, ..) => (JoinKind::Anti, join.join_type == RightAnti),
            (LeftMark | RightMark, ..) => (JoinKind::Mark, join.join_type == RightMark),
            (_, true, true) => (JoinKind::Full, false),
            (_, false, false) => (JoinKind::Inner, false),
            _ => (JoinKind::Left, pads_left),
        };
    let inputs = if is_swapped { [&*join.right, &*join.left] } else { [&*join.left, &*join.right] };
    let is_reordered = is_swapped && kind == JoinKind::Left;
    let columns =
        if is_reordered { Arc::new(join.right.schema().join(join.left.schema())?) } else { join.schema.clone() };
    let (before, within, after) = Default::default();
    let mut placed = Placed { kind, inputs, before, within, after, as_of, columns };

    // The rows of a table AS OF some time are chosen first, and only then filtered.
    let is_stream = placed.as_of.is_none();
    // A bound would make a top-N of a rank, and that has no event time. A lookup needs none.
    let keeps_ranks =
        !is_stream && !is_lookup && join.left.exists(|plan| Ok(matches!(plan, LogicalPlan::Window(_))))?;
    let filters_by_on =
        [matches!(kind, JoinKind::Inner | JoinKind::Semi) && !keeps_ranks, kind != JoinKind::Full && is_stream];
    let filters_by_where = [kind != JoinKind::Full, kind == JoinKind::Inner && is_stream];
    let all = on.into_iter().map(|it| (it, true)).chain(predicates.into_iter().map(|it| (it, false)));
    for (condition, is_on) in all {
        let may_filter = if is_on { filters_by_on } else { filters_by_where };
        match (0..2).find(|&side| may_filter[side] && is_over(&condition, inputs[side].schema())) {
            _ if reads_clock(&condition) && (!is_on || kind == JoinKind::Inner) => placed.after.push(condition),
            Some(side) => placed.before[side].push(condition),
            None if reads_clock(&condition) => {
                return refuse("now() in the ON of this JOIN", "select it as a column first");
            }
            None if is_on || kind == JoinKind::Inner => placed.within.push(condition),
            None => placed.after.push(condition),
        }
    }
    Ok(placed)
}

/// For a list of tables with commas, the same in an order in which `predicates` tie each to those before it, as far as
/// there is one. `None` if that is the order that they have.
pub fn reordered(plan: &LogicalPlan, predicates: &[Expr]) -> Result<Option<LogicalPlan>> {
    let (mut rest, mut first) = (Vec::new(), plan);
    while let LogicalPlan::Join(Join { left, right, filter: None, join_type: JoinType::Inner, .. }) = first {
        rest.insert(0, &**right);
        first = left;
    }
    let (mut joined, mut has_moved) = (first.clone(), false);
    let conditions: Vec<_> = predicates.iter().cloned().flat_map(conjuncts).collect();
    while !rest.is_empty() {
        let is_tied = |next: &&LogicalPlan| {
            let mut comparisons =
                conditions.iter().filter_map(|it| Comparison::of(it, [joined.schema(), next.schema()]));
            comparisons.any(|it| it.is_equality())
        };
        let next = rest.iter().position(is_tied).unwrap_or(0);
        has_moved |= next > 0;
        joined = LogicalPlanBuilder::from(joined).cross_join(rest.remove(next).clone())?.build()?;
    }
    Ok(has_moved.then_some(joined))
}
