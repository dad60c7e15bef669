//! Sources that have one partition, and so are read by one worker.

use async_trait::async_trait;
use streamjob_api::{Extent, Failure, Source};
use streamjob_worker::workload::Context;

use crate::{Positions, Read, Reader};

/// The reader of every worker but the one that reads `source`, for which it is `None`.
pub fn unless_owner(source: &Source, context: &Context) -> Option<Box<dyn Reader>> {
    let owner = xxhash_rust::xxh3::xxh3_64(source.name.as_bytes()) % u64::from(context.order.spec.parallelism);
    (owner != u64::from(context.worker)).then(|| Box::new(Unassigned(Some(Positions::new()))) as _)
}

struct Unassigned(Option<Positions>);

#[async_trait]
impl Reader for Unassigned {
    async fn next(&mut self) -> Result<Read, Failure> {
        Ok(self.0.take().map_or(Read::Ended, Read::Assigned))
    }

    fn extent(&self) -> Option<Extent> {
        Some(Extent::default())
    }
}
