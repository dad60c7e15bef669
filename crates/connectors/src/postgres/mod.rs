//! PostgreSQL tables.

mod connection;
mod copy_batch;
mod error;
mod fence;
mod load;
mod marker;
mod publish;
mod server;
mod session;
mod sink;
mod source;
mod stable_cursor;
mod table;
mod tls;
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
        vec![StagedVersion::of::<publish::StagedRows>()]
    }
}
