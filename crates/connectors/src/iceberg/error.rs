//! What can go wrong with a table, and how long it is tried again.

use std::time::Duration;

use streamjob_api::{Failure, Hold, IcebergSink, Reason};
use streamjob_worker::{outage::Waiting, workload::Context};

use crate::{
    data_loss::{ALLOW_DATA_LOSS, GracePeriod, Loss},
    upload::UploadError,
};

/// After this many conflicts in a row, the job's conditions say so.
const QUIET_CONFLICTS: u64 = 10;

pub enum Error {
    /// The catalog or the bucket cannot be reached, or refuses the request.
    Outage(String),
    /// The table is gone, or cannot take the rows.
    Unusable(String),
    /// Another writer changed the table first.
    Conflict(String),
    Failed(Failure),
}

impl From<Failure> for Error {
    /// Rows were checked before they began to wait. If one is refused later, it is the table that has changed.
    fn from(failure: Failure) -> Self {
        match failure.reason {
            Reason::BadRecord => Self::Unusable(format!(
                "it no longer takes a row that waits: {}. Undo the change to the table or, to give up the waiting \
                 rows, set {ALLOW_DATA_LOSS}",
                failure.message
            )),
            _ => Self::Failed(failure),
        }
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        Self::Outage(format!("its files: {error}"))
    }
}

impl From<UploadError> for Error {
    fn from(error: UploadError) -> Self {
        match error {
            UploadError::Outage(error) => error.into(),
            UploadError::Failed(failure) => failure.into(),
        }
    }
}

/// The pauses between the tries of one task. The job holds until this is dropped.
pub struct Retry<'a> {
    waiting: Waiting<'a>,
    prefix: String,
    loss: Loss,
    grace_period: GracePeriod,
    conflicts: u64,
}

impl<'a> Retry<'a> {
    /// Tasks that can overlap need different `hold_key`s.
    pub fn new(sink: &str, spec: &IcebergSink, hold_key: &'a str, loss: Loss, context: &'a Context) -> Self {
        Self {
            waiting: Waiting::new(&*context.host, hold_key),
            prefix: format!("sink {sink}: the table {} at {}", spec.table, spec.catalog),
            loss,
            grace_period: GracePeriod::default(),
            conflicts: 0,
        }
    }

    /// Waits until the next try is due. Returns a cause if there is to be none, since the output may be given up.
    pub async fn after(&mut self, error: Error) -> Result<Option<String>, Failure> {
        let (cause, may_give_up) = match error {
            Error::Failed(failure) => return Err(failure),
            Error::Outage(cause) => (cause, self.loss == Loss::IfUnreachable),
            Error::Unusable(cause) => (cause, self.loss != Loss::Never),
            Error::Conflict(cause) => {
                self.conflicts += 1;
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..20 * self.conflicts.min(QUIET_CONFLICTS))))
                    .await;
                if self.conflicts <= QUIET_CONFLICTS {
                    return Ok(None);
                }
                (format!("other writers keep changing it first: {cause}"), false)
            }
        };
        if self.grace_period.is_over(may_give_up) {
            return Ok(Some(cause));
        }
        self.waiting.pause(Hold::new(Hold::SINK_UNAVAILABLE, format!("{}: {cause}", self.prefix))).await;
        Ok(None)
    }
}
