//! A Savepoint of a Flink job. A running job is asked to take one. Of any other, the snapshot that
//! it would resume from is copied, if its folder holds all of it.

use futures::TryStreamExt;
use object_store::{ObjectStoreExt, buffered::BufWriter};
use streamjob_api::{
    Failure, Reason,
    protocol::{Ending, Report, SavepointTask},
};
use streamjob_checkpoint::{Error, savepoint_storage};
use tokio::io::AsyncWriteExt;

use super::{
    rest::Rest,
    run,
    search::{Search, StartRequest},
    snapshot::{METADATA, Place, Result, Snapshot},
};
use crate::crashed;

/// One try. Doing it again after it has worked changes nothing.
pub async fn save(task: &SavepointTask) -> Result<Report> {
    let search = Search::new(&task.storage, &task.job, &task.site)?;
    let target = Place::open(&savepoint_storage(&task.storage, &task.job, &task.name), &task.site)?;
    if target.snapshots().await?.is_empty() && !ask_flink(&search, &target).await? {
        let from = search.start(&StartRequest::default()).await?.from;
        let message = format!("{} has no checkpoint. Take the savepoint once the job has one.", search.prefix.url);
        copy(&from.ok_or(Failure::new(Reason::InvalidSpec, message))?, &target.child("savepoint-copy")).await?;
    }
    let saved = target.snapshots().await?.pop().filter(|saved| saved.damage.is_none());
    let saved = saved.ok_or_else(|| crashed(format!("{} holds no whole savepoint after all", target.url)))?;
    let ending = Some(Ending::Saved { url: saved.place.url });
    Ok(Report { last_checkpoint: Some(saved.summary), ending, ..Report::default() })
}

/// False if there is no running job to ask.
async fn ask_flink(search: &Search, target: &Place) -> Result<bool> {
    let newest = search.newest_run(&run::all(&search.prefix).await?).await?;
    let Some((run, record)) = newest.filter(|(_, record)| !record.host.is_empty()) else { return Ok(false) };
    let rest = Rest::new(&record.host, run.name())?;
    if !rest.job().await.is_ok_and(|job| job.is_at_work()) {
        return Ok(false);
    }
    let outcome = rest.save(&target.for_flink()).await.map_err(|error| Error::Outage(error.to_string()))?;
    outcome.map_err(|cause| crashed(format!("Flink could not take the savepoint: {cause}")))?;
    Ok(true)
}

async fn copy(snapshot: &Snapshot, target: &Place) -> Result<()> {
    let from = &snapshot.place;
    let metadata = from.read(METADATA).await?;
    // Files outside its folder are named by their full path, which no copy could change.
    let job_id = from.url.rsplit('/').nth(1).unwrap_or_default();
    let names = |folder| memchr::memmem::find(&metadata, format!("{job_id}/{folder}/").as_bytes()).is_some();
    if from.name().starts_with("chk-") && ["shared", "taskowned"].into_iter().any(names) {
        let message = format!(
            "{} is incremental, so it cannot be copied. Take the savepoint while the job runs or is suspended.",
            from.url
        );
        return Err(Failure::new(Reason::InvalidSpec, message).into());
    }
    for file in from.list().await?.files {
        let Some(name) = file.location.filename().filter(|name| *name != METADATA) else { continue };
        let mut chunks = from.store.get(&file.location).await.map_err(from.outage())?.into_stream();
        let mut writer = BufWriter::new(target.store.clone(), target.child(name).path);
        while let Some(chunk) = chunks.try_next().await.map_err(from.outage())? {
            writer.put(chunk).await.map_err(target.outage())?;
        }
        writer.shutdown().await.map_err(|error| Error::Outage(format!("{}: {error}", target.url)))?;
    }
    // A running job deletes a checkpoint's metadata first, so if that is there, no file was missed.
    target.write(METADATA, from.read(METADATA).await?.into()).await
}
