//! Keeps a row from a sink if it has a null in one of the sink's `notNull` columns.

use arrow::{array::RecordBatch, compute::concat_batches};
use async_trait::async_trait;
use streamjob_api::{Failure, Invalid, Reason, Sink};
use streamjob_batch::Shape;
use streamjob_worker::{crashed, workload::Barrier};

use crate::{BadRecord, Progress, SinkWriter, Staged, bad_rows::BadRows, sink_spec::find_column};

/// `field` is the sink's path in the manifest.
pub fn columns(sink: &Sink, shape: &Shape, field: &str) -> Result<Vec<usize>, Invalid> {
    let names = sink.not_null.as_deref().unwrap_or_default();
    names.iter().map(|name| find_column(name, shape, &format!("{field}.notNull"))).collect()
}

pub struct NotNull {
    pub writer: Box<dyn SinkWriter>,
    pub columns: Vec<usize>,
    pub bad_rows: BadRows,
}

#[async_trait]
impl SinkWriter for NotNull {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        let (columns, mut kept) = (&self.columns, Vec::new());
        let skipped = self.bad_rows.skip_refused(&rows, |rows| {
            if let Some(column) = columns.iter().find(|column| rows.column(**column).null_count() > 0) {
                let name = rows.schema_ref().field(*column).name();
                let problem = format!("column `{name}`: the value is null, but the sink's column is NOT NULL");
                return Err(Failure::new(Reason::BadRecord, problem));
            }
            kept.push(rows.clone());
            Ok(())
        });
        let mut skipped = skipped.await?;
        if skipped.is_empty() {
            return self.writer.write(rows).await;
        } else if !kept.is_empty() {
            skipped.extend(self.writer.write(concat_batches(rows.schema_ref(), &kept).map_err(crashed)?).await?);
        }
        Ok(skipped)
    }

    fn advance(&mut self, progress: Progress) {
        self.writer.advance(progress);
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        self.writer.stage(barrier).await
    }
}
