//! Asks the planner for the columns of a query, and whether its rows change.

use datafusion::arrow::datatypes::SchemaRef;
use streamjob_api::{Invalid, Pipeline, Sink, SinkEnvelope, StdoutSink};

use crate::Plan;

pub struct Probed {
    pub schema: SchemaRef,
    /// Whether a row may be updated or deleted.
    pub updates: bool,
}

/// Tells of the last step of `pipeline`, whose sinks are not looked at.
pub fn probe(mut pipeline: Pipeline) -> Result<Probed, Invalid> {
    let mut print = |envelope: Option<SinkEnvelope>| {
        let stdout = Some(StdoutSink::default());
        pipeline.sinks = vec![Sink { name: "probe".into(), stdout, envelope, ..Sink::default() }];
        let (_, sink) = Plan::new(&pipeline)?.sinks.remove(0);
        Ok(Probed { updates: envelope.is_some() || sink.shape.updating_key.is_some(), schema: sink.shape.schema })
    };
    // The planner asks for an envelope where rows can be deleted.
    print(None).or_else(|invalid: Invalid| match invalid.field.ends_with(".envelope") {
        true => print(Some(SinkEnvelope::Debezium)),
        false => Err(invalid),
    })
}
