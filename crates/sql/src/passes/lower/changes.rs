//! Lowers the two ends of a stream that retracts: upserts become retractions, and those become a sink's changes.

use std::sync::Arc;

use streamjob_api::Duration;
use streamjob_batch::source_change_fields;

use crate::{
    graph::Graph,
    plan::{Consolidate, NodeId, Normalize, Op, SINK_STATE, SinkChanges, SinkMode, StateSpec},
    state::{
        fingerprint::{self, LAST_ROW, ROWS},
        lineage,
    },
    stream::{ChangelogMode, Properties, Stream},
    usage::Reads,
};

/// A state that holds the `columns` of its input's rows.
fn state(name: String, kind: &str, input: &Stream, columns: &[usize], key: &[usize]) -> StateSpec {
    let definitions =
        if input.properties.retracts() { lineage::definitions_with_filters } else { lineage::definitions };
    StateSpec {
        name: name.to_ascii_lowercase(),
        fingerprint: fingerprint::of_rows(kind, &input.schema, columns, key),
        definitions: definitions(&input.lineages, columns, key),
        ..StateSpec::default()
    }
}

/// Stands for the rows at a sink's destination, and stays empty. Under another filter or key, the retractions of those
/// rows would no longer reach them, so such an edit must not pass unnoticed.
fn destination(sink: &str, input: &Stream, key: &[usize]) -> StateSpec {
    state(format!("{SINK_STATE}{sink}"), LAST_ROW, input, &[], key)
}

/// A column that no SQL reads is kept too, since an edit may come to read it.
fn normalize(graph: &mut Graph, name: &str, input: Stream, plan: Normalize) -> Stream {
    let columns = input.schema.fields().len() + if plan.is_source { source_change_fields().len() } else { 0 };
    let properties = Properties { changelog: ChangelogMode::Retracting, is_paired: true, ..input.properties };
    let node = graph.push(name, Op::Normalize(input.node, Arc::new(plan)), Reads::all(columns));
    Stream { node, properties, ..input }
}

pub fn normalize_source(graph: &mut Graph, source: &str, input: Stream, key: Vec<usize>) -> Stream {
    let state = state(source.to_owned(), LAST_ROW, &input, &input.all_columns(), &key);
    let properties = Properties { keys: vec![key.clone()], has_versions: true, ..Properties::default() };
    let plan = Normalize { key, schema: input.schema.clone(), is_source: true, delete_times: Vec::new(), state };
    normalize(graph, source, Stream { properties, ..input }, plan)
}

/// Gives each row of an updating stream the retraction of the one that it replaces. `name` is that of the state.
pub fn normalize_updates(graph: &mut Graph, step: &str, name: String, input: Stream, ttl: Option<Duration>) -> Stream {
    let key = input.properties.keys[0].clone();
    // A sink that is new gets only later changes in any case.
    let earlier = graph.upstream(input.node).into_iter().filter(|_| !name.starts_with(SINK_STATE));
    let follows = earlier.filter_map(|node| Some(graph.plan.nodes[node].state()?.name.clone())).collect();
    let state = StateSpec { ttl, follows, ..state(name, LAST_ROW, &input, &input.all_columns(), &key) };
    let plan = Normalize { key, schema: input.schema.clone(), is_source: false, delete_times: Vec::new(), state };
    normalize(graph, step, input, plan)
}

/// Brings the two halves of each update of `key` side by side, on the worker that `exchange_key` chooses.
pub fn consolidate(graph: &mut Graph, sink: &str, input: Stream, plan: Consolidate) -> Stream {
    let reads = Reads::all(input.schema.fields().len());
    Stream { node: graph.push(sink, Op::Consolidate(input.node, plan), reads), ..input }
}

fn paired(graph: &mut Graph, sink: &str, input: Stream, exchange_key: &[usize], key: &[usize]) -> Stream {
    let plan = Consolidate { exchange_key: exchange_key.to_vec(), key: key.to_vec(), keeps_retractions: true };
    // The row that tells a temporal join the time of a delete is added and retracted at once, and no sink may show it.
    let dates_deletes = |node: NodeId| match &graph.plan.nodes[node].op {
        Op::Normalize(_, normalize) => !normalize.delete_times.is_empty(),
        _ => false,
    };
    let is_paired = input.properties.is_paired && !graph.upstream(input.node).into_iter().any(dates_deletes);
    if input.properties.retracts() && !is_paired { consolidate(graph, sink, input, plan) } else { input }
}

/// Gives a sink with an envelope the `before` of each update. Its rows are messages with the key `sink_key`.
pub fn envelope(graph: &mut Graph, sink: &str, mut input: Stream, sink_key: &[usize]) -> NodeId {
    let unique = input.properties.change_key().map(Vec::from);
    let state = input.properties.retracts().then(|| destination(sink, &input, unique.as_deref().unwrap_or_default()));
    if input.properties.changelog == ChangelogMode::Updating {
        input = normalize_updates(graph, sink, format!("{SINK_STATE}{sink}"), input, None);
    }
    let key = unique.map(|unique| [&unique, sink_key].concat());
    let grouped = key.clone().unwrap_or(input.all_columns());
    let input = paired(graph, sink, input, if sink_key.is_empty() { &grouped } else { sink_key }, &grouped);
    push(graph, sink, &input, SinkMode::Envelope { key }, state)
}

/// Gives a sink one upsert or delete for each change of `key`.
pub fn upserts(graph: &mut Graph, sink: &str, input: &Stream, key: Vec<usize>) -> NodeId {
    if !input.properties.is_unique(&key) {
        let state = state(format!("{SINK_STATE}{sink}"), ROWS, input, &input.all_columns(), &key);
        return push(graph, sink, input, SinkMode::SharedKey { key }, Some(state));
    }
    let (state, input) = (destination(sink, input, &key), paired(graph, sink, input.clone(), &key, &key));
    push(graph, sink, &input, SinkMode::UniqueKey { key }, Some(state))
}

fn push(graph: &mut Graph, sink: &str, input: &Stream, mode: SinkMode, state: Option<StateSpec>) -> NodeId {
    let op = Op::SinkChanges(input.node, Arc::new(SinkChanges { mode, schema: input.schema.clone(), state }));
    graph.push(sink, op, Reads::all(input.schema.fields().len()))
}
