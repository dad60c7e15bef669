//! Reads state files for a workload, which does so for as long as it runs.

use std::ops::Range;

use bytes::Bytes;
use futures::lock::Mutex;

use super::{
    Log, StateFile,
    error::{Error, Intact, Result},
};

/// Like reading from the [`Log`], but it tells damage from collection by a later attempt, and looks for the
/// newest intact checkpoint only once, however many reads fail.
pub struct StateReader {
    log: Log,
    /// The job's UID and the number of the attempt's claim.
    claim: Option<(String, u64)>,
    failure: Mutex<Option<Error>>,
}

impl StateReader {
    /// `claim` is absent during a check.
    pub fn new(log: Log, uid: &str, claim: Option<u64>) -> Self {
        Self { log, claim: claim.map(|claim| (uid.into(), claim)), failure: Mutex::default() }
    }

    /// Reads a whole file, and verifies it.
    pub async fn read(&self, file: &StateFile) -> Result<Bytes> {
        self.explain(self.log.state(file).await?).await
    }

    /// Reads a part of a file. It checks the file's size, but no checksum.
    pub async fn read_range(&self, file: &StateFile, range: Range<u64>) -> Result<Bytes> {
        self.explain(self.log.range(file, range).await?).await
    }

    async fn explain(&self, read: Intact<Bytes>) -> Result<Bytes> {
        let damage = match read {
            Ok(bytes) => return Ok(bytes),
            Err(damage) => damage,
        };
        let mut known = self.failure.lock().await;
        if let Some(failure) = &*known {
            return Err(failure.clone());
        }
        if let Some((uid, claim)) = &self.claim {
            self.log.confirm_claim(uid, *claim).await?;
        }
        let error = self.log.damaged(&damage).await;
        *known = matches!(error, Error::Fatal(_)).then(|| error.clone());
        Err(error)
    }
}
