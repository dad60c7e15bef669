//! An Apache Iceberg table in a REST catalog, as a sink.
//!
//! Rows wait in a [`RowBuffer`](crate::row_buffer::RowBuffer). At a barrier that worker 0 chooses, every worker writes
//! its data files, and worker 0 stages them all. Publishing commits them as one snapshot, together with a marker.
//!
//! The `iceberg` crate would bring a second Arrow and Parquet, and cannot commit deletes. So the parts of format
//! version 2 that a writer needs are here: `schema`, `value`, `transform`, `metadata` and the two kinds of manifest.

mod catalog;
mod columns;
mod commit;
mod committer;
mod convert;
mod data_file;
mod error;
mod last_rows;
mod layout;
mod login;
mod manifest;
mod manifest_list;
mod marker;
mod metadata;
mod parquet_schema;
mod partition_by;
mod peers;
mod pending;
mod schema;
mod sink;
mod staged;
mod storage;
mod table;
mod transform;
mod value;
mod writer;

use streamjob_api::Sink;

use crate::connector::{Connector, SinkFactory, StagedVersion};

pub struct Iceberg;

impl Connector for Iceberg {
    fn sink<'a>(&self, sink: &'a Sink) -> Option<&'a dyn SinkFactory> {
        Some(sink.iceberg.as_ref()?)
    }

    fn staged_versions(&self) -> Vec<StagedVersion> {
        vec![StagedVersion::of::<staged::StagedTable>()]
    }
}
