//! Describes the state of each keyed operation, once it is known which columns that keeps, and warns of state that
//! nothing frees.

use streamjob_api::Duration;

use crate::{
    graph::{Graph, KeyedDraft},
    keyed::{Call, CallFunction, Frame, JoinTiming, Keyed, KeyedKind, OverCall, Ranking},
    plan::{NodeId, Op, StateSpec},
    state::{fingerprint, lineage},
};

pub fn run(graph: &mut Graph) {
    for (node, draft) in std::mem::take(&mut graph.keyed) {
        let changing = draft.inputs.iter().filter(|input| !input.properties.appends());
        let upstream = changing.flat_map(|input| graph.upstream(input.node));
        let follows = upstream.filter_map(|node| Some(graph.plan.nodes[node].state()?.name.clone())).collect();
        if let Op::Keyed(_, keyed, state) = &mut graph.plan.nodes[node].op {
            *state = StateSpec { follows, has_sorted_maps: true, ..describe(&state.name, keyed, &draft) };
        }
    }
    graph.plan.warnings = (0..graph.plan.nodes.len()).filter_map(|node| warning(graph, node)).collect();
    graph.plan.warnings.dedup();
}

fn describe(name: &str, keyed: &Keyed, draft: &KeyedDraft) -> StateSpec {
    let (key, mut state) =
        (Vec::from_iter(0..keyed.key_columns), StateSpec { name: name.to_owned(), ..StateSpec::default() });
    let mut rows = Vec::new();
    for (number, (input, stream)) in keyed.inputs.iter().zip(&draft.inputs).enumerate() {
        let kept = input.is_kept.iter().zip(key.len()..).filter(|(is_kept, _)| **is_kept).map(|(_, column)| column);
        let keeps_rows = !matches!(keyed.kind, KeyedKind::FirstRows(_) | KeyedKind::BestRow { .. });
        let kept: Vec<_> = kept.take(if keeps_rows { usize::MAX } else { input.arguments }).collect();
        rows.push((&*stream.schema, kept.clone(), input.retracts));
        let definitions = if input.retracts { lineage::definitions_with_filters } else { lineage::definitions };
        for (source, all) in definitions(&stream.lineages, &kept, &key) {
            state
                .definitions
                .entry(source)
                .or_default()
                .extend(all.into_iter().map(|it| format!("input {number}: {it}")));
        }
    }
    state.fingerprint = fingerprint::of_keyed(&draft.operation, &rows, &key);
    // A sorted map renews its pages once in each lifetime, so the table must keep them for two.
    let ttl = |map| keyed.ttl(map).map(|ttl| Duration::from_millis(ttl.millis().saturating_mul(2)));
    state.ttl = ttl(0);
    state.other_tables.extend((keyed.kind.maps() > 1).then(|| (format!("{name}/second"), ttl(1))));
    state.other_tables.extend(keyed.has_timers().then(|| (format!("{name}/timers"), None)));
    state
}

fn warning(graph: &Graph, id: NodeId) -> Option<String> {
    let (step, Growth { kept, way_out }) = (&graph.plan.nodes[id].step, unbounded(graph, id)?);
    Some(match kept {
        EVERY_VERSION => format!("step `{step}` keeps {kept}, since the rows joined to it can change"),
        _ => format!("step `{step}` keeps {kept}, so its state grows without bound; {way_out}"),
    })
}

const EVERY_VERSION: &str = "every version of its table";

/// State that grows for as long as the job runs.
pub struct Growth {
    pub kept: &'static str,
    pub way_out: String,
}

/// Whether rows reach `node` from a source other than a table's changes. State over those is as large as the table.
pub fn is_endless(graph: &Graph, node: NodeId) -> bool {
    graph.sources(node).into_iter().any(|source| !graph.plan.sources[source].spec.has_changes())
}

