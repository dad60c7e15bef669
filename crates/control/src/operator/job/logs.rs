//! Reads the log of a function that failed a call but still runs. It has left no termination message, so only the
//! kubelet has its log.

use std::{collections::HashMap, time::Duration};

use futures::{AsyncReadExt, future::join_all};
use kube::api::LogParams;
use streamjob_api::{Phase, Status};
use tokio::time::timeout;

use super::Reconciler;
use crate::{
    operator::observe::ObservedPod,
    recovery::{Process, Role},
};

const TAIL_LINES: i64 = 40;
const MAX_BYTES: i64 = 1 << 20;
/// The restart goes ahead without the log after this long.
const READ_TIMEOUT: Duration = Duration::from_secs(3);

impl Reconciler {
    /// Adds the log to each exit that `status` has yet to record.
    pub(super) async fn read_function_logs(&self, status: &Status, pods: &mut HashMap<String, ObservedPod>) {
        let reads = pods.values_mut().map(async |observed| {
            let slot = &observed.worker.slot;
            let is_unrecorded =
                slot.role == Role::Check || slot.attempt == status.attempt && status.phase != Phase::Failed;
            let Process::Exited(exit) = &mut observed.worker.process else { return };
            let Some(container) =
                observed.failed_function.as_ref().filter(|_| is_unrecorded && exit.log_tail.is_empty())
            else {
                return;
            };
            match timeout(READ_TIMEOUT, self.tail(&observed.name, container))
                .await
                .unwrap_or_else(|late| Err(late.into()))
            {
                Ok(tail) => exit.log_tail = tail,
                Err(error) => tracing::warn!(pod = observed.name, container, %error, "cannot read a function's log"),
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
