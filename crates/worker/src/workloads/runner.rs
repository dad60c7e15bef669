//! How a worker starts any kind of workload.

use async_trait::async_trait;
use streamjob_api::{Failure, protocol::Ending};

use crate::{attempt::Attempt, workload::Halt};

/// One level above `Launcher`, since Flink takes its own checkpoints and so is no `Workload`.
#[async_trait]
pub(crate) trait Runner: Send + Sync {
    /// Finds what would keep `run` from starting. Changes nothing.
    async fn check(&self, attempt: &Attempt) -> Result<(), Failure>;

    /// Restores the work, and runs it to its end.
    async fn run(&self, attempt: &Attempt) -> Result<Ending, Halt>;
}
