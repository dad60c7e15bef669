//! One attempt of a Flink job, from the search for its snapshot to the JobManager's exit.

use std::{future::pending, path::Path, time::Duration};

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use streamjob_api::{
    Failure, Flink, Hold, Reason, RestoredFrom, Strategy, Timestamp,
    protocol::{Ending, Report, StartOrder},
};
use streamjob_checkpoint::{Error, SecretFolder};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{
    BUCKET_KEYS, HOST, LEAVING_FILE, OPTIONS_FILE, REFUSAL_FILE,
    collect::collect,
    monitor, options,
    rest::Rest,
    run,
    search::{Search, Start, StartRequest},
    snapshot::Place,
};
use crate::{
    attempt::{Attempt, WorkerHost},
    crashed,
    failure::random,
    outage,
    state::WorkerState,
    workload::Halt,
    workloads::runner::Runner,
};

/// How long the last savepoint may take. The plan waits for 60 s, and a pod's deletion for 30 s.
const ON_ORDER: Duration = Duration::from_secs(50);
const ON_DELETION: Duration = Duration::from_secs(20);
const RELIST_WAIT: Duration = Duration::from_secs(3);
/// The pauses between tries at collecting earlier runs.
const COLLECTION_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(600))
    .without_max_times();

pub(crate) struct FlinkJob(pub Flink);

#[async_trait]
impl Runner for FlinkJob {
    async fn check(&self, attempt: &Attempt) -> Result<(), Failure> {
        let scratch = &attempt.order.site.scratch_dir;
        // A check has nothing to save, so `terminate` ends the worker at once.
        let deleted = async {
            terminate_on_deletion(&attempt.state, scratch).await;
            pending().await
        };
        tokio::select! {
            outcome = check_start(attempt) => outcome,
            never = deleted => never,
            failure = refusal(scratch) => Err(failure),
        }
    }

    async fn run(&self, attempt: &Attempt) -> Result<Ending, Halt> {
        let scratch = &attempt.order.site.scratch_dir;
        let out_of_time = async {
            terminate_on_deletion(&attempt.state, scratch).await;
            sleep(ON_DELETION).await;
        };
        tokio::select! {
            ending = run_job(attempt, &self.0) => Ok(ending?),
            () = out_of_time => Ok(Ending::Terminated),
            failure = refusal(scratch) => Err(failure.into()),
        }
    }
}

/// Returns once the JobManager's container has said that its image cannot run the job.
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

/// Waits for the pod's deletion, and treats it as SIGTERM.
async fn terminate_on_deletion(state: &WorkerState, scratch: &Path) {
    while !scratch.join(LEAVING_FILE).exists() {
        sleep(Duration::from_millis(200)).await;
    }
    info!("the pod is being deleted");
    state.terminate();
}

async fn check_start(attempt: &Attempt) -> Result<(), Failure> {
    let Some(search) = search(&attempt.order)? else { return Ok(()) };
    // During a check the job runs on, and may replace the checkpoints that were just listed.
    for _ in 0..3 {
        if find_start(attempt, &search).await.is_ok() {
            return Ok(());
        }
    }
    find_start(attempt, &search).await.map(drop)
}

async fn run_job(attempt: &Attempt, flink: &Flink) -> Result<Ending, Failure> {
    let (state, order) = (&*attempt.state, &*attempt.order);
    let search = search(order)?;
    let keys = bucket_keys(order);
    let start = match &search {
        Some(search) => find_start(attempt, search).await?,
        None => Start { number: order.attempt, ..Start::default() },
    };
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
        retry(attempt, || record.write(run)).await?;
        options.extend(options::checkpointing(flink, prefix, &start));
    }
    // The wait for the bucket may have ended with a corrected Secret, which only this sidecar has seen.
    if bucket_keys(order) != keys {
        let message = "the bucket's Secret has changed, and Flink reads it only when a pod starts";
        return Err(Failure::new(Reason::Disrupted, message));
    }
    report_start(state, order, &start);
    write_options(&order.site.scratch_dir, &options)
        .map_err(|error| crashed(format!("cannot start Flink: {error}")))?;

    let (rest, run) = (Rest::new("127.0.0.1", &job_id)?, folders.as_ref().map(|(run, _)| run));
    let mut heartbeats = state.heartbeat.subscribe();
    let ending = tokio::select! {
        ending = monitor::until_ended(state, &rest, order) => Some(ending),
        _ = heartbeats.wait_for(|heartbeat| heartbeat.stop.is_some()) => None,
        never = collect_earlier_runs(attempt, folders.as_ref()) => match never {},
    };
    let ending = match (ending, run) {
        (Some(ending), _) => ending,
        (None, Some(_)) if state.stop_order().is_some_and(|order| order.keep_checkpoints) => Ending::Stopped,
        (None, Some(run)) => timeout(ON_ORDER, stop(state, &rest, run)).await.unwrap_or_else(|_| {
            warn!("no savepoint within {}s; the newest checkpoint serves", ON_ORDER.as_secs());
            Ending::Stopped
        }),
        (None, None) => Ending::Stopped,
    };
    if let Some(run) = run.filter(|_| ending == Ending::Completed) {
        retry(attempt, || run.write(run::FINISHED, Vec::new())).await?;
    }
    if let Some(run) = run.filter(|_| ending == Ending::Stopped) {
        relist(state, run).await;
    }
    rest.shut_down().await;
    Ok(ending)
}

