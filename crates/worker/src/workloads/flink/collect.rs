//! Deletes earlier runs. Flink collects only within its own.
//!
//! Incremental checkpoints share files within a run, so a run goes whole or not at all. They share
//! none across runs: Flink does not claim what it restores, and makes its first checkpoint a full one.

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use streamjob_api::{Checkpointing, Duration, Timestamp};

use super::{
    run,
    snapshot::{METADATA, Place, Result},
};

/// Keeps the runs that hold one of the newest `retain` snapshots, and the first of each hour within
/// `retainFor`. Tells whether any earlier run is left.
pub async fn collect(prefix: &Place, current: &Place, settings: &Checkpointing, now: Timestamp) -> Result<bool> {
    let mut newer = current.snapshots().await?.iter().filter(|snapshot| snapshot.damage.is_none()).count();
    if newer == 0 {
        return Ok(true);
    }
    let mut earlier = Vec::new();
    for run in run::all(prefix).await?.into_iter().filter(|run| run.name() < current.name()) {
        let snapshots = run.snapshots().await?;
        let is_recent = newer < settings.retain() as usize;
        newer += snapshots.len();
        earlier.push((run, snapshots, is_recent));
    }
    let (mut left, mut last_hour) = (false, None);
    for (run, snapshots, is_recent) in earlier.into_iter().rev() {
        let keep = snapshots.last().map(|newest| newest.summary.time).is_some_and(|time| {
            let hour = Some(time.as_second().div_euclid(3600));
            let first_of_hour = std::mem::replace(&mut last_hour, hour) != hour;
            is_recent || first_of_hour && Duration::between(time, now) < settings.retain_for()
        });
        left |= keep;
        if !keep {
            // First what makes them snapshots, so that a crash leaves none that lacks a file.
            for snapshot in snapshots {
                run.store.delete(&snapshot.place.child(METADATA).path).await.map_err(run.outage())?;
            }
            delete(&run).await?;
        }
    }
    Ok(left)
}

async fn delete(run: &Place) -> Result<()> {
    // The store would leave the empty folders behind.
    if let Some(folder) = run.local() {
        let removed = tokio::fs::remove_dir_all(folder).await;
        return removed.map_err(|error| streamjob_checkpoint::Error::Outage(format!("{}: {error}", run.url)));
    }
    let files = run.store.list(Some(&run.path)).map_ok(|file| file.location).boxed();
    run.store.delete_stream(files).try_for_each(async |_| Ok(())).await.map_err(run.outage())
}
