//! A pipeline's sources, steps and sinks, with what each reads and how hard it works.

use serde::Serialize;
use streamjob_api::{BottleneckCause, Load, OperatorKind, Pipeline};

use crate::cli::label;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    id: String,
    kind: OperatorKind,
    name: String,
    label: String,
    sql: Option<String>,
    inputs: Vec<String>,
    rows_in: Option<f64>,
    rows_out: Option<f64>,
    busy_percent: Option<u32>,
    blocked_percent: Option<u32>,
    bottleneck: Option<BottleneckCause>,
}

pub fn nodes(pipeline: &Pipeline, load: Option<&Load>) -> Vec<Node> {
    let node = |kind, name: &str, label, inputs| {
        let measured = load.iter().flat_map(|load| &load.operators).find(|it| it.kind == kind && it.name == name);
        let bottleneck = load.and_then(|load| load.bottleneck.as_ref()).filter(|it| it.kind == kind && it.name == name);
        Node {
            id: id(kind, name),
            kind,
            name: name.into(),
            label,
            sql: None,
            inputs,
            rows_in: measured.map(|it| it.rows_in),
            rows_out: measured.map(|it| it.rows_out),
            busy_percent: measured.map(|it| it.busy_percent),
            blocked_percent: measured.map(|it| it.blocked_percent),
            bottleneck: bottleneck.map(|it| it.cause),
        }
    };
    let tables = pipeline.sources.iter().map(|source| (OperatorKind::Source, &source.name));
    let tables = tables.chain(pipeline.steps.iter().map(|step| (OperatorKind::Step, &step.name)));
    let id_of = |read: &str| {
        tables.clone().find(|(_, name)| name.eq_ignore_ascii_case(read)).map(|(kind, name)| id(kind, name))
    };
    let sources =
        pipeline.sources.iter().map(|it| node(OperatorKind::Source, &it.name, label::of_source(it, ": "), Vec::new()));
    let steps = pipeline.steps.iter().zip(step_inputs(pipeline)).map(|(step, inputs)| {
        let label = if step.function.is_some() { "function" } else { "SQL" };
        let inputs = inputs.iter().filter_map(|name| id_of(name)).collect();
        Node { sql: step.sql.clone(), ..node(OperatorKind::Step, &step.name, label.into(), inputs) }
    });
    let sinks = pipeline.sinks.iter().map(|sink| {
        let input = pipeline.input(sink.from.as_deref(), pipeline.steps.len(), "").ok().and_then(id_of);
        node(OperatorKind::Sink, &sink.name, label::of_sink(sink, ": "), input.into_iter().collect())
    });
    let dead_letters = pipeline.on_error.as_ref().and_then(|policy| policy.named_dead_letter());
    let dead_letters = dead_letters.map(|it| {
        node(OperatorKind::Sink, &it.name, format!("bad records to {}", label::of_sink(&it, ": ")), Vec::new())
    });
    sources.chain(steps).chain(sinks).chain(dead_letters).collect()
}

fn id(kind: OperatorKind, name: &str) -> String {
    format!("{}:{name}", kind.word())
}

#[cfg(feature = "pipeline")]
fn step_inputs(pipeline: &Pipeline) -> Vec<Vec<String>> {
    streamjob_engine::Pipelines::step_inputs(pipeline)
}

/// This build has no SQL parser, so nothing leads to a step.
#[cfg(not(feature = "pipeline"))]
fn step_inputs(pipeline: &Pipeline) -> Vec<Vec<String>> {
    vec![Vec::new(); pipeline.steps.len()]
}
