//! Skips bad records as the policy allows, counts them, and sends them to the dead letters.

use std::sync::Arc;

use arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use streamjob_api::Failure;
use streamjob_batch::Batch;
use streamjob_connectors::{BadRecord, format::json_row};
use streamjob_sql::error_message;
use streamjob_worker::crashed;

use super::{Counters, Policy, Stage, dead_letters};
use crate::sink::SinkQueue;

#[derive(Clone)]
pub struct ErrorHandler {
    pub counters: Arc<Counters>,
    pub dead_letters: Option<SinkQueue>,
}

impl ErrorHandler {
    pub fn policy(&self) -> &Policy {
        &self.counters.policy
    }

    /// Skips `records`, or fails on the first that may not be skipped.
    pub async fn skip(&self, stage: Stage, origin: &str, records: &[BadRecord]) -> Result<(), Failure> {
        for record in records {
            self.policy().skip(record).await?;
        }
        self.skipped(stage, origin, records).await
    }

    /// Accounts for records whose skips have already been taken from the budget.
    pub async fn skipped(&self, stage: Stage, origin: &str, records: &[BadRecord]) -> Result<(), Failure> {
        self.counters.skipped(stage, records);
        self.send_dead_letters(stage, origin, records).await
    }

    /// Accounts for rows that were counted as written, and that the destination of `sink` then refused.
    pub async fn rejected(&self, sink: &str, rejected: &[BadRecord]) -> Result<(), Failure> {
        self.counters.count(|records| records.written = records.written.saturating_sub(rejected.len() as u64));
        self.skipped(Stage::Writing, sink, rejected).await
    }

    /// Accounts for the rows of `batch` at the indices `late`, whose window had closed.
    pub async fn late(&self, step: &str, batch: &Batch, late: &[usize]) -> Result<(), Failure> {
        self.counters.late(step, batch, late);
        if self.dead_letters.is_none() {
            return Ok(());
        }
        let records = late.iter().map(|&row| bad_record(batch, row, format!("step `{step}`: its window had closed")));
        self.send_dead_letters(Stage::Late, step, &records.collect::<Vec<_>>()).await
    }

    async fn send_dead_letters(&self, stage: Stage, origin: &str, records: &[BadRecord]) -> Result<(), Failure> {
        if let Some(queue) = self.dead_letters.as_ref().filter(|_| !records.is_empty()) {
            queue.write(dead_letters::batch(stage, origin, records)?).await;
        }
        Ok(())
    }

    /// Applies `evaluate` to `batch`, and skips the rows for which it fails. One bad row fails its
    /// whole batch, so a batch that fails is halved until the rows at fault stand alone. The
    /// results are in the order of the rows.
    pub async fn evaluate_skipping<T>(
        &self,
        step: &str,
        batch: Batch,
        evaluate: impl Fn(&Batch) -> datafusion::common::Result<T>,
    ) -> Result<Vec<T>, Failure> {
        let (mut done, mut bad, mut waiting) = (Vec::new(), Vec::new(), vec![batch]);
        while let Some(rows) = waiting.pop() {
            match (evaluate(&rows), rows.len()) {
                (Ok(result), _) => done.push(result),
                (Err(_), 0) => {}
                (Err(error), 1) if !depends_on_row(&error) => {
                    return Err(crashed(format_args!("step `{step}`: {}", error_message(&error))));
                }
                (Err(error), 1) => {
                    let record = bad_record(&rows, 0, format!("step `{step}`: {}", error_message(&error)));
                    self.policy().skip(&record).await?;
                    bad.push(record);
                }
                (Err(_), count) => waiting.extend([rows.slice(count / 2, count - count / 2), rows.slice(0, count / 2)]),
            }
        }
        self.skipped(Stage::Processing, step, &bad).await?;
        Ok(done)
    }
}

/// Describes one row of `batch`, for a message or a dead letter.
pub fn bad_record(batch: &Batch, row: usize, error: String) -> BadRecord {
    let raw = json_row(batch.columns(), row).ok();
    BadRecord { position: batch.position(row).to_string(), raw: raw.unwrap_or_default(), error }
}

/// Whether a row's values can be the cause of `error`. A lack of memory or a bug is no reason to skip a record.
fn depends_on_row(error: &DataFusionError) -> bool {
    match error.find_root() {
        DataFusionError::ArrowError(error, _) => {
            !matches!(**error, ArrowError::MemoryError(_) | ArrowError::IoError(..) | ArrowError::SchemaError(_))
        }
        // Functions report a pattern or an argument that came from a column in any of these ways.
        DataFusionError::Execution(_) | DataFusionError::External(_) | DataFusionError::Plan(_) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resource_and_internal_errors_are_not_the_fault_of_a_row() {
        for (error, is_row) in [
            (ArrowError::DivideByZero.into(), true),
            (DataFusionError::Execution("not a date".into()).context("to_date"), true),
            (ArrowError::MemoryError("no room".into()).into(), false),
            (DataFusionError::ResourcesExhausted("no room".into()).context("repeat"), false),
            (DataFusionError::Internal("a bug".into()), false),
            (DataFusionError::NotImplemented("a type".into()), false),
        ] {
            assert_eq!(depends_on_row(&error), is_row, "{error}");
        }
    }
}
