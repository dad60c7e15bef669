//! Whether a record may be skipped or tried again, and the failure if it may not.

use streamjob_api::{Failure, OnError, Reason, SkipLimit};
use streamjob_batch::shorten;
use streamjob_connectors::BadRecord;

use super::{SkipBudget, Stage, record_log::RecordLog};
use crate::metrics::Metrics;

pub struct Policy {
    pub spec: OnError,
    pub metrics: Metrics,
    /// They are apart, so that a flood of late rows does not hide the skipped ones.
    pub(super) skipped_log: RecordLog,
    pub(super) late_log: RecordLog,
    /// Only for a limit that is neither 0 nor unlimited.
    budget: Option<SkipBudget>,
}

impl Policy {
    pub fn new(spec: OnError, budget: Option<SkipBudget>) -> Self {
        let metrics = Metrics::default();
        for stage in [Stage::Reading, Stage::Processing, Stage::Writing] {
            // Prometheus sees no increase in a series that first appears at 1.
            metrics.skips(stage.name());
        }
        Self { spec, metrics, skipped_log: RecordLog::default(), late_log: RecordLog::default(), budget }
    }

    /// Logs the latest bad records now, since the worker is about to end.
    pub fn flush_logs(&self) {
        self.late_log.flush();
        self.skipped_log.flush();
    }

    pub fn allows_skips(&self) -> bool {
        self.spec.skip_limit() != SkipLimit::AtMost(0)
    }

    /// Takes one skip from the job's budget, if one is left.
    pub async fn try_skip(&self) -> bool {
        match &self.budget {
            Some(budget) => budget.take().await,
            None => self.allows_skips(),
        }
    }

    /// Takes one skip for `record`, or says why the job fails on it.
    pub async fn skip(&self, record: &BadRecord) -> Result<(), Failure> {
        if self.try_skip().await { Ok(()) } else { Err(self.refusal(record)) }
    }

    pub fn refusal(&self, record: &BadRecord) -> Failure {
        // A Kafka message cannot be changed, and a row of a GROUP BY is no record.
        let is_editable = record.position.rsplit(' ').nth(1).is_none_or(|unit| !["offset", "GROUP"].contains(&unit));
        self.refusal_with(record, if is_editable { "Fix the record" } else { "Change the job to accept it" })
    }

    /// `fix` is the way out other than skipping.
    pub fn refusal_with(&self, record: &BadRecord, fix: &str) -> Failure {
        self.flush_logs();
        let what = describe(record);
        let SkipLimit::AtMost(limit @ 1..) = self.spec.skip_limit() else {
            return Failure::new(Reason::BadRecord, format!("{what}. {fix}, or set pipeline.onError.skipLimit."));
        };
        let within = self.spec.skip_window.map(|window| format!(" within {window}")).unwrap_or_default();
        Failure::new(
            Reason::SkipLimitExceeded,
            format!(
                "{what}. The job has reached its limit of {limit} skipped{within}. {fix}, or raise \
                 pipeline.onError.skipLimit."
            ),
        )
    }

    /// After a transient error, with the tries made so far: waits, and answers whether to try again.
    pub async fn retry(&self, tries: u32) -> bool {
        let again = tries <= self.spec.retry_limit();
        if again {
            tokio::time::sleep(self.spec.retry_delay().std()).await;
        }
        again
    }
}

/// A record's position and error, short enough to leave room in a report for the way out.
pub fn describe(record: &BadRecord) -> String {
    format!("{}: {}", record.position, shorten(record.error.trim_end_matches('.')))
}
