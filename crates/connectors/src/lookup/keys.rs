//! The keys of rows as bytes, which are equal where SQL's `=` is true.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions},
    datatypes::{DataType, Float32Type, Float64Type, SchemaRef},
    row::{RowConverter, SortField},
};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::LookupOptions;

pub type Key = Arc<[u8]>;

/// The indices of each key's rows.
pub type Index = HashMap<Key, Vec<u32>>;

pub struct Keys {
    columns: Vec<usize>,
    converter: RowConverter,
    /// That of the table's rows.
    pub schema: SchemaRef,
    /// By column: whether the join reads it, or it is part of the key.
    pub needed: Vec<bool>,
}

impl Keys {
    pub fn new(options: &LookupOptions) -> Result<Self, Failure> {
        let (schema, mut needed) = (streamjob_batch::plain(&options.schema), options.needed.clone());
        options.key.iter().for_each(|&column| needed[column] = true);
        let fields = options.key.iter().map(|&column| SortField::new(schema.field(column).data_type().clone()));
        let converter = RowConverter::new(fields.collect()).map_err(crashed)?;
        Ok(Self { columns: options.key.clone(), converter, schema, needed })
    }

    /// `keys` has only the key's columns. A key without columns is that of every row.
    pub fn encode(&self, keys: &RecordBatch) -> Result<Vec<Key>, Failure> {
        if self.columns.is_empty() {
            return Ok(vec![Key::default(); keys.num_rows()]);
        }
        let columns: Vec<_> = keys.columns().iter().map(without_negative_zero).collect();
        let encoded = self.converter.convert_columns(&columns).map_err(crashed)?;
        Ok(encoded.iter().map(|key| key.as_ref().into()).collect())
    }

    pub fn index(&self, rows: &RecordBatch) -> Result<Index, Failure> {
        let mut index = Index::new();
        for (key, row) in self.encode(&rows.project(&self.columns).map_err(crashed)?)?.into_iter().zip(0..) {
            index.entry(key).or_default().push(row);
        }
        Ok(index)
    }

    /// A chunk's rows without their positions.
    pub fn table_rows(&self, rows: &RecordBatch) -> Result<RecordBatch, Failure> {
        let columns = rows.columns()[..self.schema.fields().len()].to_vec();
        let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options).map_err(crashed)
    }
}

fn without_negative_zero(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Float32 => Arc::new(column.as_primitive::<Float32Type>().unary::<_, Float32Type>(|it| it + 0.0)),
        DataType::Float64 => Arc::new(column.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| it + 0.0)),
        _ => column.clone(),
    }
}
