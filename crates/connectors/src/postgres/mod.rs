//! PostgreSQL tables.

mod cells;
mod changes;
mod connection;
mod copy_batch;
mod discovery;
mod error;
mod factory;
mod fence;
mod load;
mod lookup;
mod marker;
mod merge;
mod publish;
mod row_count;
mod scan;
mod selection;
mod server;
mod session;
mod sink;
mod source;
mod stable_cursor;
mod table;
mod values;
mod writer;

use streamjob_api::{Sink, Source};

use crate::connector::{Connector, SinkFactory, SourceFactory, StagedVersion};

pub struct Postgres;

impl Connector for Postgres {
    fn source<'a>(&self, source: &'a Source) -> Option<&'a dyn SourceFactory> {
        Some(source.postgres.as_ref()?)
    }

    fn sink<'a>(&self, sink: &'a Sink) -> Option<&'a dyn SinkFactory> {
        Some(sink.postgres.as_ref()?)
    }

    fn staged_versions(&self) -> Vec<StagedVersion> {
        vec![StagedVersion::of::<publish::StagedRows>(), StagedVersion::of::<publish::StagedChanges>()]
    }
}
