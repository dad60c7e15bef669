//! Opens sources so that reading them changes nothing.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, Int8Array, RecordBatch, new_null_array},
    datatypes::Schema,
};
use async_trait::async_trait;
use streamjob_api::{Failure, PostgresSource, Source};
use streamjob_batch::{Change, own_columns, source_change_fields};
use streamjob_connectors::{Backlog, Connectors, Read, ReadOptions, Reader, Registry};
use streamjob_worker::{crashed, workload::Context};

/// The table whose changes `source` follows, for which it would need a replication slot and a publication.
pub fn followed_table(source: &Source) -> Option<&PostgresSource> {
    source.postgres.as_ref().filter(|table| table.changes == Some(true))
}

/// In place of a table's changes, it reads the table's rows once.
pub async fn open(source: &Source, options: ReadOptions, context: &Context) -> Result<Box<dyn Reader>, Failure> {
    let Some(table) = followed_table(source) else { return Registry.open_source(source, options, context).await };
    let once = PostgresSource { changes: None, slot: None, publication: None, ..table.clone() };
    let source = Source { postgres: Some(once), primary_key: None, ..source.clone() };
    let own = own_columns(&options.schema);
    let schema = Arc::new(Schema::new(options.schema.fields()[..own].to_vec()));
    let options = ReadOptions { schema, needed: options.needed[..own].to_vec(), ..options };
    Ok(Box::new(AsUpserts(Registry.open_source(&source, options, context).await?)))
}

struct AsUpserts(Box<dyn Reader>);

#[async_trait]
impl Reader for AsUpserts {
    async fn next(&mut self) -> Result<Read, Failure> {
        let mut read = self.0.next().await?;
        if let Read::Chunk(chunk) = &mut read {
            let (schema, mut columns, rows) = chunk.rows.clone().into_parts();
            let (own, mut fields, added) = (own_columns(&schema), schema.fields().to_vec(), source_change_fields());
            let upserts: ArrayRef = Arc::new(Int8Array::from_value(Change::Upsert as i8, rows));
            columns.splice(own..own, [upserts, new_null_array(added[1].data_type(), rows)]);
            fields.splice(own..own, added);
            chunk.rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(crashed)?;
        }
        Ok(read)
    }

    fn backlog(&self) -> Backlog {
        self.0.backlog()
    }
}
