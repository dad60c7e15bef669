//! A table that fits the sink's rows: it is created, checked or extended first.

use arrow::datatypes::Fields;
use serde_json::json;
use streamjob_batch::find_name;

use super::{
    catalog::{Catalog, Loaded},
    columns::{Evolution, source_of},
    error::Error,
    layout::Layout,
    metadata::{Metadata, Schema},
    partition_by::partition_spec,
    schema::{Field, paths},
    storage::Storage,
};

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

    /// The fields of `schema` that hold the key.
    fn key_fields(&self, schema: &Schema) -> Vec<Field> {
        let is_key =
            |field: &&Field| source_of(field, &schema.fields, &self.fields).is_some_and(|it| self.key.contains(&it));
        schema.fields.iter().filter(is_key).cloned().collect()
    }
}

pub struct Table {
    pub metadata: Metadata,
    pub storage: Storage,
    pub schema: Schema,
    pub data: Layout,
    /// `None` if rows are appended.
    pub deletes: Option<Layout>,
}

pub fn gone() -> Error {
    Error::Unusable("it is gone. Create it again, or restart the job to have it created".into())
}

impl Table {
    /// Checks that the table is missing or could take the rows, changing nothing.
    pub async fn probe(catalog: &Catalog, columns: &Columns) -> Result<(), Error> {
        let Some(Loaded { metadata, .. }) = catalog.load().await? else { return Ok(()) };
        let (schema, _) = fitted(&metadata, catalog, columns)?;
        Layout::of_data(&metadata, &schema.fields).map(drop)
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
        let (data, key) = (Layout::of_data(&metadata, &schema.fields)?, columns.key_fields(&schema));
        let lacks_spec = || Error::Conflict("the partition spec for deletes is gone again".into());
        let deletes =
            (!key.is_empty()).then(|| Layout::of_deletes(&metadata, &key).ok_or_else(lacks_spec)).transpose()?;
        Ok(Self { metadata, storage, schema, data, deletes })
    }
}

/// The current schema with any fields that it lacks.
fn fitted(metadata: &Metadata, catalog: &Catalog, columns: &Columns) -> Result<(Schema, Evolution), Error> {
    let schema = metadata.schemas.iter().find(|schema| schema.schema_id == metadata.current_schema_id);
    let mut schema = schema.cloned().ok_or_else(|| Error::Outage("its metadata lacks its schema".into()))?;
    let mut evolution = Evolution::after(metadata.last_column_id);
    evolution.fit(&mut schema.fields, &columns.fields, "").map_err(Error::Unusable)?;
    let is_new = |field: &&Field| field.id > metadata.last_column_id;
    if let Some((old, new)) = evolution.added.iter().find_map(|path| Some(path).zip(renamed(metadata, &schema, path))) {
        let fix = format!("Select it as `{new}`. If rows are waiting, rename it back and suspend the job first");
        return Err(Error::Unusable(format!("its column `{old}` was renamed to `{new}`. {fix}")));
    }
    if let Some(key) = columns.key_fields(&schema).iter().find(is_new).filter(|_| !metadata.is_empty()) {
        let problem =
            format!("it has rows but no column `{}`, so the key would match none of them. Add and fill it", key.name);
        return Err(Error::Unusable(problem));
    }
    match evolution.added.first().filter(|_| catalog.spec.add_columns == Some(false)) {
        Some(name) => Err(Error::Unusable(format!("it has no column `{name}`. Add it, or set addColumns: true"))),
        None => Ok((schema, evolution)),
    }
}

/// The path in `current` of a field that an earlier schema has at `path`.
fn renamed(metadata: &Metadata, current: &Schema, path: &str) -> Option<String> {
    let current = paths(&current.fields);
    metadata.schemas.iter().find_map(|earlier| {
        let earlier = paths(&earlier.fields);
        let (_, id) = earlier[find_name(earlier.iter().map(|(path, _)| path.as_str()), path)?];
        current.iter().find(|(_, other)| *other == id).map(|(path, _)| path.clone())
    })
}

/// Adds the fields and the partition spec that the rows need. Returns whether there were any.
async fn extend(metadata: &Metadata, catalog: &Catalog, columns: &Columns) -> Result<bool, Error> {
    let ((mut schema, Evolution { last_id, added }), mut updates) = (fitted(metadata, catalog, columns)?, Vec::new());
    if !added.is_empty() {
        schema.schema_id = metadata.schemas.iter().map(|schema| schema.schema_id).max().unwrap_or_default() + 1;
        updates.push(json!({"action": "add-schema", "schema": schema, "last-column-id": last_id}));
        updates.push(json!({"action": "set-current-schema", "schema-id": -1}));
    }
    if !columns.key.is_empty() && Layout::of_deletes(metadata, &columns.key_fields(&schema)).is_none() {
        updates.push(metadata.add_spec(&[]));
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
