//! Rounds: worker 0 has every worker take a snapshot, commits the parts, and has all publish.
//!
//! Followers end when the leader's heartbeat says that it has, so none exits before all have
//! published.

use std::{convert::Infallible, time::Duration};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use streamjob_api as api;
use streamjob_api::{CheckpointSummary, Checkpointing, Failure, Hold, Reason, Timestamp, protocol::Ending};
use streamjob_checkpoint::{Checkpoint, Committer, Part, Start};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, warn};

use super::{
    attempt::Attempt,
    board::Board,
    crashed,
    host::WorkerHost,
    peers::Channel,
    program,
    wire::Wire,
    workload::{Barrier, Halt, Launcher},
};

/// The time between rounds without checkpointing.
const UNSAVED_INTERVAL: Duration = Duration::from_millis(200);
/// Keeps a workload that always asks for another round from spinning.
const SHORTEST_GAP: Duration = Duration::from_millis(5);

/// What the leader asks. The answer is a part for a snapshot, else `null`.
#[derive(Serialize, Deserialize)]
enum Command {
    Launch(Start),
    Snapshot { id: u64, last: bool },
    Publish { id: u64, last: bool },
}

fn lost(_: std::io::Error) -> Halt {
    Halt::PeerLost
}

pub(super) async fn follow(attempt: &Attempt, launcher: &dyn Launcher) -> Result<Infallible, Halt> {
    let socket = attempt.peers.call(&Channel::Rounds, 0, attempt.order.peers[0].data).await;
    let mut leader = Wire::new(socket.map_err(lost)?);
    let mut workload = None;
    loop {
        let mut answer = None;
        match (leader.receive().await.map_err(lost)?, &mut workload) {
            (Command::Launch(start), None) => workload = Some(attempt.launch(launcher, &start).await?),
            (Command::Snapshot { id, last }, Some(work)) => answer = Some(work.snapshot(Barrier { id, last }).await?),
            (Command::Publish { id, last }, Some(work)) => work.publish(Barrier { id, last }).await?,
            _ => return Err(crashed("worker 0 sent a command out of turn").into()),
        }
        leader.send(&answer).await.map_err(lost)?;
    }
}

pub(super) async fn lead(attempt: &Attempt, launcher: &dyn Launcher) -> Result<Ending, Halt> {
    let (board, spec) = (&*attempt.board, &attempt.order.spec);
    let settings = spec.checkpointing.clone().unwrap_or_default();
    let interval = spec.checkpointing.as_ref().map_or(UNSAVED_INTERVAL, |settings| settings.interval().std());
    // A timeout that suits a checkpoint may be far too short for a restore or a first collection.
    let (limit, long_limit) = (settings.timeout(), settings.timeout().max(Checkpointing::default().timeout()));

    let calls = (1..spec.parallelism).map(|worker| attempt.peers.answer(&Channel::Rounds, worker));
    let followers = try_join_all(calls).await.map_err(lost)?.into_iter().map(Wire::new).collect();
    let mut crew = Crew { board, followers };
    board.watchdog.expect("the claim".into(), long_limit, 1);
    let (mut committer, start) = attempt.claim(launcher).await?;
    board.update(|report| {
        report.last_checkpoint = start.checkpoint.as_ref().map(Checkpoint::summary);
        report.checkpoints = Some(newest_kept(committer.as_ref()));
        report.records = Some(start.checkpoint.as_ref().map(Checkpoint::records).unwrap_or_default());
    });
    let launch = attempt.launch(launcher, &start);
    let (workload, _) = crew.ask("the start".into(), long_limit, &Command::Launch(start.clone()), launch).await?;

    let host = WorkerHost::new(attempt, attempt.log()?, None);
    let (mut began, mut id) = (Instant::now(), 0);
    // A pipeline stops with two last rounds. The second stages nothing, so whatever runs next, with
    // other sinks or Secrets maybe, has nothing of ours to publish.
    let mut last_rounds = if spec.pipeline.is_some() && committer.is_some() { 2 } else { 1 };
    loop {
        sleep(SHORTEST_GAP).await;
        if board.stop_order().is_none() {
            timeout_at(began + interval, board.hurry.notified()).await.ok();
        }
        (began, id) = (Instant::now(), committer.as_ref().map_or(id + 1, Committer::next_id));
        let stop = board.stop_order();
        let round @ Barrier { last, .. } = Barrier { id, last: stop.is_some() };
        let name = if committer.is_some() { format!("checkpoint {id}") } else { format!("round {id}") };
        // A program gets time to exit before its last snapshot.
        let grace = if last && spec.program.is_some() { program::STOP_TIME.millis() } else { 0 };
        let patience = api::Duration::from_millis(limit.millis().saturating_add(grace));

        let (own, others) =
            crew.ask(name.clone(), patience, &Command::Snapshot { id, last }, workload.snapshot(round)).await?;
        let parts: Vec<Part> = [own].into_iter().chain(others).collect();
        let finished = stop.is_some_and(|stop| stop.finished) || parts.iter().all(|part| part.finished);
        last_rounds -= u32::from(last);
        let ends = finished || last_rounds == 0;
        let checkpoint = Checkpoint { id, time: Timestamp::now(), duration: began.elapsed().into(), parts };
        if let Some(committer) = &mut committer {
            if last {
                committer.begin_stop();
            }
            board.watchdog.expect(format!("the commit of {name}"), limit, 1);
            commit(&host, committer, &checkpoint, ends).await?;
            board.warn("unused", spec.program.as_ref().and_then(|_| program::without_state(&checkpoint)));
        }
        board.update(|report| {
            report.last_checkpoint = committer.as_ref().map(|_| checkpoint.summary());
            report.checkpoints = Some(newest_kept(committer.as_ref()));
            report.records = Some(checkpoint.records());
            report.lag = checkpoint.parts.iter().filter_map(|part| part.lag).reduce(u64::saturating_add);
        });
        crew.ask(format!("the output of {name}"), limit, &Command::Publish { id, last }, workload.publish(round))
            .await?;
        if let Some(committer) = &mut committer {
            board.watchdog.expect(format!("the collection after {name}"), long_limit, 1);
            collect(board, committer).await;
            board.watchdog.done(0);
        }
        if ends {
            return Ok(if finished { Ending::Completed } else { Ending::Stopped });
        }
    }
}

