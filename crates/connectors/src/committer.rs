//! Publishes staged output to the destination that it was staged for.
//!
//! The committer may belong to another worker, attempt, lineage or job than the writer that staged,
//! and its sink may since point elsewhere or be of another kind. So a [`StagedOutput`] names its own
//! destination, and it is the destination that knows whether it was published.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use streamjob_api::{Failure, Reason};
use streamjob_checkpoint::StateFile;
use streamjob_worker::workload::{Barrier, Context};

use crate::{
    BadRecord, OpenSink, Progress, SharedPolicy, SinkCommitter, SinkWriter, Staged,
    connector::{Committer, SinkParts, StagedOutput},
    data_loss::{ALLOW_DATA_LOSS, Loss, allows_data_loss},
    registry::staged_output,
};

/// Adds what is the same for all connectors to the `parts` of a sink.
pub fn wrap(parts: SinkParts, context: &Context, policy: SharedPolicy) -> OpenSink {
    let has_staged = Arc::new(AtomicBool::new(false));
    OpenSink {
        writer: Box::new(TrackedWriter { inner: parts.writer, has_staged: has_staged.clone() }),
        committer: Box::new(RoutingCommitter { own: parts.committer, has_staged, context: context.clone(), policy }),
    }
}

/// Tells the committer when this attempt has begun to stage output of its own.
struct TrackedWriter {
    inner: Box<dyn SinkWriter>,
    has_staged: Arc<AtomicBool>,
}

#[async_trait]
impl SinkWriter for TrackedWriter {
    async fn write(&mut self, rows: RecordBatch) -> Result<Vec<BadRecord>, Failure> {
        if rows.num_rows() == 0 { Ok(Vec::new()) } else { self.inner.write(rows).await }
    }

    fn advance(&mut self, progress: Progress) {
        self.inner.advance(progress);
    }

    async fn stage(&mut self, barrier: Barrier) -> Result<Option<Staged>, Failure> {
        self.has_staged.store(true, SeqCst);
        self.inner.stage(barrier).await
    }
}

/// Publishes through the sink's own committer or, for another destination, over a new connection.
struct RoutingCommitter {
    own: Option<Box<dyn Committer>>,
    has_staged: Arc<AtomicBool>,
    context: Context,
    policy: SharedPolicy,
}

#[async_trait]
impl SinkCommitter for RoutingCommitter {
    async fn publish(&mut self, staged: &Staged) -> Result<Vec<BadRecord>, Failure> {
        let output = staged_output(staged)?;
        // `allowDataLoss` covers only the restored checkpoint, which is published before anything is staged.
        let allows_loss = allows_data_loss(&self.context) && !self.has_staged.load(SeqCst);
        let loss = if allows_loss { Loss::IfUnusable } else { Loss::Never };
        if let Some(own) = &mut self.own
            && let Some(skipped) = own.publish(&*output, &staged.files, loss).await?
        {
            return Ok(skipped);
        }
        publish_elsewhere(&*output, &staged.files, allows_loss, &self.context, &self.policy).await
    }

    async fn sweep(&mut self) {
        if let Some(own) = &mut self.own {
            own.sweep().await;
        }
    }
}

/// Publishes what the restored checkpoint staged for a sink that the spec no longer has.
pub async fn publish_without_sink(
    staged: &Staged,
    context: &Context,
    policy: SharedPolicy,
) -> Result<Vec<BadRecord>, Failure> {
    publish_elsewhere(&*staged_output(staged)?, &staged.files, allows_data_loss(context), context, &policy).await
}

/// Publishes to a destination that the sink no longer writes to.
async fn publish_elsewhere(
    output: &dyn StagedOutput,
    files: &[StateFile],
    allows_loss: bool,
    context: &Context,
    policy: &SharedPolicy,
) -> Result<Vec<BadRecord>, Failure> {
    let (destination, secret) = (output.destination(), output.secret_name());
    // A sink that was renamed still shows that the destination is in use, and how to open it now.
    let mut sinks = context.order.spec.pipeline.iter().flat_map(|pipeline| pipeline.all_sinks());
    let current = sinks.find_map(|(_, sink)| output.secret_of(sink, context));
    let loss = match (allows_loss, current) {
        (false, _) => Loss::Never,
        (true, Some(_)) => Loss::IfUnusable,
        (true, None) => Loss::IfUnreachable,
    };
    let is_missing = |name: &&str| !context.order.site.secrets.contains_key(*name);
    let secret = match (secret.filter(is_missing), current) {
        (None, _) => secret,
        (Some(_), Some(current)) => current,
        (Some(secret), None) if allows_loss => {
            context.host.give_up(format!(
                "gave up the output that was staged for {destination}, unless it was published before: no sink \
                 names its Secret {secret}"
            ));
            return Ok(Vec::new());
        }
        (Some(secret), None) => {
            let message = format!(
                "the checkpoint holds output for {destination}, which needs the Secret {secret}. Keep a sink that \
                 names this Secret until the next checkpoint or, to give that output up, set {ALLOW_DATA_LOSS}."
            );
            return Err(Failure::new(Reason::IncompatibleState, message));
        }
    };
    output.publish(files, secret.map(String::from), loss, context, policy).await
}
