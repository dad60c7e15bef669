//! The columns and the partitions of a table's data files, or of its delete files.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use serde_json::json;
use streamjob_api::Failure;

use super::{
    convert::convert,
    error::Error,
    metadata::{Metadata, PartitionSpec},
    schema::{Field, find_primitive},
    transform::{Partitioner, Transform},
    value::Value,
};
use crate::row_buffer::Partitioned;

/// How the names of the partitions of deleted keys start.
pub const DELETES: &str = "deletes";

pub struct Layout {
    pub fields: Arc<[Field]>,
    pub is_deletes: bool,
    pub spec: PartitionSpec,
    pub partitioners: Vec<Partitioner>,
    /// How the names of its partitions start. Rows that were sorted under another prefix must be sorted again.
    pub prefix: String,
}

impl Layout {
    pub fn of_data(metadata: &Metadata, fields: &[Field]) -> Result<Self, Error> {
        let spec = metadata.partition_specs.iter().find(|spec| spec.spec_id == metadata.default_spec_id);
        let spec = spec.ok_or_else(|| Error::Outage("its metadata lacks its partition spec".into()))?;
        Self::new(metadata, fields, spec, false)
    }

    /// A delete applies to its own partition, or to all if its spec has no fields. The first will do only if a key
    /// decides its partition, and the table has no other spec. `None` if the table lacks a spec for the second.
    pub fn of_deletes(metadata: &Metadata, key: &[Field]) -> Option<Self> {
        let specs = &metadata.partition_specs;
        let mut usable = specs.iter().filter(|spec| spec.fields.is_empty() || specs.len() == 1);
        usable.find_map(|spec| Self::new(metadata, key, spec, true).ok())
    }

    fn new(metadata: &Metadata, fields: &[Field], spec: &PartitionSpec, is_deletes: bool) -> Result<Self, Error> {
        let partitioners = spec.fields.iter().map(|field| {
            let known = || {
                let (transform, (path, source)) =
                    Transform::parse(&field.transform).zip(find_primitive(fields, field.source_id))?;
                Some(Partitioner {
                    name: field.name.clone(),
                    transform,
                    path,
                    source,
                    result: transform.result_type(source)?,
                })
            };
            known().ok_or_else(|| {
                Error::Unusable(format!("its partition `{}` by {} cannot be computed", field.name, field.transform))
            })
        });
        let Metadata { table_uuid, current_schema_id, .. } = metadata;
        Ok(Self {
            fields: fields.into(),
            is_deletes,
            spec: spec.clone(),
            partitioners: partitioners.collect::<Result<_, _>>()?,
            prefix: format!(
                "{}/{table_uuid}/{current_schema_id}/{}/",
                if is_deletes { DELETES } else { "data" },
                spec.spec_id
            ),
        })
    }

    /// Sorts a result's `rows` by partition. If the table cannot hold one, the reason is `BadRecord`.
    pub fn partition(&self, rows: &RecordBatch) -> Result<Partitioned, Failure> {
        let values = self.partition_columns(rows)?;
        Partitioned::by(rows, &values, |row| Ok(format!("{}{}", self.prefix, json!(values_at(&values, row)))))
    }

    /// Like [`Self::partition`], but only for its error.
    pub fn check(&self, rows: &RecordBatch) -> Result<(), Failure> {
        self.partition_columns(rows).map(drop)
    }

    /// The partition of the first of a result's `rows`.
    pub fn first_partition(&self, rows: &RecordBatch) -> Result<Vec<Option<Value>>, Failure> {
        Ok(values_at(&self.partition_columns(&rows.slice(0, 1))?, 0))
    }

    fn partition_columns(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>, Failure> {
        let rows = convert(rows, &self.fields)?;
        self.partitioners.iter().map(|partitioner| partitioner.values(&rows)).collect()
    }
}

fn values_at(columns: &[ArrayRef], row: usize) -> Vec<Option<Value>> {
    let value = |column: &ArrayRef| column.is_valid(row).then(|| Value(column.as_binary::<i32>().value(row).into()));
    columns.iter().map(value).collect()
}
