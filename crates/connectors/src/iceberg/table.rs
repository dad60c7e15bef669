//! A table that fits the sink's rows: it is created, checked or extended first.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    datatypes::Fields,
};
use serde_json::json;
use streamjob_api::Failure;

use super::{
    catalog::{Catalog, Loaded},
    columns::{Evolution, source_of},
    convert::convert,
    error::Error,
    metadata::{Metadata, PartitionSpec, Schema},
    partition_by::partition_spec,
    schema::{Field, find_primitive},
    storage::Storage,
    transform::{Partitioner, Transform},
    value::Value,
};
use crate::row_buffer::Partitioned;

/// The rows that a table must take.
#[derive(Clone)]
pub struct Columns {
    pub fields: Fields,
    /// Empty if rows are appended.
    pub key: Vec<usize>,
}

impl Columns {
    /// The schema of a new table.
    pub fn schema(&self) -> Result<Schema, String> {
        let mut fields = Vec::new();
        Evolution::after(0).fit(&mut fields, &self.fields, "")?;
        Ok(Schema { schema_id: 0, identifier_field_ids: Vec::new(), fields })
    }
}

pub struct Table {
    pub metadata: Metadata,
    pub storage: Storage,
    pub schema: Arc<Schema>,
    pub spec: PartitionSpec,
    pub partitioners: Vec<Partitioner>,
    /// The fields that hold the key.
    pub key: Vec<Field>,
}

pub fn gone() -> Error {
    Error::Unusable("it is gone. Create it again, or restart the job to have it created".into())
}

impl Table {
    /// Checks that the table is missing or could take the rows, changing nothing.
    pub async fn probe(catalog: &Catalog, columns: &Columns) -> Result<(), Error> {
        let Some(Loaded { metadata, .. }) = catalog.load().await? else { return Ok(()) };
        let (schema, _) = fitted(&metadata, catalog, columns)?;
        partitioners(&metadata, &schema).map(drop)
    }

    /// Creates the table if it is missing.
    pub async fn create(catalog: &Catalog, columns: &Columns) -> Result<Self, Error> {
        if let Some(loaded) = catalog.load().await? {
            return Self::fit(loaded, catalog, columns).await;
        }
        let schema = columns.schema().map_err(Error::Unusable)?;
        catalog.create(&schema, &partition_spec(&catalog.spec, &schema.fields).map_err(Error::Unusable)?).await?;
        // The catalog chooses the field ids.
        Self::open(catalog, columns).await
    }

    pub async fn open(catalog: &Catalog, columns: &Columns) -> Result<Self, Error> {
        Self::fit(catalog.load().await?.ok_or_else(gone)?, catalog, columns).await
    }

    async fn fit(mut loaded: Loaded, catalog: &Catalog, columns: &Columns) -> Result<Self, Error> {
        if extend(&loaded.metadata, catalog, columns).await? {
            loaded = catalog.load().await?.ok_or_else(gone)?;
        }
        let Loaded { metadata, storage } = loaded;
        let (schema, evolution) = fitted(&metadata, catalog, columns)?;
        if let Some(added) = evolution.added.first() {
            return Err(Error::Conflict(format!("the column `{added}` that was added is gone again")));
        }
        let (spec, partitioners) = partitioners(&metadata, &schema)?;
        let is_key = |field: &&Field| {
            source_of(field, &schema.fields, &columns.fields).is_some_and(|it| columns.key.contains(&it))
        };
        let key = schema.fields.iter().filter(is_key).cloned().collect();
        Ok(Self { metadata, storage, schema: schema.into(), spec, partitioners, key })
    }

    /// The spec without fields. Deletes that are written under it apply to all partitions.
    pub fn unpartitioned(&self) -> Result<PartitionSpec, Error> {
        let found = self.metadata.partition_specs.iter().find(|spec| spec.fields.is_empty());
        found.cloned().ok_or_else(|| Error::Conflict("the partition spec for deletes is gone again".into()))
    }

