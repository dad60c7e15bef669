//! Tells a sink that writes Flink's formats which of its timestamps are TIMESTAMP_LTZ, since those end in `Z`.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{Field, Schema},
    common::{DFSchema, Result},
    logical_expr::{Expr, cast},
};
use streamjob_api::Sink;

use crate::{
    catalog::Catalog,
    expr::compile::compile,
    graph::Graph,
    plan::{Map, Op},
    stream::Stream,
    usage::Reads,
};

const ZONE: &str = "+00:00";

/// The stream `from`. For such a sink, each TIMESTAMP_LTZ in it has [`ZONE`] in place of `UTC`.
pub fn mark_instants(graph: &mut Graph, catalog: &Catalog, sink: &Sink, from: &str) -> Result<Stream> {
    let input = catalog.table(from)?.stream.clone();
    let has_flink_format = sink.file.as_ref().is_some_and(|file| file.flink_format.is_some())
        || sink.kafka.as_ref().is_some_and(|kafka| kafka.flink_format.is_some())
        || sink.kafka.iter().flat_map(|kafka| &kafka.key_format).any(|key| key.flink_format.is_some())
        || sink.stdout.as_ref().is_some_and(|stdout| stdout.flink_prefix.is_some());
    let columns = catalog.flink_columns(from)?;
    if !has_flink_format || columns.iter().all(|(_, kind)| kind.arrow_in(ZONE) == kind.arrow()) {
        return Ok(input);
    }
    let own = Arc::new(DFSchema::try_from(input.schema.clone())?);
    let (mut exprs, mut fields) = (Vec::new(), Vec::new());
    for (column, (name, kind)) in own.columns().into_iter().zip(columns) {
        exprs.push(compile(&cast(Expr::Column(column), kind.arrow_in(ZONE)), &own, catalog)?);
        fields.push(Field::new(name, kind.arrow_in(ZONE), true));
    }
    let schema = Arc::new(Schema::new(fields));
    let reads = Reads::default().handing_on(exprs.len());
    let node = graph.push(&sink.name, Op::Map(input.node, Map::Project(exprs, schema.clone())), reads);
    Ok(Stream { node, schema, ..input })
}
