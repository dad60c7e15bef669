//! Lowers a sink's `notNull`. It comes before the halves of an update are paired, so that a row that it skips is skipped
//! again when it is retracted, and the row before it is still deleted.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, BooleanArray},
        datatypes::DataType,
    },
    common::{DFSchema, exec_err},
};
use streamjob_api::{Invalid, Sink};

use super::inspect::column_at;
use crate::{
    catalog::Catalog,
    error::error_message,
    expr::physical::to_physical,
    functions::scalar::Function,
    graph::Graph,
    plan::{Map, Op},
    schema::find_column,
    stream::Stream,
    usage::Reads,
};

/// `input`, in which a row with such a null is a bad record. `field` is the sink's path in the manifest.
pub fn refuse_nulls(
    graph: &mut Graph,
    catalog: &Catalog,
    sink: &Sink,
    input: Stream,
    field: &str,
) -> Result<Stream, Invalid> {
    let (field, names) = (format!("{field}.notNull"), sink.not_null.as_deref().unwrap_or_default());
    let columns = names.iter().map(|name| find_column(&input.schema, name, &field)).collect::<Result<Vec<_>, _>>()?;
    if columns.is_empty() {
        return Ok(input);
    }
    let names = input.column_names(&columns);
    let body = move |values: &[ArrayRef], _: &DataType| match values.iter().position(|it| it.null_count() > 0) {
        Some(at) => exec_err!("column `{}`: the value is null, but the sink's column is NOT NULL", names[at]),
        None => Ok(Arc::new(BooleanArray::from(vec![true; values[0].len()])) as ArrayRef),
    };
    let check = DFSchema::try_from(input.schema.clone()).and_then(|own| {
        let values = columns.iter().map(|&column| column_at(&own, column)).collect();
        to_physical(&Function::returning("not_null", DataType::Boolean, body).call(values), &own, catalog)
    });
    let check = check.map_err(|error| Invalid::new(&field, error_message(&error)))?;
    let reads = Reads::all(input.schema.fields().len());
    Ok(Stream { node: graph.push(&sink.name, Op::Map(input.node, Map::Filter(check)), reads), ..input })
}
