//! Takes a join's condition apart: its keys, the bounds that it sets on two times, and the rest.

use datafusion::{
    common::{
        DFSchema, ScalarValue,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{
        Between, BinaryExpr, Expr, ExprSchemable, Operator, binary_expr, lit, utils::split_conjunction_owned,
    },
};

use super::inspect::{constant, is_over, micros};
use crate::{catalog::Catalog, types};

/// A comparison of a value of the left row with one of the right.
#[derive(Clone)]
pub struct Comparison {
    pub sides: [Expr; 2],
    pub op: Operator,
}

impl Comparison {
    /// `None` unless `condition` is one, of values that state can hold.
    pub fn of(condition: &Expr, columns: [&DFSchema; 2]) -> Option<Self> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
        let of_side = |expr: &Expr, side: usize| {
            let data_type =
                expr.get_type(columns[side]).ok().filter(|_| expr.any_column_refs() && is_over(expr, columns[side]));
            types::state_type(&data_type?)
        };
        let ordered = |left: &Expr, op, right: &Expr| {
            (of_side(left, 0)? == of_side(right, 1)?).then(|| Self { sides: [left.clone(), right.clone()], op })
        };
        ordered(left, *op, right).or_else(|| ordered(right, op.swap()?, left))
    }

    pub fn is_equality(&self) -> bool {
        matches!(self.op, Operator::Eq | Operator::IsNotDistinctFrom)
    }

    pub fn expr(self) -> Expr {
        let [left, right] = self.sides;
        binary_expr(left, self.op, right)
    }
}

/// The conditions that `predicate` joins with AND. A BETWEEN counts as two.
pub fn conjuncts(predicate: Expr) -> Vec<Expr> {
    let split = split_conjunction_owned(predicate).into_iter().flat_map(|condition| match condition {
        Expr::Between(Between { expr, negated: false, low, high }) => vec![expr.clone().gt_eq(*low), expr.lt_eq(*high)],
        other => vec![other],
    });
    split.filter(|condition| *condition != lit(true)).collect()
}

/// The equalities among `conditions`, and the others.
pub fn keys(conditions: Vec<Expr>, columns: [&DFSchema; 2]) -> (Vec<Comparison>, Vec<Expr>) {
    let (mut keys, mut rest) = (Vec::new(), Vec::new());
    for condition in conditions {
        match Comparison::of(&condition, columns).filter(Comparison::is_equality) {
            Some(key) => keys.push(key),
            None => rest.push(condition),
        }
    }
    (keys, rest)
}

/// Whether `predicate` fails for every row in which all of `columns` are null.
pub fn rejects_nulls(predicate: &Expr, columns: &DFSchema) -> bool {
    fn is_null(expr: &Expr, columns: &DFSchema) -> bool {
        use Operator::*;
        match expr {
            Expr::Column(column) => columns.has_column(column),
            Expr::Cast(cast) => is_null(&cast.expr, columns),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Eq | NotEq | Lt | LtEq | Gt | GtEq | Plus | Minus | Multiply,
                right,
            }) => is_null(left, columns) || is_null(right, columns),
            Expr::InList(list) => is_null(&list.expr, columns),
            Expr::Like(like) => is_null(&like.expr, columns),
            _ => false,
        }
    }
    is_null(if let Expr::IsNotNull(inner) = predicate { inner } else { predicate }, columns)
}

/// The least and the most by which `conditions` let the first of two `times` be later than the second, if they set
/// both, and the conditions that say anything else.
pub fn interval(
    conditions: &[Expr],
    times: [&Expr; 2],
    columns: &DFSchema,
    catalog: &Catalog,
) -> Option<(i64, i64, Vec<Expr>)> {
    let (mut least, mut most, mut rest) = (None, None, Vec::new());
    for condition in conditions {
        let Some((op, limit)) = limit_of_difference(condition, times, columns, catalog) else {
            rest.push(condition.clone());
            continue;
        };
        if matches!(op, Operator::Gt | Operator::GtEq | Operator::Eq) {
            least = least.max(Some(limit + i64::from(op == Operator::Gt)));
        }
        if matches!(op, Operator::Lt | Operator::LtEq | Operator::Eq) {
            most = most.into_iter().chain([limit - i64::from(op == Operator::Lt)]).min();
        }
    }
    Some((least?, most?, rest))
}

/// Reads `condition` as `first - second <op> limit`. There are many ways to add to a time, so this goes by the values
/// that its two sides have for times all over the calendar.
fn limit_of_difference(
    condition: &Expr,
    times: [&Expr; 2],
    columns: &DFSchema,
    catalog: &Catalog,
) -> Option<(Operator, i64)> {
    use Operator::*;
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq | Eq), right }) = condition else {
        return None;
    };
    if condition.exists(|expr| Ok(matches!(expr, Expr::Case(_)))).ok()? || condition.column_refs().len() != 2 {
        return None;
    }
    let value = |side: &Expr, at: [i64; 2]| {
        let filled = side.clone().transform_up(|expr| match times.iter().position(|time| **time == expr) {
            Some(time) => ScalarValue::TimestampMicrosecond(Some(at[time]), Some(types::UTC.into()))
                .cast_to(&expr.get_type(columns)?)
                .map(|time| Transformed::yes(lit(time))),
            None => Ok(Transformed::no(expr)),
        });
        micros(&constant(&filled.ok()?.data, catalog).ok()??)
    };
    // The years 1000 and 9000, the days before clocks change in spring, and times between milliseconds.
    let samples = [-30_610_224_000_000_001, 221_845_392_000_000_003, 1_743_249_600_000_007, 1_741_435_200_123_456];
    let pairs = (0..samples.len()).map(|at| [samples[at], samples[at] + [977, -86_400_000_013][at % 2]]);
    let found = pairs.map(|at| Some((value(left, at)?.checked_sub(value(right, at)?)?, at[0] - at[1])));
    let found = found.collect::<Option<Vec<_>>>()?;
    [(1, *op), (-1, op.swap()?)].into_iter().find_map(|(sign, op)| {
        let limit = |(gap, difference): &(i64, i64)| difference - sign * gap;
        found.iter().all(|it| limit(it) == limit(&found[0])).then(|| (op, limit(&found[0])))
    })
}
