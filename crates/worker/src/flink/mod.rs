//! A worker as the native sidecar of a Flink JobManager.
//!
//! It finds the snapshot to start from, releases the JobManager, follows the job, and stops it with
//! a savepoint. Flink writes the checkpoints and has no fence, so the start order comes only once
//! the pods of earlier attempts have stopped.

mod collect;
mod follow;
mod options;
mod rest;
mod run;
mod savepoint;
mod search;
mod snapshot;
#[cfg(test)]
mod tests;

use std::{future::pending, path::Path, time::Duration};

pub use collect::collect;
pub(super) use savepoint::save;
pub use search::{Search, Wish};
use streamjob_api::{
    Failure, Flink, Hold, Reason, RestoredFrom, Strategy, Timestamp,
    protocol::{Ending, Report, StartOrder},
};
use streamjob_checkpoint::Error;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use self::{rest::Rest, search::Start, snapshot::Place};
use super::{attempt::Attempt, board::Board, crashed, host::WorkerHost, outage::Waiting, random};

pub const REST_PORT: u16 = 8081;
/// The sidecar's variable: the name by which other pods reach this one.
pub const HOST: &str = "STREAMJOB_FLINK_HOST";
/// In the scratch folder. The JobManager waits for it, and reads options that each end with NUL.
pub const OPTIONS_FILE: &str = "flink-options";
/// In the scratch folder. The JobManager's container creates it when the pod is being deleted.
pub const LEAVING_FILE: &str = "flink-leaving";
/// In the scratch folder. The JobManager's container writes there why its image cannot run the job.
pub const REFUSAL_FILE: &str = "flink-refusal";

/// The keys of the bucket's Secret that Flink gets as variables.
pub const BUCKET_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// How long the last savepoint may take. The plan waits for 60 s, and a pod's deletion for 30 s.
const ON_ORDER: Duration = Duration::from_secs(50);
const ON_DELETION: Duration = Duration::from_secs(20);
const RELIST_WAIT: Duration = Duration::from_secs(3);

/// Runs the attempt, or only checks that it could start.
pub(super) async fn work(attempt: &Attempt, flink: &Flink) -> Result<Ending, Failure> {
    tokio::select! {
        ending = run_job(attempt, flink) => ending,
        () = leave(&attempt.board, &attempt.order.site.scratch_dir) => Ok(Ending::Terminated),
        failure = refusal(&attempt.order.site.scratch_dir) => Err(failure),
    }
}

async fn refusal(scratch: &Path) -> Failure {
    loop {
        match std::fs::read_to_string(scratch.join(REFUSAL_FILE)) {
            Ok(why) if why.ends_with('\n') => {
                return Failure::new(Reason::InvalidSpec, format!("spec.flink.image: {}", why.trim_end()));
            }
            _ => sleep(Duration::from_millis(200)).await,
        }
    }
}

/// Answers the pod's deletion as SIGTERM, and returns when the time for that is up.
async fn leave(board: &Board, scratch: &Path) {
    while !scratch.join(LEAVING_FILE).exists() {
        sleep(Duration::from_millis(200)).await;
    }
    info!("the pod is being deleted");
    board.terminate();
    sleep(ON_DELETION).await;
}

async fn run_job(attempt: &Attempt, flink: &Flink) -> Result<Ending, Failure> {
    let (board, order) = (&*attempt.board, &*attempt.order);
    let search = order.spec.storage().map(|storage| Search::new(storage, &order.job, &order.site)).transpose()?;
    let keys = bucket_keys(order);
    let start = match &search {
        Some(search) => find_start(attempt, search).await?,
        None => Start { number: order.attempt, ..Start::default() },
    };
    if order.check_only {
        return Ok(Ending::Checked);
    }
    if start.finished {
        info!("the job has finished before, and is not run again");
        return Ok(Ending::Completed);
    }

    let job_id = run::job_id(start.number, random()?);
    let mut options = vec!["--job-id".to_owned(), job_id.clone()];
    options.extend(options::strategy(order.restart_strategy.unwrap_or(Strategy::None)));
    let folders = search.map(|search| (search.prefix.child(&job_id), search.prefix));
    if let Some((run, prefix)) = &folders {
        let record = run::Record { host: std::env::var(HOST).unwrap_or_default(), ..start.record.clone() };
        patiently(attempt, || record.write(run)).await?;
        options.extend(options::checkpointing(flink, prefix, &start));
    }
    // The wait for the bucket may have ended with a corrected Secret, which only this sidecar has seen.
    if bucket_keys(order) != keys {
        let message = "the bucket's Secret has changed, and Flink reads it only when a pod starts";
        return Err(Failure::new(Reason::Disrupted, message));
    }
    announce(board, order, &start);
    release(&order.site.scratch_dir, &options).map_err(|error| crashed(format!("cannot start Flink: {error}")))?;

    let (rest, run) = (Rest::new("127.0.0.1", &job_id)?, folders.as_ref().map(|(run, _)| run));
    let mut pulses = board.pulse.subscribe();
    let ending = tokio::select! {
        ending = follow::follow(board, &rest, order) => Some(ending),
        _ = pulses.wait_for(|pulse| pulse.stop.is_some()) => None,
        never = tidy(attempt, folders.as_ref()) => match never {},
    };
    let ending = match (ending, run) {
        (Some(ending), _) => ending,
        (None, Some(_)) if board.stop_order().is_some_and(|order| order.keep_checkpoints) => Ending::Stopped,
        (None, Some(run)) => timeout(ON_ORDER, stop(board, &rest, run)).await.unwrap_or_else(|_| {
            warn!("no savepoint within {}s; the newest checkpoint serves", ON_ORDER.as_secs());
            Ending::Stopped
        }),
        (None, None) => Ending::Stopped,
    };
    if let Some(run) = run.filter(|_| ending == Ending::Completed) {
        patiently(attempt, || run.write(run::FINISHED, Vec::new())).await?;
    }
    if let Some(run) = run.filter(|_| ending == Ending::Stopped) {
        relist(board, run).await;
    }
    rest.shut_down().await;
    Ok(ending)
}