    /// How the names start that [`Self::partition`] gives under this table's current spec.
    pub fn partition_prefix(&self) -> String {
        format!("{}/{}/", self.metadata.table_uuid, self.spec.spec_id)
    }

    /// Sorts a result's `rows` by partition. If the table cannot hold one, the reason is `BadRecord`.
    pub fn partition(&self, rows: &RecordBatch) -> Result<Partitioned, Failure> {
        let (values, prefix) = (self.partition_columns(rows)?, self.partition_prefix());
        Partitioned::by(rows, &values, |row| Ok(format!("{prefix}{}", json!(values_at(&values, row)))))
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
        let rows = convert(rows, &self.schema.fields)?;
        self.partitioners.iter().map(|partitioner| partitioner.values(&rows)).collect()
    }
}

fn values_at(columns: &[ArrayRef], row: usize) -> Vec<Option<Value>> {
    let value = |column: &ArrayRef| column.is_valid(row).then(|| Value(column.as_binary::<i32>().value(row).into()));
    columns.iter().map(value).collect()
}

/// The current schema with any fields that it lacks.
fn fitted(metadata: &Metadata, catalog: &Catalog, columns: &Columns) -> Result<(Schema, Evolution), Error> {
    let schema = metadata.schemas.iter().find(|schema| schema.schema_id == metadata.current_schema_id);
    let mut schema = schema.cloned().ok_or_else(|| Error::Outage("its metadata lacks its schema".into()))?;
    let mut evolution = Evolution::after(metadata.last_column_id);
    evolution.fit(&mut schema.fields, &columns.fields, "").map_err(Error::Unusable)?;
    match evolution.added.first().filter(|_| catalog.spec.add_columns == Some(false)) {
        Some(name) => Err(Error::Unusable(format!("it has no column `{name}`. Add it, or set addColumns: true"))),
        None => Ok((schema, evolution)),
    }
}

/// Adds the fields and the partition spec that the rows need. Returns whether there were any.
async fn extend(metadata: &Metadata, catalog: &Catalog, columns: &Columns) -> Result<bool, Error> {
    let ((mut schema, Evolution { last_id, added }), mut updates) = (fitted(metadata, catalog, columns)?, Vec::new());
    if !added.is_empty() {
        schema.schema_id = metadata.schemas.iter().map(|schema| schema.schema_id).max().unwrap_or_default() + 1;
        updates.push(json!({"action": "add-schema", "schema": schema, "last-column-id": last_id}));
        updates.push(json!({"action": "set-current-schema", "schema-id": -1}));
    }
    if !columns.key.is_empty() && metadata.partition_specs.iter().all(|spec| !spec.fields.is_empty()) {
        let spec_id = metadata.partition_specs.iter().map(|spec| spec.spec_id).max().unwrap_or_default() + 1;
        updates.push(json!({"action": "add-spec", "spec": PartitionSpec { spec_id, fields: Vec::new() }}));
    }
    if updates.is_empty() {
        return Ok(false);
    }
    let requirements = json!([
        {"type": "assert-table-uuid", "uuid": metadata.table_uuid},
        {"type": "assert-current-schema-id", "current-schema-id": metadata.current_schema_id},
        {"type": "assert-last-assigned-field-id", "last-assigned-field-id": metadata.last_column_id},
    ]);
    catalog.commit(requirements, updates.into()).await?;
    if !added.is_empty() {
        tracing::info!("added {} to the table {}", added.join(", "), catalog.spec.table);
    }
    Ok(true)
}

fn partitioners(metadata: &Metadata, schema: &Schema) -> Result<(PartitionSpec, Vec<Partitioner>), Error> {
    let spec = metadata.partition_specs.iter().find(|spec| spec.spec_id == metadata.default_spec_id);
    let spec = spec.ok_or_else(|| Error::Outage("its metadata lacks its partition spec".into()))?;
    let partitioners = spec.fields.iter().map(|field| {
        let known = || {
            let (transform, (path, source)) =
                Transform::parse(&field.transform).zip(find_primitive(&schema.fields, field.source_id))?;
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
    Ok((spec.clone(), partitioners.collect::<Result<_, _>>()?))
}
