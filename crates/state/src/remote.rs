//! The checkpoint store, as tables see it.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use streamjob_api::Failure;

/// Files by name. Each call waits out an outage, so an error ends the attempt.
#[async_trait]
pub trait Remote: Send + Sync {
    async fn write(&self, name: &str, bytes: Bytes) -> Result<(), Failure>;

    /// A whole file, verified.
    async fn read(&self, name: &str) -> Result<Bytes, Failure>;

    /// A part of a file, not verified.
    async fn read_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Failure>;

    /// No table, scan or compaction will read the file again, and no later snapshot will name it.
    fn release(&self, name: &str);
}
