//! Checks and opens an Iceberg sink.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use streamjob_api::{Failure, IcebergSink, Invalid, Sink, require};
use streamjob_batch::Shape;
use streamjob_worker::workload::Context;

use super::{
    catalog::Catalog,
    committer::{Shared, TableCommitter},
    error::Retry,
    marker::{self, Marker},
    partition_by::partition_spec,
    peers::Peers,
    pending::Pending,
    table::{Columns, Table},
    writer::TableWriter,
};
use crate::{
    SharedPolicy,
    bad_rows::BadRows,
    connector::{SinkFactory, SinkParts},
    data_loss::Loss,
    sink_spec::{column_list, key_columns},
};

/// `field` is the path of `spec` in the manifest.
fn columns(spec: &IcebergSink, shape: &Shape, field: &str) -> Result<Columns, Invalid> {
    let mut key = key_columns(spec.key.as_deref().or(shape.updating_key.as_deref()).unwrap_or_default(), shape, field)?;
    key.sort_unstable();
    key.dedup();
    let groups = shape.updating_key.as_deref().map(|names| key_columns(names, shape, field)).transpose()?;
    let field = format!("{field}.key");
    if let Some(groups) = groups {
        require(
            !key.is_empty(),
            &field,
            "is needed for an aggregate without GROUP BY; select a constant column, and set key to it",
        )?;
        require(
            groups.iter().all(|column| key.contains(column)),
            &field,
            "it lacks a column of the GROUP BY, so groups would overwrite each other; remove it",
        )?;
    }
    for column in key.iter().map(|&column| shape.schema.field(column)) {
        require(
            !column.data_type().is_floating() && !column.data_type().is_nested(),
            &field,
            format!(
                "Iceberg cannot delete rows by `{}`, which is a REAL, a DOUBLE or nested; cast it in SQL",
                column.name()
            ),
        )?;
    }
    Ok(Columns { fields: shape.schema.fields().clone(), key })
}

#[async_trait]
impl SinkFactory for IcebergSink {
    fn validate(&self, _sink: &Sink, shape: &Shape, field: &str) -> Result<(), Invalid> {
        let field = format!("{field}.iceberg");
        let schema = columns(self, shape, &field)?.schema().map_err(|problem| Invalid::new(&field, problem))?;
        partition_spec(self, &schema.fields).map(drop).map_err(|it| Invalid::new(format!("{field}.partitionBy"), it))
    }

    fn is_keyed(&self) -> bool {
        self.key.is_some()
    }

    async fn probe(&self, sink: &Sink, shape: &Shape, context: &Context) -> Result<(), Failure> {
        let (catalog, columns) = (Catalog::new(self, context), columns(self, shape, &sink.name)?);
        let hold_key = format!("sink {}", sink.name);
        let mut retry = Retry::new(&sink.name, self, &hold_key, Loss::Never, context);
        while let Err(error) = Table::probe(&catalog, &columns).await {
            retry.after(error).await?;
        }
        Ok(())
    }

    async fn open(
        &self,
        sink: &Sink,
        shape: &Shape,
        context: &Context,
        policy: SharedPolicy,
    ) -> Result<SinkParts, Failure> {
        let (catalog, columns) = (Arc::new(Catalog::new(self, context)), columns(self, shape, &sink.name)?);
        let (mut peers, is_first) = (Peers::connect(&sink.name, context).await, context.worker == 0);
        // Only worker 0 creates the table, since not every catalog refuses a second creation.
        if !is_first {
            peers.receive::<()>().await;
        }
        let hold_key = format!("sink {}", sink.name);
        let mut retry = Retry::new(&sink.name, self, &hold_key, Loss::Never, context);
        let table = loop {
            match if is_first { Table::create(&catalog, &columns).await } else { Table::open(&catalog, &columns).await }
            {
                Ok(table) => break table,
                Err(error) => drop(retry.after(error).await?),
            }
        };
        if is_first {
            peers.send(&()).await;
            warn_of_other_partitions(sink, self, &table);
        }
        let marker =
            Marker::read(&table.metadata, &marker::property(&context.lineage, &sink.name, None)).ok().flatten();
        let shared = Arc::new(Mutex::new(Shared { restored: Vec::new(), last_commit: marker.map(|it| it.time) }));
        let committer = TableCommitter {
            catalog: catalog.clone(),
            table_uuid: table.metadata.table_uuid.clone(),
            columns: column_list(&shape.schema),
            key: columns.key.clone(),
            shared: shared.clone(),
        };
        let writer = TableWriter {
            sink: sink.name.clone(),
            catalog,
            table,
            pending: Pending::new(&sink.name, columns, context),
            columns: committer.columns.clone(),
            bad_rows: BadRows::new(sink, policy, context),
            peers,
            shared,
            has_ended: false,
        };
        Ok(SinkParts { writer: Box::new(writer), committer: Some(Box::new(committer)) })
    }
}

fn warn_of_other_partitions(sink: &Sink, spec: &IcebergSink, table: &Table) {
    let Some(wanted) = spec.partition_by.as_ref().and(partition_spec(spec, &table.schema.fields).ok()) else { return };
    if !wanted.is_like(&table.data.spec) {
        tracing::warn!(
            "sink {}: the table {} keeps its own partitions, which differ from partitionBy",
            sink.name,
            spec.table
        );
    }
}
