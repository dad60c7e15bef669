//! Checks, probes and opens a source or a sink, through its connector.

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use streamjob_api::{Failure, Invalid, Pipeline, Sink, Source};
use streamjob_batch::Shape;
use streamjob_worker::workload::Context;

use crate::{
    Connectors, Discovered, LookupOptions, LookupTable, OpenSink, Reader, SharedPolicy, committer,
    connector::ReadOptions,
    format::check_readable,
    registry::{sink_factory, source_factory},
};

/// Checks that `source` can produce `schema`. No I/O.
pub fn check_source(source: &Source, schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
    check_readable(schema, &format!("{field}.schema"))?;
    source_factory(source).map_or(Ok(()), |factory| factory.validate(source, schema, field))
}

/// Checks that `sink` can take rows of this shape. No I/O.
pub fn check_sink(sink: &Sink, shape: &Shape, field: &str) -> Result<(), Invalid> {
    sink_factory(sink).map_or(Ok(()), |factory| factory.validate(sink, shape, field))
}

/// Whether [`discover`] can find the columns of `source`. No I/O.
pub fn has_schema(source: &Source) -> bool {
    source_factory(source).is_some_and(|factory| factory.has_schema(source))
}

/// Waits until it finds the columns and the key that `source` has where it is read, changing nothing.
pub async fn discover(source: &Source, context: &Context) -> Result<Discovered, Failure> {
    source_factory(source).ok_or_else(|| no_connector(&source.name))?.discover(source, context).await
}

/// Waits until `source` can be read, changing nothing.
pub async fn probe_source(source: &Source, schema: &SchemaRef, context: &Context) -> Result<(), Failure> {
    source_factory(source).ok_or_else(|| no_connector(&source.name))?.probe(source, schema, context).await
}

/// Waits until `sink` can be written, changing nothing.
pub async fn probe_sink(sink: &Sink, shape: &Shape, context: &Context) -> Result<(), Failure> {
    sink_factory(sink).ok_or_else(|| no_connector(&sink.name))?.probe(sink, shape, context).await
}

/// The built-in connectors.
pub struct Registry;

#[async_trait]
impl Connectors for Registry {
    async fn open_source(
        &self,
        source: &Source,
        mut options: ReadOptions,
        context: &Context,
    ) -> Result<Box<dyn Reader>, Failure> {
        options.is_keyed |= source.has_changes() || context.order.spec.pipeline.as_ref().is_some_and(is_keyed);
        source_factory(source).ok_or_else(|| no_connector(&source.name))?.open(source, options, context)
    }

    async fn open_lookup(
        &self,
        source: &Source,
        options: LookupOptions,
        context: &Context,
    ) -> Result<Box<dyn LookupTable>, Failure> {
        source_factory(source).ok_or_else(|| no_connector(&source.name))?.open_lookup(source, options, context)
    }

    async fn open_sink(
        &self,
        sink: &Sink,
        shape: Shape,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<OpenSink, Failure> {
        let factory = sink_factory(sink).ok_or_else(|| no_connector(&sink.name))?;
        let parts = factory.open(sink, &shape, context, policy.clone()).await?;
        Ok(committer::wrap(parts, context, policy))
    }
}

fn is_keyed(pipeline: &Pipeline) -> bool {
    pipeline.steps.iter().filter_map(|step| step.function.as_ref()).any(|function| !function.key_by().is_empty())
        || pipeline.sinks.iter().filter_map(sink_factory).any(|factory| factory.is_keyed())
}

fn no_connector(name: &str) -> Failure {
    Invalid::new(name, "says neither what it reads nor where it writes").into()
}
