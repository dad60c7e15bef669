//! Lowers a join with `FOR SYSTEM_TIME AS OF` whose right side is a stream.

use std::sync::Arc;

use datafusion::{
    common::{Result, plan_err},
    logical_expr::{Expr, Operator, utils::conjunction, when},
};
use streamjob_batch::EVENT_TIME;

use super::{
    builder::{Builder, Relation},
    condition,
    inspect::{all_columns, column_at, widened},
    join::{JoinSpec, join},
    keyed::{Layout, Operation, Side},
    rows,
    time::{event_time, is_processing_time, require_order},
};
use crate::{
    error::refuse,
    expr::describe::describe,
    keyed::{JoinKind, KeyedKind},
    plan::Op,
    stream::Properties,
};

/// `time` is the expression after `AS OF`.
pub fn as_of(builder: &mut Builder, inputs: [&Relation; 2], spec: &JoinSpec, time: &Expr) -> Result<Relation> {
    let left = rows::retracting(builder, inputs[0])?;
    if let Some(column) = event_time(&left, time) {
        // A table's snapshot has no order in time.
        wait_for(builder, inputs, |source| source.postgres.is_some());
        return versioned(builder, [&left, inputs[1]], spec, column);
    }
    if !is_processing_time(&left, time) {
        let time = describe(time);
        return plan_err!(
            "FOR SYSTEM_TIME AS OF takes the left side's event time or PROCTIME(), which `{time}` is not"
        );
    }
    if !left.properties().appends() {
        return refuse(
            "AS OF PROCTIME() from rows that change to a stream",
            "write a plain JOIN, or use a lookup table",
        );
    }
    wait_for(builder, inputs, |_| true);
    join(builder, [&left, inputs[1]], spec, true)
}

/// Has the sources of the left rows wait for the first snapshot of those on the right that are `wanted`.
fn wait_for(builder: &mut Builder, inputs: [&Relation; 2], wanted: fn(&streamjob_api::Source) -> bool) {
    let [left, mut right] = inputs.map(|input| builder.graph.sources(input.stream.node));
    let sources = &mut builder.graph.plan.sources;
    right.retain(|it| !left.contains(it) && wanted(&sources[*it].spec));
    left.into_iter().for_each(|source| sources[source].waits_for.extend(&right));
}

fn versioned(builder: &mut Builder, inputs: [&Relation; 2], spec: &JoinSpec, time: usize) -> Result<Relation> {
    let [left, right] = inputs;
    let table = right.properties();
    let Some(&valid_from) = table.event_times.first().filter(|_| table.appends() || table.has_versions) else {
        return plan_err!(
            "the table of a temporal join needs versions in event time: changes with an eventTime, the last row of each \
             key by ROW_NUMBER(), or rows that append. Put a WHERE on it in the join's ON"
        );
    };
    let (keys, mut rest) = condition::keys(spec.conditions.clone(), [&left.columns, &right.columns]);
    // A version replaces the one before it under the table's key, whatever else the join compares.
    let column = |key: &condition::Comparison| widened(&key.sides[1], &right.columns);
    let is_key = |key: &condition::Comparison| {
        key.op == Operator::Eq && table.change_key().is_none_or(|own| column(key).is_some_and(|it| own.contains(&it)))
    };
    let (keys, others): (Vec<_>, Vec<_>) = keys.into_iter().partition(is_key);
    rest.extend(others.into_iter().map(condition::Comparison::expr));
    if !table.appends() && !table.is_unique(&keys.iter().filter_map(column).collect::<Vec<_>>()) {
        return plan_err!("a temporal join must compare each column of its table's primary key with `=`");
    }
    if !table.appends() {
        require_order(builder, right);
    }
    for node in builder.graph.upstream(right.stream.node) {
        let source = builder.graph.sources(node).into_iter().next();
        if let Op::Normalize(_, normalize) = &mut builder.graph.plan.nodes[node].op
            && let Some(source) = source.filter(|_| normalize.is_source)
        {
            let fields = builder.graph.plan.sources[source].schema.fields();
            let times = (0..fields.len()).filter(|&column| fields[column].metadata().contains_key(EVENT_TIME));
            Arc::make_mut(normalize).delete_times = times.collect();
        }
    }

    // A left row that is retracted must find the version that it found before.
    let ttl = spec.ttls[1].filter(|_| left.properties().appends());
    let sides =
        [(left, time, None), (right, valid_from, ttl)].into_iter().enumerate().map(|(side, (rows, time, ttl))| {
            let key = keys.iter().map(|key| key.sides[side].clone()).collect();
            Side { arguments: vec![column_at(&rows.columns, time)], ..Side::new(rows, key, ttl) }
        });
    let layout = Layout::new(builder, sides.collect(), Vec::new())?;
    let own = left.properties();
    let properties = Properties {
        event_times: Vec::from_iter(own.appends().then_some(time)),
        processing_times: own.processing_times.clone(),
        ..Properties::new(own.changelog, if own.appends() { own.keys.clone() } else { Vec::new() })
    };
    let (outcome, is_outer) = (spec.outcome(inputs, &layout, properties)?, spec.kind == JoinKind::Left);
    let joined = layout.finish(
        builder,
        Operation::new(KeyedKind::TemporalJoin { is_outer }, "temporal join", false),
        outcome,
    )?;
    match conjunction(rest) {
        None => Ok(joined),
        Some(condition) if is_outer => {
            let matched = all_columns(&right.columns).into_iter().map(|column| when(condition.clone(), column).end());
            let exprs = [all_columns(&left.columns), matched.collect::<Result<_>>()?].concat();
            builder.map_to(&joined, &exprs, spec.columns.clone())
        }
        Some(condition) => rows::filter(builder, &joined, &condition),
    }
}
