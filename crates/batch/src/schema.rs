//! What the planner and the connectors both know about a stream's columns.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};

/// The key of a column's metadata for its name as the manifest has it, before SQL folded it to lower case.
pub const SPELLING: &str = "spelling";

/// The rows that a sink is given.
#[derive(Clone, Debug)]
pub struct Shape {
    /// Without the two position columns.
    pub schema: SchemaRef,
    /// For a result in which a key's later row replaces its earlier one: the key's columns.
    pub updating_key: Option<Vec<String>>,
}

/// The index of `wanted` among `names`: as it is spelled, or else in any letter case.
pub fn find_name<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.to_lowercase();
        names.into_iter().position(|name| name.to_lowercase() == wanted)
    })
}

/// Between steps any column may be null: one that nothing reads is not decoded.
pub fn nullable(schema: &Schema) -> SchemaRef {
    let columns = schema.fields().iter().map(|column| Field::new(column.name(), column.data_type().clone(), true));
    Arc::new(Schema::new(columns.collect::<Vec<_>>()))
}
