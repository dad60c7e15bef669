//! Lowers the sinks.

use streamjob_api::{OnError, Pipeline, Sink};
use streamjob_batch::Shape;

use crate::{graph::Graph, plan::SinkPlan, schema::dead_letter_schema, stream::Stream};

pub fn sink(graph: &mut Graph, spec: &Sink, input: &Stream) {
    graph.plan.sinks.push((input.node, SinkPlan { spec: spec.clone(), shape: input.shape() }));
}

/// Adds the sink for dead letters, if `pipeline` has one.
pub fn dead_letter(graph: &mut Graph, pipeline: &Pipeline) {
    let spec = pipeline.on_error.as_ref().and_then(OnError::named_dead_letter);
    graph.plan.dead_letter =
        spec.map(|spec| SinkPlan { spec, shape: Shape { schema: dead_letter_schema(), updating_key: None } });
}
