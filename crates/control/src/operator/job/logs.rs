//! The log of a function that failed a call and lives on, which only the kubelet has.

use std::{collections::HashMap, time::Duration};

use futures::{AsyncReadExt, future::join_all};
use kube::api::LogParams;
use streamjob_api::{Phase, Status};
use tokio::time::timeout;

use super::Driver;
use crate::{
    operator::observe::Seen,
    recovery::{Process, Role},
};

const TAIL_LINES: i64 = 40;
const MAX_BYTES: i64 = 1 << 20;
/// The restart goes ahead without the log after this long.
const PATIENCE: Duration = Duration::from_secs(3);

impl Driver {
    /// Adds the log to each exit that `status` has yet to record.
    pub(super) async fn read_function_logs(&self, status: &Status, pods: &mut HashMap<String, Seen>) {
        let reads = pods.values_mut().map(async |seen| {
            let slot = &seen.worker.slot;
            let is_news = slot.role == Role::Check || slot.attempt == status.attempt && status.phase != Phase::Failed;
            let Process::Exited(exit) = &mut seen.worker.process else { return };
            let Some(container) = seen.blamed.as_ref().filter(|_| is_news && exit.log_tail.is_empty()) else { return };
            match timeout(PATIENCE, self.tail(&seen.name, container)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(tail) => exit.log_tail = tail,
                Err(error) => tracing::warn!(pod = seen.name, container, %error, "cannot read a function's log"),
            }
        });
        join_all(reads).await;
    }

    async fn tail(&self, pod: &str, container: &str) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
        let parameters = LogParams {
            container: Some(container.into()),
            tail_lines: Some(TAIL_LINES),
            limit_bytes: Some(MAX_BYTES),
            ..LogParams::default()
        };
        let mut bytes = Vec::new();
        Box::pin(self.pods.log_stream(pod, &parameters).await?).read_to_end(&mut bytes).await?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