fn bucket_keys(order: &StartOrder) -> Option<[Option<Vec<u8>>; 3]> {
    let secret = SecretFolder::find(&order.site, order.spec.storage()?.secret_name.as_ref()?)?;
    Some(BUCKET_KEYS.map(|key| secret.bytes(key).ok()))
}

/// None for a job without checkpointing.
fn search(order: &StartOrder) -> Result<Option<Search>, Failure> {
    order.spec.storage().map(|storage| Search::new(storage, &order.job, &order.site)).transpose()
}

async fn find_start(attempt: &Attempt, search: &Search) -> Result<Start, Failure> {
    let order = &attempt.order;
    let request = StartRequest {
        restore: order.spec.restore.clone(),
        restore_spent: order.restore_spent,
        savepoint_url: order.savepoint_url.clone(),
        last_checkpoint: order.last_checkpoint,
    };
    retry(attempt, || search.start(&request)).await
}

fn report_start(state: &WorkerState, order: &StartOrder, start: &Start) {
    let origin = match &start.from {
        Some(from) => format!("resumes from {}", from.place.url),
        None => "has no checkpoint to resume from, so state starts empty".into(),
    };
    info!("attempt {} {origin}; restart strategy: {}", order.attempt, order.strategy);
    state.update(|report| {
        report.last_checkpoint = start.from.as_ref().map(|from| from.summary);
        report.restored_from = report.last_checkpoint.map(|from| RestoredFrom { id: from.id, time: from.time });
        // An earlier run's may be gone: Flink deletes them when it stops with a savepoint.
        report.checkpoints = Some(Vec::new());
    });
}

/// The JobManager starts once this file exists.
fn write_options(scratch: &Path, options: &[String]) -> std::io::Result<()> {
    let file = scratch.join(OPTIONS_FILE);
    let draft = file.with_added_extension("tmp");
    std::fs::write(&draft, options.iter().map(|option| format!("{option}\0")).collect::<String>())?;
    std::fs::rename(draft, file)
}

async fn stop(state: &WorkerState, rest: &Rest, run: &Place) -> Ending {
    match rest.stop(&run.for_flink()).await {
        Ok(Ok(())) => {
            info!("stopped with a savepoint, for which Flink deletes the run's checkpoints");
            state.update(|report| report.checkpoints = Some(Vec::new()));
        }
        // It finished by itself, since the savepoint did not stop it.
        Ok(Err(_)) if rest.is("FINISHED").await => return Ending::Completed,
        Ok(Err(cause)) => warn!("no savepoint ({cause}); the newest checkpoint serves"),
        Err(error) => warn!("no savepoint ({error}); the newest checkpoint serves"),
    }
    Ending::Stopped
}

/// Reports what a stopped run has left, which may be newer than what Flink last told.
async fn relist(state: &WorkerState, run: &Place) {
    let Ok(Ok(found)) = timeout(RELIST_WAIT, run.snapshots()).await else {
        return warn!("cannot list {}, so the status may lack its newest snapshot", run.url);
    };
    let whole = found.iter().filter(|snapshot| snapshot.damage.is_none());
    // Flink reports the savepoint before it has deleted all the checkpoints that this replaces.
    let is_replaced = whole.clone().next_back().is_some_and(|newest| newest.place.name().starts_with("savepoint-"));
    let mut newest: Vec<_> =
        whole.rev().take(if is_replaced { 1 } else { 10 }).map(|snapshot| snapshot.summary).collect();
    newest.reverse();
    state.update(|report| {
        report.last_checkpoint = newest.last().copied().or(report.last_checkpoint);
        report.checkpoints = Some(newest);
    });
}

/// Once the run has a checkpoint of its own, writes its marker, and collects earlier runs while any is left.
async fn collect_earlier_runs(attempt: &Attempt, folders: Option<&(Place, Place)>) -> std::convert::Infallible {
    let Some(((run, prefix), settings)) = folders.zip(attempt.order.spec.checkpointing.as_ref()) else {
        return pending().await;
    };
    let has_own = |report: &Report| report.checkpoints.as_ref().is_some_and(|own| !own.is_empty());
    attempt.state.report.subscribe().wait_for(has_own).await.ok();
    for pause in COLLECTION_BACKOFF.build() {
        let collected = async {
            run.write(run::CHECKPOINTED, Vec::new()).await?;
            collect(prefix, run, settings, Timestamp::now()).await
        };
        match collected.await {
            Ok(false) => break,
            Ok(true) => {}
            Err(error) => warn!("cannot collect earlier runs yet: {error}"),
        }
        sleep(pause).await;
    }
    pending().await
}

/// Tries an operation on the storage until it works, or fails in a way that no retry can help.
async fn retry<T, F>(attempt: &Attempt, op: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Error>>,
{
    let host = WorkerHost::new(attempt, None, None);
    let classify = |error| match error {
        Error::Fatal(failure) => Err(failure),
        outage => Ok(Hold::new(Hold::STORAGE_UNAVAILABLE, outage.to_string())),
    };
    outage::retry(&*host, "storage", op, classify).await
}
