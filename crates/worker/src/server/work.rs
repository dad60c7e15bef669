//! From the start order to the ending: waits until the work may begin, then checks it or runs it.

use std::sync::Arc;

use streamjob_api::{Duration, Hold, Timestamp, protocol::Ending};
use streamjob_checkpoint::SecretFolder;

use crate::{
    attempt::{Attempt, WorkerHost},
    crashed,
    outage::Waiting,
    workload::{Halt, Launcher},
    workloads,
};

const SECRET_MISSING: &str = "SecretMissing";

pub(super) async fn run(attempt: Attempt, pipelines: Option<Arc<dyn Launcher>>) {
    match work(&attempt, pipelines).await {
        Ok(ending) => attempt.state.end(ending),
        Err(halt) => attempt.state.halt(halt),
    }
}

async fn work(attempt: &Attempt, pipelines: Option<Arc<dyn Launcher>>) -> Result<Ending, Halt> {
    // If no thread can be created, say so now. Tokio would queue file operations for ever instead.
    let probe = std::thread::Builder::new().spawn(|| ());
    probe.map_err(|error| crashed(format!("cannot create a thread: {error}")))?.join().ok();
    wait_for_secrets(attempt).await;
    tokio::time::sleep(Duration::between(Timestamp::now(), attempt.order.not_before).std()).await;
    let runner = workloads::runner(attempt, pipelines)?;
    if attempt.order.check_only {
        runner.check(attempt).await?;
        return Ok(Ending::Checked);
    }
    runner.run(attempt).await
}

/// A Secret that does not exist is mounted as an empty folder, which fills once it does.
async fn wait_for_secrets(attempt: &Attempt) {
    let site = &attempt.order.site;
    let is_empty = |name: &&String| SecretFolder::find(site, name).is_none_or(|secret| secret.keys().next().is_none());
    let host = WorkerHost::new(attempt, None, None);
    let mut waiting = Waiting::new(&*host, "secrets");
    while let Some(name) = site.secrets.keys().find(is_empty) {
        let remedy = match site.local {
            true => "put its keys in its folder".into(),
            false => format!("create it in the namespace {}", attempt.order.job.namespace),
        };
        waiting.pause(Hold::new(SECRET_MISSING, format!("Secret `{name}` is missing or empty; {remedy}"))).await;
    }
}
