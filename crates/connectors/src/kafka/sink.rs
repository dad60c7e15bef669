//! The Kafka sink, which is at least once unless `delivery: ExactlyOnce` is written out.

use streamjob_api::{Failure, Invalid, KafkaSink, Sink};
use streamjob_batch::Shape;
use streamjob_worker::workload::Context;

use super::{
    at_least_once::{AtLeastOnceSink, TopicWriter},
    client::check_properties,
    encoder::Encoder,
    exactly_once::ExactlyOnceSink,
};
use crate::{SharedPolicy, handover::Output};

pub fn check_sink(spec: &KafkaSink, shape: &Shape, field: &str) -> Result<(), Invalid> {
    check_properties(spec.properties.as_ref(), field)?;
    Encoder::new(spec, shape, field).map(drop)
}

pub async fn probe_sink(sink: &Sink, spec: &KafkaSink, context: &Context) -> Result<(), Failure> {
    match sink.asks_exactly_once() {
        true => ExactlyOnceSink::probe(&sink.name, spec, context).await,
        false => TopicWriter::open(&sink.name, spec, context).await.map(drop),
    }
}

pub async fn open_sink(
    sink: &Sink,
    spec: &KafkaSink,
    shape: &Shape,
    context: &Context,
    policy: SharedPolicy,
) -> Result<Box<dyn Output>, Failure> {
    let encoder = Encoder::new(spec, shape, &sink.name)?;
    if sink.asks_exactly_once() {
        return Ok(Box::new(ExactlyOnceSink::open(&sink.name, spec, encoder, context, policy).await?));
    }
    let writer = TopicWriter::open(&sink.name, spec, context).await?;
    Ok(Box::new(AtLeastOnceSink { writer, encoder, policy, written: 0 }))
}
