//! Lowers INTERSECT and EXCEPT.

use datafusion::{
    common::{Result, plan_err},
    logical_expr::{lit, utils::conjunction},
};

use super::{
    builder::{Builder, Relation},
    condition,
    join::JoinSpec,
    keyed::{Layout, Operation, Outcome, Side},
    rows,
};
use crate::{
    expr::describe::describe,
    keyed::{JoinKind, KeyedKind},
    state::lineage::Lineage,
    stream::{ChangelogMode, Properties},
};

/// INTERSECT for a semi join, and EXCEPT for an anti join. The conditions compare the columns in their order.
pub fn set_operation(builder: &mut Builder, inputs: [&Relation; 2], spec: &JoinSpec, is_all: bool) -> Result<Relation> {
    let inputs = [rows::retracting(builder, inputs[0])?, rows::retracting(builder, inputs[1])?];
    let (keys, rest) = condition::keys(spec.conditions.clone(), [&inputs[0].columns, &inputs[1].columns]);
    if let Some(other) = rest.first() {
        return plan_err!("INTERSECT and EXCEPT cannot tell whether `{}`; CAST both to one type", describe(other));
    }
    let key = |side: usize| keys.iter().map(|key| key.sides[side].clone()).collect();
    let sides = [0, 1].map(|side| Side { hands_on: false, ..Side::new(&inputs[side], key(side), spec.ttls[0]) });
    let layout = Layout::new(builder, sides.into(), Vec::new())?;
    let is_except = spec.kind == JoinKind::Anti;
    let appends = !is_except && inputs.iter().all(|input| input.properties().appends());
    let unique = Vec::from_iter((!is_all).then(|| inputs[0].stream.all_columns()));
    let both = inputs[0].columns.join(&inputs[1].columns)?;
    let words = format!("{}{}", if is_except { "except" } else { "intersect" }, if is_all { " all" } else { "" });
    let condition = conjunction([lit(&words)].into_iter().chain(spec.conditions.clone())).unwrap_or_default();
    let lineages = Lineage::joined(&inputs[0].stream.lineages, &inputs[1].stream.lineages);
    let outcome = Outcome {
        exprs: layout.key(),
        columns: spec.columns.clone(),
        properties: Properties::new(
            if appends { ChangelogMode::AppendOnly } else { ChangelogMode::Retracting },
            unique,
        ),
        lineages: lineages.iter().map(|it| it.filter(&condition, &both).project(&key(0), &both)).collect(),
    };
    layout.finish(builder, Operation::new(KeyedKind::SetOperation { is_except, is_all }, words, false), outcome)
}
