//! What the planner and the connectors both know about a stream's columns.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};

use crate::nested::plain_type;

/// The key of a column's metadata for its name as the manifest has it, before SQL folded it to lower case.
pub const SPELLING: &str = "spelling";
/// The key of a declared field's metadata for the `3` of `TIMESTAMP(3)` or `TIME(3)`. Absent if none was written.
pub const PRECISION: &str = "precision";
/// A column of a source of changes has this key in its metadata if it is part of the primary key.
pub const PRIMARY_KEY: &str = "primary key";
/// A column of a source has this key in its metadata if the event time is computed from it.
pub const EVENT_TIME: &str = "event time";
/// A field of a source's ROW has this key in its metadata if nothing reads it. It is not decoded, and is null.
pub const UNUSED: &str = "unused";

const CAN_DELETE: &str = "can delete";

/// A declared field's name as the manifest has it.
pub fn spelling(field: &Field) -> &str {
    field.metadata().get(SPELLING).unwrap_or(field.name())
}

/// The rows that a sink is given.
#[derive(Clone, Debug)]
pub struct Shape {
    /// Without the columns for changes and positions.
    pub schema: SchemaRef,
    /// For a result in which a key's later row replaces its earlier one: the key's columns.
    pub updating_key: Option<Vec<String>>,
}

impl Shape {
    /// Whether its rows have the column [`CHANGE`](crate::CHANGE), and the sink must remove the key of a delete.
    /// `updating_key` is then the sink's own key if it names one. A sink with an envelope only ever appends.
    pub fn can_delete(&self) -> bool {
        self.schema.metadata().contains_key(CAN_DELETE)
    }

    pub fn with_deletes(self) -> Self {
        Self { schema: Arc::new(Schema::clone(&self.schema).with_metadata([(CAN_DELETE, "")])), ..self }
    }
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

/// The columns that batches of a `declared` schema have.
pub fn plain(declared: &Schema) -> SchemaRef {
    let columns =
        declared.fields().iter().map(|column| Field::new(column.name(), plain_type(column.data_type()), true));
    Arc::new(Schema::new(columns.collect::<Vec<_>>()))
}
