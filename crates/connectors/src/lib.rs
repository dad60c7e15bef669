//! Sources and sinks, as the dataflow sees them.
//!
//! Every batch that crosses this boundary ends in two extra columns, [`PLACE`] and [`NUMBER`],
//! which together read as a row's position: `orders.csv line 812`. They are null for a row that
//! has no single origin, such as an aggregate's. Connectors wait out their own outages.

mod contract;
mod feed;
mod file;
pub mod format;
mod handover;
mod kafka;
mod open;
mod postgres;
mod secret;
mod staging;
mod stdout;

use arrow::datatypes::SchemaRef;
pub use contract::*;
pub use handover::publish_without_sink;
pub use open::{Connectors, OpenSink, Registry, SinkCommitter, SinkWriter};
use streamjob_api::{Delivery, Failure, Invalid, Reason, Sink, Source};
use streamjob_batch::{Shape, find_name};
use streamjob_worker::{crashed, workload::Context};

/// What a user sets to go on past input or output that is gone.
const CARRY_ON: &str = "`spec.restore: {token: <new>, from: Checkpoint, allowDataLoss: true}`";

/// Checks that `source` can produce `schema`. No I/O.
pub fn check_source(source: &Source, schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
    format::check_readable(schema, &format!("{field}.schema"))?;
    match source {
        Source { kafka: Some(spec), .. } => kafka::check_source(spec, schema, &format!("{field}.kafka")),
        Source { postgres: Some(spec), .. } => postgres::check_source(spec, &format!("{field}.postgres")),
        _ => Ok(()),
    }
}

/// Checks that `sink` can take rows of this shape. No I/O.
pub fn check_sink(sink: &Sink, shape: &Shape, field: &str) -> Result<(), Invalid> {
    match sink {
        Sink { kafka: Some(spec), .. } => kafka::check_sink(spec, shape, &format!("{field}.kafka")),
        Sink { postgres: Some(spec), .. } => postgres::check_sink(spec, shape, &format!("{field}.postgres")),
        _ => Ok(()),
    }
}

/// Opens this worker's share of `source`. `positions` are those of all workers. A column that is
/// not `needed` is not decoded, and comes back as nulls.
pub async fn open_source(
    source: &Source,
    schema: SchemaRef,
    needed: &[bool],
    positions: Positions,
    context: &Context,
) -> Result<Box<dyn Reader>, Failure> {
    match source {
        Source { file: Some(spec), .. } => file::open_source(source, spec, schema, needed, positions, context),
        Source { kafka: Some(spec), .. } => kafka::open_source(source, spec, schema, needed, positions, context),
        Source { postgres: Some(spec), .. } => postgres::open_source(source, spec, schema, needed, positions, context),
        _ => Err(no_kind(&source.name)),
    }
}

/// Opens this worker's share of `sink`.
pub async fn open_sink(
    sink: &Sink,
    shape: Shape,
    context: &Context,
    policy: SharedPolicy,
) -> Result<Box<dyn Writer>, Failure> {
    let output = match sink {
        Sink { file: Some(spec), .. } => file::open_sink(sink, spec, context).await?,
        Sink { kafka: Some(spec), .. } => kafka::open_sink(sink, spec, &shape, context, policy.clone()).await?,
        Sink { postgres: Some(spec), .. } => postgres::open_sink(sink, spec, &shape, context, policy.clone()).await?,
        Sink { stdout: Some(_), .. } => Box::new(stdout::Stdout),
        _ => return Err(no_kind(&sink.name)),
    };
    Ok(Box::new(handover::Handover::new(output, context, policy)))
}

/// Reaches `source`, changing nothing.
pub async fn probe_source(source: &Source, schema: &SchemaRef, context: &Context) -> Result<(), Failure> {
    match source {
        Source { file: Some(spec), .. } => file::probe_source(source, spec, context).await,
        Source { kafka: Some(spec), .. } => kafka::probe_source(source, spec, context).await,
        Source { postgres: Some(spec), .. } => postgres::probe_source(source, spec, schema, context).await,
        _ => Err(no_kind(&source.name)),
    }
}

/// Reaches `sink`, changing nothing.
pub async fn probe_sink(sink: &Sink, shape: &Shape, context: &Context) -> Result<(), Failure> {
    match sink {
        Sink { file: Some(spec), .. } => file::probe_sink(sink, spec, context).await,
        Sink { kafka: Some(spec), .. } => kafka::probe_sink(sink, spec, context).await,
        Sink { postgres: Some(spec), .. } => postgres::probe_sink(sink, spec, shape, context).await,
        Sink { stdout: Some(_), .. } => Ok(()),
        _ => Err(no_kind(&sink.name)),
    }
}

fn no_kind(name: &str) -> Failure {
    Invalid::new(name, "says neither what it reads nor where it writes").into()
}

/// Whether a sink that can stage its output does so.
fn is_exactly_once(sink: &Sink, context: &Context) -> bool {
    context.order.spec.checkpointing.is_some() && sink.delivery != Some(Delivery::AtLeastOnce)
}

/// The indexes of a sink's `key` among the columns of its rows.
fn key_columns(key: &[String], shape: &Shape, field: &str) -> Result<Vec<usize>, Invalid> {
    key.iter().map(|name| find_column(name, shape, &format!("{field}.key"))).collect()
}

fn find_column(name: &str, shape: &Shape, field: &str) -> Result<usize, Invalid> {
    let names = shape.schema.fields().iter().map(|column| column.name().as_str());
    find_name(names.clone(), name).ok_or_else(|| {
        let names = names.collect::<Vec<_>>().join(", ");
        Invalid::new(field, format!("the rows have no column `{name}`; choose from {names}"))
    })
}

fn allows_data_loss(context: &Context) -> bool {
    context.restored.as_ref().is_some_and(|restored| restored.allow_data_loss)
}

/// `way_out` leads up to the setting: "To go on without them".
fn data_lost(what: &str, way_out: &str) -> Failure {
    Failure::new(Reason::DataLost, format!("{what}. {way_out}, set {CARRY_ON}."))
}
