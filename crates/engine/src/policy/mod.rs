//! `pipeline.onError`: retries, the job's one budget of skips, and dead letters.

mod ledger;
pub mod letters;
mod tally;

use std::sync::Arc;

use ledger::Ledger;
use streamjob_api::{Failure, OnError, Reason, SkipLimit};
use streamjob_batch::shorten;
use streamjob_connectors::BadRecord;
use streamjob_worker::workload::{Context, Halt};
pub use tally::{Arrivals, Counts, RecentSkips, Tally};

use super::{alarm::Alarm, metrics::Metrics};

/// Where a record was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Reading,
    Processing,
    Writing,
    /// Its window had closed. This spends no budget.
    Late,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reading => "reading",
            Self::Processing => "processing",
            Self::Writing => "writing",
            Self::Late => "late",
        }
    }
}

pub struct Policy {
    pub spec: OnError,
    pub metrics: Metrics,
    /// Only for a limit that is neither 0 nor unlimited.
    ledger: Option<Ledger>,
}

impl Policy {
    /// `spent` is what the whole job has skipped up to the restored checkpoint.
    pub async fn open(spec: OnError, spent: &Counts, context: &Context, alarm: &Arc<Alarm>) -> Result<Self, Halt> {
        let ledger = match spec.skip_limit() {
            SkipLimit::AtMost(limit @ 1..) => Some(Ledger::open(limit, spec.skip_window, spent, context, alarm).await?),
            _ => None,
        };
        let metrics = Metrics::default();
        for stage in [Stage::Reading, Stage::Processing, Stage::Writing] {
            // A series that first appears at 1 shows no increase.
            metrics.skips(stage.name());
        }
        Ok(Self { spec, metrics, ledger })
    }

    pub fn allows_skips(&self) -> bool {
        self.spec.skip_limit() != SkipLimit::AtMost(0)
    }

    /// Takes one skip from the job's budget, if one is left.
    pub async fn try_skip(&self) -> bool {
        match &self.ledger {
            Some(ledger) => ledger.take().await,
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

    /// After a passing error, with the tries made so far: waits, and answers whether to try again.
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

/// Milliseconds since 1970.
pub fn now() -> u64 {
    streamjob_api::Timestamp::now().as_millisecond().unsigned_abs()
}
