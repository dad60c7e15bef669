//! Lowers SELECT lists, WHERE, UNNEST and UNION ALL, over appends and changes alike.

use std::sync::Arc;

use datafusion::{
    common::{
        DFSchemaRef, Result,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{Expr, ScalarUDF},
};
use streamjob_batch::READ_TIME;

use super::{
    builder::{Builder, Relation, projected},
    changes,
    inspect::{all_columns, reads_clock},
    keyed::{Layout, Operation, Outcome, Side},
};
use crate::{
    expr::{compile::compile, read_time::substitute},
    functions::read_time,
    keyed::KeyedKind,
    plan::{Map, Op, Unnest},
    stream::{ChangelogMode, Properties, Stream},
    usage::{Path, Reads, Usage},
};

/// `input` with a retraction for each row that is replaced.
pub fn retracting(builder: &mut Builder, input: &Relation) -> Result<Relation> {
    if input.properties().changelog != ChangelogMode::Updating {
        return Ok(input.clone());
    }
    let mut origin = input.stream.node;
    while let Op::Map(before, _) = builder.graph.plan.nodes[origin].op {
        origin = before;
    }
    // The old row must be known for as long as its key is.
    let ttl = match &mut builder.graph.plan.nodes[origin].op {
        Op::GroupBy(_, group_by) => group_by.state.ttl.inspect(|_| Arc::make_mut(group_by).repeats_rows = true),
        Op::Keyed(_, keyed, _) => keyed.ttl(0),
        _ => None,
    };
    let mut stored = builder.map_to_stored(input, &all_columns(&input.columns))?;
    // The cast of a key to its stored type, as of a TIME, loses nothing, since the key has come from state.
    if stored.properties().keys.is_empty() {
        stored.stream.properties.keys = input.properties().keys.clone();
    }
    let name = builder.next_state_name();
    stored.stream = changes::normalize_updates(builder.graph, &builder.step.name, name, stored.stream, ttl);
    builder.map_to(&stored, &all_columns(&stored.columns), input.columns.clone())
}

/// Gives each retraction the value in the last column of `input` that its insert had.
pub fn recall(builder: &mut Builder, input: &Relation) -> Result<Relation> {
    let mut key = all_columns(&input.columns);
    let arguments = key.split_off(key.len() - 1);
    // A row may be retracted for as long as the state before this one knows it.
    let graph = &builder.graph;
    let is_forgotten = graph.upstream(input.stream.node).into_iter().any(|node| graph.plan.nodes[node].expires());
    let side = Side { arguments, hands_on: false, ..Side::new(input, key, builder.ttl.filter(|_| is_forgotten)) };
    let layout = Layout::new(builder, vec![side], Vec::new())?;
    let outcome = Outcome {
        exprs: all_columns(&layout.columns),
        columns: input.columns.clone(),
        properties: Properties { is_paired: false, has_versions: false, ..input.properties().clone() },
        lineages: input.stream.lineages.clone(),
    };
    layout.finish(builder, Operation::new(KeyedKind::Recall, "values at insert", false), outcome)
}

/// `input` and `exprs` such that a retraction gets the `now()` of its insert.
pub fn with_steady_clock(builder: &mut Builder, input: &Relation, exprs: &[Expr]) -> Result<(Relation, Vec<Expr>)> {
    if !input.properties().retracts() || input.properties().is_paired || !exprs.iter().any(reads_clock) {
        return Ok((input.clone(), exprs.to_vec()));
    }
    let (timed, time) = builder.append(input, "now", ScalarUDF::call(&read_time::function(), Vec::new()))?;
    let exprs = exprs.iter().map(|expr| {
        let replaced = substitute(expr.clone(), &input.columns)?.0.transform(|expr| match expr.try_as_col() {
            Some(column) if column.name == READ_TIME => Ok(Transformed::yes(time.clone())),
            _ => Ok(Transformed::no(expr)),
        });
        Ok(replaced?.data)
    });
    Ok((recall(builder, &timed)?, exprs.collect::<Result<_>>()?))
}

pub fn project(builder: &mut Builder, input: &Relation, exprs: &[Expr], columns: DFSchemaRef) -> Result<Relation> {
    let keeps_key = projected(input.properties(), exprs, &input.columns).keeps_keys;
    let input = if keeps_key { input.clone() } else { retracting(builder, input)? };
    let (input, exprs) = with_steady_clock(builder, &input, exprs)?;
    builder.map(&input, &exprs, columns)
}

/// The columns of `input` that `columns` names.
pub fn select(builder: &mut Builder, input: Relation, columns: &DFSchemaRef) -> Result<Relation> {
    if input.columns.columns() == columns.columns() {
        return Ok(Relation { columns: columns.clone(), ..input });
    }
    project(builder, &input, &all_columns(columns), columns.clone())
}

pub fn filter(builder: &mut Builder, input: &Relation, predicate: &Expr) -> Result<Relation> {
    let own = retracting(builder, input)?;
    let (Relation { stream, columns }, predicates) = with_steady_clock(builder, &own, std::slice::from_ref(predicate))?;
    let op = Op::Map(stream.node, Map::Filter(compile(&predicates[0], &columns, builder.catalog)?));
    let stream = Stream {
        node: builder.push(op, Reads::of(&predicates, &columns).handing_on(columns.fields().len())),
        lineages: stream.lineages.iter().map(|lineage| lineage.filter(&predicates[0], &columns)).collect(),
        properties: Properties { keeps_keys: stream.properties.appends(), has_versions: false, ..stream.properties },
        schema: stream.schema,
    };
    select(builder, Relation { stream, columns }, &input.columns)
}

/// `plan` lists the arrays and what becomes of rows without elements.
pub fn unnest(builder: &mut Builder, input: &Relation, plan: Unnest, columns: DFSchemaRef) -> Result<Relation> {
    let input = retracting(builder, input)?.stream;
    let mut reads = Reads::default().handing_on(columns.fields().len());
    reads.always.extend(plan.arrays.iter().map(|&array| (Path::column(array), Usage::Fields(Default::default()))));
    let stream = Stream {
        schema: plan.schema.clone(),
        properties: Properties::new(input.properties.changelog, Vec::new()).with_times(&input.properties),
        lineages: input.lineages.iter().map(|lineage| lineage.unnest(&plan.arrays)).collect(),
        node: builder.push(Op::Unnest(input.node, plan), reads),
    };
    Ok(Relation { stream, columns })
}

pub fn union(builder: &mut Builder, inputs: &[Relation], columns: DFSchemaRef) -> Result<Relation> {
    let inputs = inputs.iter().map(|input| Ok(retracting(builder, input)?.stream)).collect::<Result<Vec<_>>>()?;
    let all = || inputs.iter().map(|input| &input.properties);
    let changelog = if all().all(Properties::appends) { ChangelogMode::AppendOnly } else { ChangelogMode::Retracting };
    let mut properties = Properties::new(changelog, Vec::new()).with_times(&inputs[0].properties);
    properties.event_times.retain(|column| all().all(|input| input.event_times.contains(column)));
    properties.processing_times.retain(|column| all().all(|input| input.processing_times.contains(column)));
    properties.windows.retain(|window| all().all(|input| input.windows.contains(window)));
    let op = Op::Union(inputs.iter().map(|input| input.node).collect());
    let stream = Stream {
        node: builder.push(op, Reads::default().handing_on(columns.fields().len())),
        schema: streamjob_batch::nullable(columns.as_arrow()),
        properties,
        lineages: inputs.into_iter().flat_map(|input| input.lineages).collect(),
    };
    Ok(Relation { stream, columns })
}