fn bucket_keys(order: &StartOrder) -> Option<[Option<Vec<u8>>; 3]> {
    let folder = order.site.secrets.get(order.spec.storage()?.secret_name.as_ref()?)?;
    Some(BUCKET_KEYS.map(|key| std::fs::read(folder.join(key)).ok()))
}

async fn find_start(attempt: &Attempt, search: &Search) -> Result<Start, Failure> {
    let order = &attempt.order;
    let wish = Wish {
        restore: order.spec.restore.clone(),
        restore_spent: order.restore_spent,
        savepoint_url: order.savepoint_url.clone(),
        last_checkpoint: order.last_checkpoint,
    };
    // During a check the job runs on, and may replace the checkpoints that were just listed.
    for _ in 0..if order.check_only { 3 } else { 0 } {
        if let Ok(start) = patiently(attempt, || search.start(&wish)).await {
            return Ok(start);
        }
    }
    patiently(attempt, || search.start(&wish)).await
}

fn announce(board: &Board, order: &StartOrder, start: &Start) {
    let origin = match &start.from {
        Some(from) => format!("resumes from {}", from.place.url),
        None => "has no checkpoint to resume from, so state starts empty".into(),
    };
    info!("attempt {} {origin}; restart strategy: {}", order.attempt, order.strategy);
    board.update(|report| {
        report.last_checkpoint = start.from.as_ref().map(|from| from.summary);
        report.restored_from = report.last_checkpoint.map(|from| RestoredFrom { id: from.id, time: from.time });
        // An earlier run's may be gone: Flink deletes them when it stops with a savepoint.
        report.checkpoints = Some(Vec::new());
    });
}

fn release(scratch: &Path, options: &[String]) -> std::io::Result<()> {
    let file = scratch.join(OPTIONS_FILE);
    let draft = file.with_added_extension("tmp");
    std::fs::write(&draft, options.iter().map(|option| format!("{option}\0")).collect::<String>())?;
    std::fs::rename(draft, file)
}

async fn stop(board: &Board, rest: &Rest, run: &Place) -> Ending {
    match rest.stop(&run.for_flink()).await {
        Ok(Ok(())) => {
            info!("stopped with a savepoint, for which Flink deletes the run's checkpoints");
            board.update(|report| report.checkpoints = Some(Vec::new()));
        }
        // It finished by itself, since the savepoint did not stop it.
        Ok(Err(_)) if rest.is("FINISHED").await => return Ending::Completed,
        Ok(Err(cause)) => warn!("no savepoint ({cause}); the newest checkpoint serves"),
        Err(error) => warn!("no savepoint ({error}); the newest checkpoint serves"),
    }
    Ending::Stopped
}

/// Reports what a stopped run has left, which may be newer than what Flink last told.
async fn relist(board: &Board, run: &Place) {
    let Ok(Ok(found)) = timeout(RELIST_WAIT, run.snapshots()).await else {
        return warn!("cannot list {}, so the status may lack its newest snapshot", run.url);
    };
    let whole = found.iter().filter(|snapshot| snapshot.damage.is_none());
    // Flink reports the savepoint before it has deleted all the checkpoints that this replaces.
    let is_replaced = whole.clone().next_back().is_some_and(|newest| newest.place.name().starts_with("savepoint-"));
    let mut newest: Vec<_> =
        whole.rev().take(if is_replaced { 1 } else { 10 }).map(|snapshot| snapshot.summary).collect();
    newest.reverse();
    board.update(|report| {
        report.last_checkpoint = newest.last().copied().or(report.last_checkpoint);
        report.checkpoints = Some(newest);
    });
}

/// Once the run has a checkpoint of its own, marks that, and collects earlier runs while any is left.
async fn tidy(attempt: &Attempt, folders: Option<&(Place, Place)>) -> std::convert::Infallible {
    let Some(((run, prefix), settings)) = folders.zip(attempt.order.spec.checkpointing.as_ref()) else {
        return pending().await;
    };
    let has_own = |report: &Report| report.checkpoints.as_ref().is_some_and(|own| !own.is_empty());
    attempt.board.report.subscribe().wait_for(has_own).await.ok();
    let mut pause = Duration::from_secs(1);
    loop {
        let tidied = async {
            run.write(run::CHECKPOINTED, Vec::new()).await?;
            collect(prefix, run, settings, Timestamp::now()).await
        };
        match tidied.await {
            Ok(false) => return pending().await,
            Ok(true) => {}
            Err(error) => warn!("cannot collect earlier runs yet: {error}"),
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(600));
    }
}

/// Tries an operation on the storage until it works or cannot.
async fn patiently<T, F>(attempt: &Attempt, mut op: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Error>>,
{
    let host = WorkerHost::new(attempt, None, None);
    let mut waiting = Waiting::new(&*host, "storage");
    loop {
        match op().await {
            Ok(value) => return Ok(value),
            Err(Error::Fatal(failure)) => return Err(failure),
            Err(outage) => waiting.pause(Hold::new(Hold::STORAGE_UNAVAILABLE, outage.to_string())).await,
        }
    }
}
