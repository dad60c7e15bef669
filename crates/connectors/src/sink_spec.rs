//! What several connectors read from a sink's spec in the same way.

use arrow::datatypes::Schema;
use streamjob_api::{Delivery, Invalid, Sink};
use streamjob_batch::{Shape, find_name};
use streamjob_worker::workload::Context;

/// Whether a sink that stages its output by default does so in this job.
pub fn is_exactly_once(sink: &Sink, context: &Context) -> bool {
    context.order.spec.checkpointing.is_some() && sink.delivery != Some(Delivery::AtLeastOnce)
}

/// The indexes of a sink's `key` among the columns of its rows.
pub fn key_columns(key: &[String], shape: &Shape, field: &str) -> Result<Vec<usize>, Invalid> {
    key.iter().map(|name| find_column(name, shape, &format!("{field}.key"))).collect()
}

pub fn find_column(name: &str, shape: &Shape, field: &str) -> Result<usize, Invalid> {
    let names = shape.schema.fields().iter().map(|column| column.name().as_str());
    find_name(names.clone(), name).ok_or_else(|| {
        let names = names.collect::<Vec<_>>().join(", ");
        Invalid::new(field, format!("the rows have no column `{name}`; choose from {names}"))
    })
}

/// The names and types of columns, by which a later attempt tells whether its rows are like those that were saved.
pub fn column_list(schema: &Schema) -> String {
    let columns = schema.fields().iter().map(|column| format!("{:?} {}", column.name(), column.data_type()));
    columns.collect::<Vec<_>>().join(", ")
}
