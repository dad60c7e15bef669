//! What a restore with `allowDataLoss` may give up, and the failure when that is not allowed.

use std::time::Duration;

use streamjob_api::{Failure, Reason, RestoreFrom, Sink};
use streamjob_worker::workload::Context;
use tokio::time::Instant;

/// What a user sets to go on past input or output that is gone.
pub const ALLOW_DATA_LOSS: &str = "`spec.restore: {token: <new>, from: Checkpoint, allowDataLoss: true}`";

/// How long a destination must stay unusable or unreachable before its output is given up.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

pub fn allows_data_loss(context: &Context) -> bool {
    context.restored.as_ref().is_some_and(|restored| restored.allow_data_loss)
}

/// Whether the rows that wait for `destination` in a checkpoint of the UID `job` and of `lineage` are another job's to write, which the
/// job's conditions then say. The job that a savepoint was taken of may still be running, and a copy of it that writes
/// elsewhere must not double its output.
pub fn leaves_waiting_rows(
    job: &str,
    lineage: &str,
    destination: &str,
    writes_there: impl Fn(&Sink) -> bool,
    context: &Context,
) -> bool {
    let spec = &context.order.spec;
    let leaves = job != context.order.job.uid
        && lineage != context.lineage
        && spec.restore.as_ref().is_some_and(|restore| restore.from == RestoreFrom::Savepoint)
        && !spec.pipeline.iter().flat_map(|pipeline| pipeline.all_sinks()).any(|(_, sink)| writes_there(sink));
    if leaves {
        context.host.give_up(format!(
            "left the savepoint's waiting rows for {destination} to the job that it was taken of, since this job does \
             not write there. If that job will not run again, restore the savepoint once with a sink that does"
        ));
    }
    leaves
}

/// `fix` is the start of a sentence that ends by naming the setting: "To go on without them".
pub fn data_lost(what: &str, fix: &str) -> Failure {
    Failure::new(Reason::DataLost, format!("{what}. {fix}, set {ALLOW_DATA_LOSS}."))
}

/// When staged output may be given up. A slow publish or a refused row is never a reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Never,
    /// If its table or topic is gone or cannot take it. The spec still names the server, so that is waited for.
    IfUnusable,
    /// Also if its server cannot be reached, or is read-only.
    IfUnreachable,
}

/// Times an unbroken run of errors for which output may be given up.
#[derive(Default)]
pub struct GracePeriod(Option<Instant>);

impl GracePeriod {
    /// Call this after each try that failed. An error that is no reason to give up starts the period anew.
    pub fn is_over(&mut self, may_give_up: bool) -> bool {
        self.0 = may_give_up.then(|| self.0.unwrap_or_else(Instant::now));
        self.0.is_some_and(|since| since.elapsed() >= GRACE_PERIOD)
    }
}
