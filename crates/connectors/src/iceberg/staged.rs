//! What a checkpoint holds of one worker's Iceberg sink, and how that is published.

use arrow::datatypes::{Fields, Schema};
use async_trait::async_trait;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, IcebergSink, Sink};
use streamjob_batch::own_columns;
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::Context;

use super::{
    catalog::Catalog,
    commit::Commit,
    data_file::FileGroup,
    error::{Error, Retry},
    marker::{self, Marker},
    pending::Pending,
    table::{Columns, Table, gone},
};
use crate::{
    BadRecord, SharedPolicy,
    connector::StagedOutput,
    data_loss::{Loss, leaves_waiting_rows},
    row_buffer::SavedRows,
};

/// Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedTable {
    pub spec: IcebergSink,
    pub table_uuid: String,
    /// The UID of the job.
    pub job: String,
    pub sink: String,
    pub lineage: String,
    pub checkpoint: u64,
    pub output: Output,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Output {
    /// The files of all workers, in worker 0's part. No rows wait then.
    Files(Vec<FileGroup>),
    Waiting(Waiting),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub rows: SavedRows,
    /// See [`column_list`](crate::sink_spec::column_list).
    pub columns: String,
    pub key: Vec<usize>,
    pub worker: u32,
    pub workers: u32,
}

impl StagedTable {
    pub fn has_address_of(&self, other: &IcebergSink) -> bool {
        let IcebergSink { catalog, warehouse, table, .. } = &self.spec;
        (catalog.trim_end_matches('/'), warehouse, table)
            == (other.catalog.trim_end_matches('/'), &other.warehouse, &other.table)
    }

    /// Commits the files, or else the waiting rows by themselves. Returns when the sink last committed, if that is known.
    pub async fn commit(&self, files: &[StateFile], catalog: &Catalog, loss: Loss) -> Result<Option<u64>, Failure> {
        let (context, hold_key) = (&catalog.context, format!("sink {}, its committer", self.sink));
        let (mut retry, mut commit) = (Retry::new(&self.sink, &catalog.spec, &hold_key, loss, context), None);
        let mut pending = None;
        loop {
            let error = match self.try_commit(&mut commit, &mut pending, files, catalog).await {
                Ok(time) => return Ok(time),
                Err(error) => error,
            };
            if let Some(cause) = retry.after(error).await? {
                context.host.give_up(format!(
                    "gave up the rows of checkpoint {} for {}, unless they were committed before: {cause}",
                    self.checkpoint,
                    self.destination()
                ));
                return Ok(None);
            }
        }
    }

    /// Whether the waiting rows are in the table: by themselves, or with a later checkpoint than the restored one.
    pub async fn has_committed(&self, waiting: &Waiting, catalog: &Catalog) -> Result<bool, Error> {
        let metadata = catalog.load().await?.ok_or_else(gone)?.metadata;
        let marker = |worker| Marker::read(&metadata, &marker::property(&self.lineage, &self.sink, worker));
        Ok([marker(Some(waiting.worker))?, marker(None)?].iter().flatten().any(|it| it.checkpoint >= self.checkpoint))
    }

    /// `commit` and `pending` keep what earlier tries have done.
    async fn try_commit(
        &self,
        commit: &mut Option<Commit>,
        pending: &mut Option<Pending>,
        files: &[StateFile],
        catalog: &Catalog,
    ) -> Result<Option<u64>, Error> {
        if let Some(commit) = commit {
            return commit.try_once(catalog).await.map(Some);
        }
        let (groups, worker) = match &self.output {
            Output::Files(groups) => (groups.clone(), None),
            Output::Waiting(waiting) if self.has_committed(waiting, catalog).await? => return Ok(None),
            Output::Waiting(waiting) => {
                let pending = match pending {
                    Some(pending) => pending,
                    none => none.insert(self.restore(waiting, files, &catalog.context).await?),
                };
                let table = Table::open(catalog, &pending.columns).await?;
                (pending.try_write(&table).await?, Some(waiting.worker))
            }
        };
        if groups.is_empty() {
            return Ok(None);
        }
        let property = marker::property(&self.lineage, &self.sink, worker);
        commit.insert(Commit::new(groups, property, &self.lineage, self.checkpoint)).try_once(catalog).await.map(Some)
    }

    /// The rows themselves say which columns they have.
    async fn restore(&self, waiting: &Waiting, files: &[StateFile], context: &Context) -> Result<Pending, Failure> {
        let columns = Columns { fields: Fields::empty(), key: waiting.key.clone() };
        let mut pending = Pending::new(&format!("{} {}", self.sink, waiting.worker), columns, context);
        pending.buffer.restore(&waiting.rows, files).await?;
        let batches = pending.buffer.partitions().values().next().map(|rows| rows.oldest_first());
        if let Some(mut batches) = batches
            && let Some(rows) = batches.try_next().await?
        {
            let schema: &Schema = rows.schema_ref();
            pending.columns.fields = schema.fields()[..own_columns(schema)].into();
        }
        Ok(pending)
    }
}

#[async_trait]
impl StagedOutput for StagedTable {
    fn tag() -> &'static str {
        "icebergV1"
    }

    fn destination(&self) -> String {
        format!("the table {} at {}", self.spec.table, self.spec.catalog)
    }

    fn secret_name(&self) -> Option<&str> {
        self.spec.secret_name.as_deref()
    }

    fn secret_of<'a>(&self, sink: &'a Sink, _context: &Context) -> Option<Option<&'a str>> {
        let same_catalog = sink.iceberg.as_ref().filter(|spec| spec.catalog == self.spec.catalog);
        same_catalog.map(|spec| spec.secret_name.as_deref())
    }

    async fn publish(
        &self,
        files: &[StateFile],
        secret: Option<String>,
        loss: Loss,
        context: &Context,
        _policy: &SharedPolicy,
    ) -> Result<Vec<BadRecord>, Failure> {
        let writes_there = |sink: &Sink| sink.iceberg.as_ref().is_some_and(|spec| self.has_address_of(spec));
        if matches!(self.output, Output::Waiting(_))
            && leaves_waiting_rows(&self.job, &self.lineage, &self.destination(), writes_there, context)
        {
            return Ok(Vec::new());
        }
        let catalog = Catalog::new(&IcebergSink { secret_name: secret, ..self.spec.clone() }, context);
        self.commit(files, &catalog, loss).await.map(|_| Vec::new())
    }
}
