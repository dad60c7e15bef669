//! The policy for bad records, as the dataflow's thread uses it.

use datafusion::{
    arrow::{array::RecordBatch, error::ArrowError},
    common::DataFusionError,
};
use streamjob_api::Failure;
use streamjob_connectors::BadRecord;
use streamjob_sql::explain;
use streamjob_worker::crashed;
use tokio::runtime::Handle;

use crate::{
    output::Outputs,
    policy::{Stage, Tally, letters},
    rows::{Position, bad_record},
};

pub struct Referee {
    pub tally: Tally,
    pub outputs: Outputs,
    pub runtime: Handle,
}

impl Referee {
    /// Skips `records`, or fails on the first that may not be skipped.
    pub fn skip(&self, stage: Stage, origin: &str, records: &[BadRecord]) -> Result<(), Failure> {
        records.iter().try_for_each(|record| self.runtime.block_on(self.tally.policy.skip(record)))?;
        self.skipped(stage, origin, records)
    }

    /// Accounts for records whose skips were taken from the budget.
    pub fn skipped(&self, stage: Stage, origin: &str, records: &[BadRecord]) -> Result<(), Failure> {
        records.iter().for_each(|record| self.tally.skipped(stage, record));
        self.post(stage, origin, records)
    }

    pub fn late(&self, step: &str, rows: &RecordBatch, late: &[usize]) -> Result<(), Failure> {
        late.iter().for_each(|&row| self.tally.late(step, Position::of(rows, row)));
        if self.tally.policy.spec.dead_letter.is_none() {
            return Ok(());
        }
        let records = late.iter().map(|&row| bad_record(rows, row, format!("step `{step}`: its window had closed")));
        self.post(Stage::Late, step, &records.collect::<Vec<_>>())
    }

    fn post(&self, stage: Stage, origin: &str, records: &[BadRecord]) -> Result<(), Failure> {
        if !records.is_empty() && self.tally.policy.spec.dead_letter.is_some() {
            self.outputs.post(letters::batch(stage, origin, records)?);
        }
        Ok(())
    }

    /// Applies `work` to `rows`, in order. One bad row fails its whole batch, so a batch that
    /// fails is halved until the rows at fault stand alone, and those are skipped.
    pub fn sift<T>(
        &self,
        step: &str,
        rows: RecordBatch,
        work: impl Fn(&RecordBatch) -> datafusion::common::Result<T>,
    ) -> Result<Vec<T>, Failure> {
        let (mut done, mut bad, mut waiting) = (Vec::new(), Vec::new(), vec![rows]);
        while let Some(rows) = waiting.pop() {
            match (work(&rows), rows.num_rows()) {
                (Ok(result), _) => done.push(result),
                (Err(_), 0) => {}
                (Err(error), 1) if !depends_on_row(&error) => {
                    return Err(crashed(format_args!("step `{step}`: {}", explain(&error))));
                }
                (Err(error), 1) => {
                    let record = bad_record(&rows, 0, format!("step `{step}`: {}", explain(&error)));
                    self.runtime.block_on(self.tally.policy.skip(&record))?;
                    bad.push(record);
                }
                (Err(_), count) => waiting.extend([rows.slice(count / 2, count - count / 2), rows.slice(0, count / 2)]),
            }
        }
        self.skipped(Stage::Processing, step, &bad)?;
        Ok(done)
    }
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
