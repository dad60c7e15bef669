//! Takes a worker's rows, and agrees with the other workers on the checkpoints at which all write their files.

use std::{mem::take, sync::Arc};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use parking_lot::Mutex;
use streamjob_api::Failure;
use streamjob_worker::{clock::now, workload::Barrier};

use super::{
    catalog::Catalog,
    committer::Shared,
    data_file::{FileGroup, add_group},
    error::Retry,
    peers::Peers,
    pending::Pending,
    staged::{Output, StagedTable, Waiting},
    table::Table,
};
use crate::{BadRecord, Progress, SinkWriter, Staged, bad_rows::BadRows, connector::StagedOutput, data_loss::Loss};

pub struct TableWriter {
    pub sink: String,
    pub catalog: Arc<Catalog>,
    /// As it was when files were last written.
    pub table: Table,
    pub pending: Pending,
    /// As [`Waiting`] has them.
    pub columns: String,
    pub bad_rows: BadRows,
    pub peers: Peers,
    pub shared: Arc<Mutex<Shared>>,
    pub has_ended: bool,
}

impl TableWriter {
    /// The writer does this, so that reading the rows does not hold up the start of the attempt.
    async fn restore(&mut self) -> Result<(), Failure> {
        let restored = take(&mut self.shared.lock().restored);
        for (rows, files) in restored {
            self.pending.buffer.restore(&rows, &files).await?;
        }
        Ok(())
    }

    /// Worker 0 decides, since the workers' clocks differ.
    async fn is_commit_due(&mut self, barrier: Barrier) -> bool {
        if self.catalog.context.worker > 0 {
            return self.peers.receive().await.contains(&true);
        }
        let (last_commit, interval) = (self.shared.lock().last_commit, self.catalog.spec.commit_interval());
        // A clock that was set back must not keep rows waiting until it has caught up.
        let is_due =
            barrier.last || self.has_ended || last_commit.is_none_or(|last| now().abs_diff(last) >= interval.millis());
        self.peers.send(&is_due).await;
        is_due
    }

    /// Each try loads the table again, for its newest columns and partitions and for fresh keys to its bucket.
    async fn write_files(&mut self) -> Result<Vec<FileGroup>, Failure> {
        let (catalog, hold_key) = (self.catalog.clone(), format!("sink {}", self.sink));
        let mut retry = Retry::new(&self.sink, &catalog.spec, &hold_key, Loss::Never, &catalog.context);
        while !self.pending.is_empty() {
            let written = async {
                self.table = Table::open(&catalog, &self.pending.columns).await?;
                self.pending.try_write(&self.table).await
            };
            match written.await {
                Ok(groups) => return Ok(groups),
                Err(error) => drop(retry.after(error).await?),
            }
        }
        Ok(Vec::new())
    }

    /// The files of all workers on worker 0, and none elsewhere.
    async fn gather(&mut self, mut groups: Vec<FileGroup>) -> Vec<FileGroup> {
        if self.catalog.context.worker > 0 {
            self.peers.send(&groups).await;
            return Vec::new();
        }
        let others: Vec<Vec<FileGroup>> = self.peers.receive().await;
        others.into_iter().flatten().for_each(|group| add_group(&mut groups, group));
        groups
    }
}

#[async_trait]
impl SinkWriter for TableWriter {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        self.restore().await?;
        let (pending, table, mut admitted) = (&self.pending, &self.table, Vec::new());
        let skipped = self.bad_rows.skip_refused(&rows, |rows| pending.admit(rows, table).map(|it| admitted.push(it)));
        let skipped = skipped.await?;
        for rows in admitted {
            self.pending.buffer.push(rows).await?;
        }
        Ok(skipped)
    }

    fn advance(&mut self, progress: Progress) {
        self.has_ended = progress.has_ended;
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        self.restore().await?;
        let context = self.catalog.context.clone();
        let (output, files) = if self.is_commit_due(barrier).await {
            let own = self.write_files().await?;
            (Some(self.gather(own).await).filter(|groups| !groups.is_empty()).map(Output::Files), Vec::new())
        } else {
            let (rows, files) = self.pending.buffer.save().await?;
            let (columns, key) = (self.columns.clone(), self.pending.columns.key.clone());
            let (worker, workers) = (context.worker, context.order.spec.parallelism);
            (rows.map(|rows| Output::Waiting(Waiting { rows, columns, key, worker, workers })), files)
        };
        let staged = output.map(|output| StagedTable {
            spec: self.catalog.spec.clone(),
            table_uuid: self.table.metadata.table_uuid.clone(),
            job: context.order.job.uid.clone(),
            sink: self.sink.clone(),
            lineage: context.lineage,
            checkpoint: barrier.id,
            output,
        });
        Ok(staged.map(|staged| staged.to_staged(files)))
    }
}