pub fn unbounded(graph: &Graph, id: NodeId) -> Option<Growth> {
    let (kept, way_out) = match &graph.plan.nodes[id].op {
        Op::GroupBy(_, it) if it.window.is_none() && !it.keys.is_empty() && it.state.ttl.is_none() => {
            ("every key of its GROUP BY", ", or group by a window too")
        }
        Op::Keyed(_, keyed, _) if matches!(keyed.kind, KeyedKind::TemporalJoin { .. }) && keyed.inputs[0].retracts => {
            return Some(Growth { kept: EVERY_VERSION, way_out: "join rows that only append to it".into() });
        }
        Op::Keyed(_, keyed, _) if let Some(growth) = grows_within_a_key(keyed) => {
            return is_endless(graph, id).then_some(growth);
        }
        Op::Keyed(inputs, keyed, _) => {
            let is_present = matches!(&keyed.kind, KeyedKind::Join(join) if join.timing == JoinTiming::Present);
            let mut kept = keyed.inputs.iter().zip(inputs).skip(is_present.into());
            kept.any(|(input, &node)| input.ttl.is_none() && is_endless(graph, node)).then(|| grows(keyed))??
        }
        _ => return None,
    };
    is_endless(graph, id).then(|| Growth { kept, way_out: format!("set stateTtl{way_out}") })
}

pub fn keeps_values(call: &Call) -> bool {
    use CallFunction::*;
    call.is_distinct || matches!(call.function, Array | Text(_) | Percentile { is_approximate: false, .. })
}

/// What grows although a time to live is set, since all rows renew the only key.
fn grows_within_a_key(keyed: &Keyed) -> Option<Growth> {
    let never_ends = |call: &OverCall| matches!(call, OverCall::Aggregate(call, Frame { preceding: None, .. }) if keeps_values(call));
    let (kept, way_out) = match &keyed.kind {
        _ if keyed.closes || keyed.key_columns > 0 => return None,
        KeyedKind::Aggregate(calls) if calls.iter().any(keeps_values) => {
            ("every value that it aggregates", "group by a window")
        }
        KeyedKind::Over(over) if over.is_in_time && over.calls.iter().any(never_ends) => {
            ("every value that its OVER aggregates", "give it a RANGE of time")
        }
        KeyedKind::TopN(top) if !matches!(top.ranking, Ranking::RowNumber) && !keyed.inputs[0].retracts => {
            ("every row that ties for its first ranks", "rank with ROW_NUMBER, or partition by a window")
        }
        _ => return None,
    };
    Some(Growth { kept, way_out: way_out.into() })
}

/// What of its state no watermark frees, and another way than a time to live to change that.
pub fn grows(keyed: &Keyed) -> Option<(&'static str, &'static str)> {
    let (has_keys, retracts) = (keyed.key_columns > 0, keyed.inputs[0].retracts);
    match &keyed.kind {
        _ if keyed.closes => None,
        KeyedKind::Join(join) if matches!(join.timing, JoinTiming::Interval { .. }) => None,
        KeyedKind::Join(_) | KeyedKind::ThresholdJoin { .. } => {
            Some(("every row of its join", ", or bound the join by event time"))
        }
        KeyedKind::SetOperation { .. } => Some(("every row of its INTERSECT or EXCEPT", "")),
        KeyedKind::Aggregate(_) if has_keys => Some(("every key of its GROUP BY", ", or group by a window too")),
        KeyedKind::TopN(_) | KeyedKind::BestRow { .. } | KeyedKind::FirstRows(_) => (has_keys || retracts)
            .then_some(("every key that it ranks or deduplicates", ", or partition by a window too")),
        KeyedKind::Over(over) if over.is_in_time => {
            let ends =
                |call: &OverCall| matches!(call, OverCall::Aggregate(_, Frame { is_range: true, preceding: Some(_) }));
            (has_keys && !over.calls.iter().all(ends))
                .then_some(("every key of its OVER", ", or give it a RANGE of time"))
        }
        KeyedKind::Over(_) => Some(("every row of its OVER", ", or sort rows that only append by their event time")),
        KeyedKind::Aggregate(_) | KeyedKind::TemporalJoin { .. } | KeyedKind::Session { .. } | KeyedKind::Recall => {
            None
        }
    }
}