fn newest_kept(committer: Option<&Committer>) -> Vec<CheckpointSummary> {
    let kept = committer.map(Committer::kept).unwrap_or_default();
    kept[kept.len().saturating_sub(10)..].to_vec()
}

async fn commit(
    host: &WorkerHost,
    committer: &mut Committer,
    checkpoint: &Checkpoint,
    last: bool,
) -> Result<(), Failure> {
    let committer = tokio::sync::Mutex::new(committer);
    host.patiently(|| async { committer.lock().await.commit(checkpoint, last).await }).await?;
    debug!("committed checkpoint {} in {}", checkpoint.id, checkpoint.duration);
    Ok(())
}

/// Garbage holds nothing up. A lost file does not end the attempt either: its state is still in
/// memory, and is saved again when it next changes.
async fn collect(board: &Board, committer: &mut Committer) {
    if let Err(error) = committer.collect(Timestamp::now()).await {
        warn!("cannot delete old checkpoints: {error}");
    }
    let warning = committer.lost_file().map(|path| {
        let message = format!(
            "the state file {path} is missing or cut short, so a restart would fail. Put it back, and keep \
             lifecycle rules off the job's prefix."
        );
        Hold::new(Reason::CheckpointDamaged.to_string(), message)
    });
    board.warn("damage", warning);
}

struct Crew<'a> {
    board: &'a Board,
    /// Workers 1 and up.
    followers: Vec<Wire>,
}

impl Crew<'_> {
    /// Has the followers do `command` while this worker does `own`, under the watchdog.
    async fn ask<T>(
        &mut self,
        what: String,
        limit: api::Duration,
        command: &Command,
        own: impl Future<Output = Result<T, Halt>>,
    ) -> Result<(T, Vec<Part>), Halt> {
        let watchdog = &self.board.watchdog;
        watchdog.expect(what, limit, self.followers.len() as u32 + 1);
        // Before our own part, which may block this thread until the followers do theirs.
        for follower in &mut self.followers {
            follower.send(command).await.map_err(lost)?;
        }
        let mut answers = Vec::new();
        for (follower, worker) in self.followers.iter_mut().zip(1..) {
            answers.push(async move {
                let part: Option<Part> = follower.receive().await.map_err(lost)?;
                watchdog.done(worker);
                Ok(part)
            });
        }
        let own = async { own.await.inspect(|_| watchdog.done(0)) };
        let (own, parts) = futures::try_join!(own, try_join_all(answers))?;
        Ok((own, parts.into_iter().flatten().collect()))
    }
}
