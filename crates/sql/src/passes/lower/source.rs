//! Lowers a source.

use datafusion::arrow::datatypes::Schema;
use streamjob_api::{Invalid, Source, require};

use crate::{
    catalog::Catalog,
    graph::Graph,
    plan::{Op, SourcePlan},
    schema,
    state::lineage::Lineage,
    stream::{EventTime, Properties, Stream},
    types,
};

/// `field` is the source's path in the manifest.
pub fn source(graph: &mut Graph, catalog: &Catalog, spec: &Source, field: &str) -> Result<Stream, Invalid> {
    let schema = schema::parse(&spec.schema, catalog, field)?;
    let time_column =
        spec.event_time.as_ref().map(|time| find_time_column(&schema, &time.column, field)).transpose()?;
    let index = graph.plan.sources.len();
    let stream = Stream {
        node: graph.push(&spec.name, Op::Source(index), Vec::new()),
        schema: streamjob_batch::nullable(&schema),
        properties: Properties::append_only(time_column.map(|column| EventTime { column, windows: Vec::new() })),
        lineages: vec![Lineage::new(&spec.name, &schema)],
    };
    // The passes over the finished graph fill in `needed` and `window_period`.
    graph.plan.sources.push(SourcePlan {
        spec: spec.clone(),
        schema,
        needed: Vec::new(),
        time_column,
        window_period: 0,
    });
    Ok(stream)
}

fn find_time_column(schema: &Schema, name: &str, field: &str) -> Result<usize, Invalid> {
    let field = format!("{field}.eventTime.column");
    let column = schema::find_column(schema, name, &field)?;
    let is_timestamp = schema.field(column).data_type() == &types::timestamp();
    require(is_timestamp, field, format!("`{name}` must be a TIMESTAMP in the schema"))?;
    Ok(column)
}
