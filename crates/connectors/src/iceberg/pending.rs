//! One worker's rows for the next commit, and how they become files.

use arrow::{
    array::RecordBatch,
    compute::{filter_record_batch, not},
};
use futures::{StreamExt, TryStreamExt, stream};
use streamjob_api::{Failure, Reason};
use streamjob_batch::CHANGE;
use streamjob_worker::{crashed, workload::Context};

use super::{
    data_file::{FileGroup, add_group, write_files},
    error::Error,
    last_rows::{BYTES_PER_KEY, LastRows, scatter},
    layout::{DELETES, Layout},
    table::{Columns, Table},
};
use crate::{
    format::deletes,
    row_buffer::{Partitioned, RowBuffer},
    upload::Memory,
};

/// The buffer's partition for upserts and deletes, in their order. Checkpoints hold this name.
const CHANGES: &str = "changes";

/// Rows keep the result's own columns while they wait, so the table may change meanwhile.
pub struct Pending {
    pub buffer: RowBuffer,
    pub columns: Columns,
    context: Context,
    written: Vec<FileGroup>,
}

impl Pending {
    pub fn new(sink: &str, columns: Columns, context: &Context) -> Self {
        let buffer = RowBuffer::new(sink, Memory::of(context).waiting_rows(), context);
        Self { buffer, columns, context: context.clone(), written: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.partitions().is_empty()
    }

    /// Makes a sink's `rows` ready for the buffer. If `table` cannot hold one, the reason is `BadRecord`.
    pub fn admit(&self, rows: &RecordBatch, table: &Table) -> Result<Partitioned, Failure> {
        let kept = (0..self.columns.fields.len()).chain(rows.schema_ref().index_of(CHANGE).ok());
        let rows = rows.project(&kept.collect::<Vec<_>>()).map_err(crashed)?;
        let Some(deletes) = &table.deletes else { return table.data.partition(&rows) };
        table.data.check(&self.upserts(&rows)?)?;
        deletes.check(&rows)?;
        Ok(Partitioned::whole(rows, CHANGES.into()))
    }

    fn upserts(&self, changes: &RecordBatch) -> Result<RecordBatch, Failure> {
        let rows = changes.project(&(0..self.columns.fields.len()).collect::<Vec<_>>()).map_err(crashed)?;
        let Some(deletes) = deletes(changes) else { return Ok(rows) };
        not(&deletes).and_then(|is_upsert| filter_record_batch(&rows, &is_upsert)).map_err(crashed)
    }

    /// Writes all rows. After an error, another try goes on with the partitions that are left.
    pub async fn try_write(&mut self, table: &Table) -> Result<Vec<FileGroup>, Error> {
        self.reduce_changes(table).await?;
        self.sort(table).await?;
        let (partitions, context) = (self.buffer.partitions().clone(), self.context.clone());
        let (at_once, context) = (Memory::of(&context).files_at_once(partitions.values()), &context);
        let groups = stream::iter(partitions).map(|(name, rows)| async move {
            write_files(table, layout_of(&name, table), &rows, context).await.map(|group| (name, group))
        });
        let mut groups = groups.buffer_unordered(at_once).boxed();
        while let Some((name, group)) = groups.try_next().await? {
            self.buffer.take(&name);
            add_group(&mut self.written, group);
        }
        self.buffer.release().await;
        Ok(std::mem::take(&mut self.written))
    }

    /// Replaces the changes by their keys, and by the last row of each key that still has one.
    async fn reduce_changes(&mut self, table: &Table) -> Result<(), Failure> {
        let (changes, key) = (self.buffer.take(CHANGES), self.columns.key.clone());
        let shares = (changes.count * BYTES_PER_KEY).div_ceil(Memory::of(&self.context).waiting_rows());
        let mut parts = vec![changes];
        if shares > 1 {
            let mut batches = parts.remove(0).oldest_first();
            while let Some(rows) = batches.try_next().await? {
                self.buffer.push(scatter(&rows, &key, shares, CHANGES)?).await?;
            }
        }
        let mut names = (0..shares).filter(|_| shares > 1).map(|share| format!("{CHANGES}{share}"));
        while let Some(part) = parts.pop().or_else(|| Some(self.buffer.take(&names.next()?))) {
            let (mut batches, mut last_rows) = (part.newest_first(), LastRows::default());
            drop(part);
            while let Some(rows) = batches.try_next().await? {
                let rows = last_rows.filter(&rows, &key)?;
                self.push_sorted(rows.project(&key).map_err(crashed)?, layout_of(DELETES, table)).await?;
                self.push_sorted(self.upserts(&rows)?, &table.data).await?;
                self.context.host.progress();
            }
        }
        Ok(())
    }

    /// Sorts the rows again that were sorted for other partitions than the table has now.
    async fn sort(&mut self, table: &Table) -> Result<(), Failure> {
        let stale = self.buffer.partitions().keys().filter(|name| !name.starts_with(&layout_of(name, table).prefix));
        let mut refusal = None;
        for name in stale.cloned().collect::<Vec<_>>() {
            let mut batches = self.buffer.take(&name).oldest_first();
            while let Some(rows) = batches.try_next().await? {
                refusal = self.push_sorted(rows, layout_of(&name, table)).await?.or(refusal);
            }
        }
        self.buffer.release().await;
        refusal.map_or(Ok(()), Err)
    }

    /// Returns why the table refuses the rows, if it does. They are kept unsorted then, until it has been mended.
    async fn push_sorted(&mut self, rows: RecordBatch, layout: &Layout) -> Result<Option<Failure>, Failure> {
        if rows.num_rows() == 0 {
            return Ok(None);
        }
        match layout.partition(&rows) {
            Err(refusal) if refusal.reason == Reason::BadRecord => {
                let unsorted = if layout.is_deletes { DELETES } else { "unsorted" };
                self.buffer.push(Partitioned::whole(rows, unsorted.into())).await.map(|()| Some(refusal))
            }
            sorted => self.buffer.push(sorted?).await.map(|()| None),
        }
    }
}

fn layout_of<'a>(partition: &str, table: &'a Table) -> &'a Layout {
    table.deletes.as_ref().filter(|_| partition.starts_with(DELETES)).unwrap_or(&table.data)
}
