//! Opens a PostgreSQL source, which scans a table, follows its cursor column, reads its changes or is looked up.

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::FutureExt;
use streamjob_api::{Failure, Invalid, PostgresSource, Source};
use streamjob_worker::workload::Context;

use super::{
    changes::ChangeReader, connection::Database, discovery::discover, lookup::TableLookup, scan::ScanReader,
    server::parse_url, source::TableReader,
};
use crate::{
    Discovered, LookupOptions, LookupTable, Positions, Reader,
    connector::{ReadOptions, SourceFactory},
    lookup::{cache::Cached, keys::Keys},
    one_worker::unless_owner,
};

#[async_trait]
impl SourceFactory for PostgresSource {
    fn validate(&self, _source: &Source, _schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
        parse_url(&self.url, &format!("{field}.postgres")).map(drop)
    }

    fn has_schema(&self, _source: &Source) -> bool {
        true
    }

    async fn discover(&self, source: &Source, context: &Context) -> Result<Discovered, Failure> {
        let who = format!("source {}", source.name);
        let mut database = Database::for_source(&self.url, self.secret_name.clone(), who, context)?;
        if source.has_changes() {
            database = database.on_primary();
        }
        database.retry(&mut self.clone(), |session, spec| discover(session, spec).boxed()).await
    }

    async fn probe(&self, source: &Source, schema: &SchemaRef, context: &Context) -> Result<(), Failure> {
        let needed = vec![true; schema.fields().len()];
        let options = ReadOptions { schema: schema.clone(), needed, positions: Positions::new(), is_keyed: false };
        match self.changes {
            Some(true) => ChangeReader::new(source, self, options, context)?.probe().await,
            _ if self.cursor_column.is_empty() => ScanReader::new(source, self, options, context)?.probe().await,
            _ => TableReader::new(source, self, options, context)?.probe().await,
        }
    }

    fn open(&self, source: &Source, options: ReadOptions, context: &Context) -> Result<Box<dyn Reader>, Failure> {
        if let Some(unassigned) = unless_owner(source, context) {
            return Ok(unassigned);
        }
        Ok(match self.changes {
            Some(true) => Box::new(ChangeReader::new(source, self, options, context)?),
            _ if self.cursor_column.is_empty() => Box::new(ScanReader::new(source, self, options, context)?),
            _ => Box::new(TableReader::new(source, self, options, context)?),
        })
    }

    fn open_lookup(
        &self,
        source: &Source,
        options: LookupOptions,
        context: &Context,
    ) -> Result<Box<dyn LookupTable>, Failure> {
        let table = TableLookup::new(source, self, &options, context)?;
        Ok(Box::new(Cached::new(table, Keys::new(&options)?, &source.lookup.clone().unwrap_or_default())))
    }
}
