//! Runs a pipeline inside a command's own process, to show its rows.
//!
//! Such a run has one worker and no checkpoints. Its sinks are never opened: their rows go to the caller. Its sources
//! commit no offsets and use no replication slot. So it leaves no trace outside the process.

mod cells;
mod collect;
mod event;
mod host;
mod read_only;
mod run;
mod select;
mod table;

use std::sync::Arc;

use streamjob_api::{
    Duration, Failure, Pipeline, Spec, Timestamp,
    protocol::{JobId, Site, StartOrder},
};
use streamjob_worker::workload::Context;

use self::host::EmbeddedHost;
pub use self::{
    cells::{Row, from_json},
    collect::Output,
    event::{Change, Event, Progress},
    run::Run,
    select::Selection,
    table::Table,
};
use crate::discovery;

/// What a connector needs in order to be opened in this process, and a future that ends once one has had an outage for
/// `wait`.
pub fn context_and_outage(
    pipeline: &Pipeline,
    site: Site,
    wait: Duration,
) -> (Context, impl Future<Output = Failure> + use<>) {
    let host = Arc::new(EmbeddedHost::default());
    (context_with(pipeline, site, host.clone()), async move { host.outage(wait).await })
}

fn context_with(pipeline: &Pipeline, site: Site, host: Arc<EmbeddedHost>) -> Context {
    let order = StartOrder {
        job: JobId { namespace: "default".into(), name: "preview".into(), uid: String::new() },
        attempt: 1,
        spec: Spec { parallelism: 1, pipeline: Some(pipeline.clone()), ..Spec::default() },
        peers: Vec::new(),
        not_before: Timestamp::UNIX_EPOCH,
        last_checkpoint: None,
        savepoint_url: None,
        restore_spent: false,
        note: None,
        strategy: String::new(),
        restart_strategy: None,
        silence: Duration::ZERO,
        // A local worker commits nothing to a consumer group.
        site: Site { local: true, ..site },
        check_only: false,
    };
    Context { order: Arc::new(order), worker: 0, lineage: "preview".into(), claim: 1, restored: None, host }
}

/// `pipeline` with the columns and keys that it leaves to a registry, a file or a table. An outage is waited out for
/// `wait`.
pub async fn complete(pipeline: &Pipeline, site: Site, wait: Duration) -> Result<Pipeline, Failure> {
    let (context, outage) = context_and_outage(pipeline, site, wait);
    tokio::select! {
        discoveries = discovery::discover(pipeline, &context) => Ok(discovery::completed(pipeline, &discoveries?)),
        failure = outage => Err(failure),
    }
}
