//! Finds the rows of a batch that a sink cannot take.

use arrow::array::RecordBatch;
use streamjob_api::{Failure, Reason, Sink};
use streamjob_worker::workload::Context;

use crate::{BadRecord, SharedPolicy, format::bad_row};

pub struct BadRows {
    sink: String,
    policy: SharedPolicy,
    id_prefix: String,
    count: u64,
}

impl BadRows {
    pub fn new(sink: &Sink, policy: SharedPolicy, context: &Context) -> Self {
        Self { sink: sink.name.clone(), policy, id_prefix: format!("{}/{}", context.claim, context.worker), count: 0 }
    }

    /// Offers all of `rows` to `take` in order, and returns those that were skipped. If `take` answers `BadRecord`, it
    /// must have taken none. Such a batch is halved until the row at fault is alone.
    pub async fn skip_refused(
        &mut self,
        rows: &RecordBatch,
        mut take: impl FnMut(&RecordBatch) -> Result<(), Failure>,
    ) -> Result<Vec<BadRecord>, Failure> {
        let (mut pending, mut skipped) = (vec![(0, rows.num_rows())], Vec::new());
        while let Some((start, len)) = pending.pop() {
            match take(&rows.slice(start, len)) {
                Err(failure) if failure.reason == Reason::BadRecord && len > 1 => {
                    pending.extend([(start + len / 2, len - len / 2), (start, len / 2)]);
                }
                Err(failure) if failure.reason == Reason::BadRecord => {
                    let record = bad_row(rows, start, &self.sink, failure.message)?;
                    self.count += 1;
                    self.policy.skip(format!("{}/{}", self.id_prefix, self.count).into(), &record).await?;
                    skipped.push(record);
                }
                taken => taken?,
            }
        }
        Ok(skipped)
    }
}
