//! Says what a node does.

use streamjob_api::Duration;

use crate::{
    keyed::{JoinKind, JoinTiming, Keyed, KeyedKind},
    plan::{GroupBy, Map, NodeId, Op, Plan},
    window::{MILLISECOND, Window},
};

/// `None` for a node that only serves another, or only computes columns.
pub fn describe(plan: &Plan, node: NodeId) -> Option<String> {
    Some(match &plan.nodes[node].op {
        Op::Map(_, Map::Filter(_)) => "filter".into(),
        Op::Union(_) => "union".into(),
        Op::GroupBy(_, group_by) => grouping(group_by),
        Op::Function(_, call) if call.key.is_empty() => "call a function".into(),
        Op::Function(_, call) => format!("call a function by ({})", call.spec.key_by().join(", ")),
        Op::Unnest(..) => "unnest".into(),
        Op::Keyed(_, keyed, _) => keyed_operation(keyed)?,
        Op::Lookup(_, lookup) => format!("look up in {}", plan.lookup_tables[lookup.table].spec.name),
        Op::Constant(None, ..) => "constant rows".into(),
        Op::AssignWindows(_, assign) => {
            format!("assign {}", windows(assign.windows.window, assign.windows.is_cumulative))
        }
        Op::Source(_) | Op::Map(..) | Op::Normalize(..) | Op::SinkChanges(..) | Op::Consolidate(..) => return None,
        Op::Constant(..) | Op::ProcessingTime(..) | Op::TimeFromStart(..) => return None,
    })
}

fn length(micros: i64) -> Duration {
    Duration::from_millis((micros / MILLISECOND).unsigned_abs())
}

fn windows(Window { slide, size }: Window, is_cumulative: bool) -> String {
    match is_cumulative {
        true => format!("windows that grow by {} to {}", length(slide), length(size)),
        false if slide == size => format!("tumbling windows of {}", length(size)),
        false => format!("windows of {} that hop by {}", length(size), length(slide)),
    }
}

fn grouping(group_by: &GroupBy) -> String {
    match &group_by.window {
        // The rows have their windows already.
        Some(it) if it.window.size < MILLISECOND => "aggregate in each window".into(),
        Some(it) => format!("aggregate in {}", windows(it.window, false)),
        None => "aggregate".into(),
    }
}

fn join(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "inner join",
        JoinKind::Left => "outer join",
        JoinKind::Full => "full outer join",
        JoinKind::Semi | JoinKind::Mark => "semi join",
        JoinKind::Anti => "anti join",
    }
}

fn keyed_operation(keyed: &Keyed) -> Option<String> {
    let operation = match &keyed.kind {
        KeyedKind::Aggregate(_) => "aggregate".into(),
        KeyedKind::Join(it) => match it.timing {
            JoinTiming::Any => join(it.kind).into(),
            JoinTiming::Interval { .. } => format!("{} within an interval of event time", join(it.kind)),
            JoinTiming::Present => format!("{} in processing time", join(it.kind)),
        },
        KeyedKind::ThresholdJoin { kind, .. } => join(*kind).into(),
        KeyedKind::TemporalJoin { .. } => "temporal join".into(),
        KeyedKind::SetOperation { is_except: true, .. } => "except".into(),
        KeyedKind::SetOperation { .. } => "intersect".into(),
        KeyedKind::TopN(top) => format!("top {}", top.bound),
        KeyedKind::FirstRows(1) | KeyedKind::BestRow { .. } if keyed.key_columns > 0 => "deduplicate".into(),
        KeyedKind::BestRow { .. } => "top 1".into(),
        KeyedKind::FirstRows(rows) => format!("first {rows}"),
        KeyedKind::Over(_) => "compute OVER".into(),
        KeyedKind::Session { gap } => format!("assign sessions with a gap of {}", length(*gap)),
        KeyedKind::Recall => return None,
    };
    Some(if keyed.closes { format!("{operation} in each window") } else { operation })
}
