//! Says what a node keeps, and what bounds that.

use serde::Serialize;
use streamjob_api::Duration;

use crate::{
    graph::Graph,
    keyed::{Keyed, KeyedKind},
    passes::keyed_state::{grows, is_endless, keeps_values, unbounded},
    plan::{NodeId, Op, SinkMode},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct State {
    pub keeps: String,
    #[serde(flatten)]
    pub bound: Bound,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "bound", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Bound {
    /// It does not grow with the input.
    Fixed,
    Watermark,
    StateTtl {
        state_ttl: Duration,
    },
    /// It is as large as the tables whose changes are read.
    Table,
    /// It is as large as the result that it reads.
    Input,
    /// Only the user's function frees it.
    Function,
    Unbounded {
        way_out: String,
    },
}

pub fn describe(graph: &Graph, node: NodeId) -> Option<State> {
    if let Some(growth) = unbounded(graph, node) {
        return Some(State { keeps: growth.kept.into(), bound: Bound::Unbounded { way_out: growth.way_out } });
    }
    let as_input = if is_endless(graph, node) { Bound::Input } else { Bound::Table };
    let ttl_or = |ttl: Option<Duration>, other| ttl.map_or(other, |state_ttl| Bound::StateTtl { state_ttl });
    let (keeps, bound) = match &graph.plan.nodes[node].op {
        Op::GroupBy(_, it) if it.window.is_some() => ("the groups of each open window", Bound::Watermark),
        Op::GroupBy(_, it) if it.keys.is_empty() => ("one row of aggregates", Bound::Fixed),
        Op::GroupBy(_, it) => ("every key of its GROUP BY", ttl_or(it.state.ttl, Bound::Table)),
        Op::Function(_, call) if !call.key.is_empty() => {
            ("the function's state and timers for each key", ttl_or(call.state.ttl, Bound::Function))
        }
        Op::Normalize(_, it) if it.is_source => ("the last row of each key", Bound::Table),
        Op::Normalize(_, it) => ("the last row of each key", ttl_or(it.state.ttl, as_input)),
        Op::SinkChanges(_, it) if matches!(it.mode, SinkMode::SharedKey { .. }) => {
            ("all rows that share a key", as_input)
        }
        Op::Keyed(_, keyed, _) => {
            let ttl = keyed.inputs.iter().filter_map(|input| input.ttl).max();
            match (grows(keyed), &keyed.kind) {
                (Some(_), KeyedKind::Aggregate(calls)) if ttl.is_some() && calls.iter().any(keeps_values) => (
                    "every key of its GROUP BY, with all its values for as long as it gets rows",
                    ttl_or(ttl, Bound::Table),
                ),
                (Some((kept, _)), _) => (kept, ttl_or(ttl, Bound::Table)),
                (_, KeyedKind::TemporalJoin { .. }) => {
                    ("the last version of each key, and what the watermark has not passed", ttl_or(ttl, as_input))
                }
                (_, KeyedKind::Recall) => ("a value for each row that can be retracted", ttl_or(ttl, as_input)),
                _ if keyed.has_timers() => (until_watermark(keyed), Bound::Watermark),
                (_, KeyedKind::Aggregate(_)) if keyed.inputs[0].retracts => {
                    ("its aggregates, with the values that they need to take a row back", ttl_or(ttl, as_input))
                }
                (_, KeyedKind::Aggregate(_)) => ("one row of aggregates", Bound::Fixed),
                _ => ("its first rows", Bound::Fixed),
            }
        }
        _ => return None,
    };
    Some(State { keeps: keeps.into(), bound })
}

fn until_watermark(keyed: &Keyed) -> &'static str {
    match keyed.kind {
        KeyedKind::Aggregate(_) => "the groups of each open window",
        _ if keyed.closes => "the rows of each open window",
        KeyedKind::Session { .. } => "the rows of each open session",
        KeyedKind::Over(_) => "the rows within the frame of its OVER",
        _ => "the rows that can still match",
    }
}
