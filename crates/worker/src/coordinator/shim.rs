//! Carries out the protocol's actions with sockets, the log, the clock and the real workload.

use std::{convert::Infallible, time::Duration};

use futures::future::try_join_all;
use streamjob_api::{Failure, Hold, Reason, Timestamp, protocol::Ending};
use streamjob_checkpoint::{Checkpoint, Claimant, Committer, Part};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout_at},
};
use tracing::{debug, info, warn};

use super::{Action, Capabilities, Command, Coordinator, Deadline, Event, Follower, Now, Task};
use crate::{
    attempt::{Attempt, WorkerHost},
    crashed,
    peers::{Channel, Wire},
    state::WorkerState,
    workload::{Halt, Launcher, Workload},
};

/// Keeps a workload that always asks for another checkpoint from spinning.
const SHORTEST_GAP: Duration = Duration::from_millis(5);

fn lost(_: std::io::Error) -> Halt {
    Halt::PeerLost
}

/// Runs any worker but worker 0.
pub(crate) async fn follow(attempt: &Attempt, launcher: &dyn Launcher) -> Result<Infallible, Halt> {
    let socket = attempt.peers.call(&Channel::Coordinator, 0, attempt.order.peers[0].data).await;
    let mut coordinator = Wire::new(socket.map_err(lost)?);
    let mut own = OwnWork { attempt, launcher, follower: Follower::default() };
    loop {
        let answer = own.obey(coordinator.receive().await.map_err(lost)?).await?;
        coordinator.send(&answer).await.map_err(lost)?;
    }
}

/// Runs worker 0.
pub(crate) async fn coordinate(
    attempt: &Attempt,
    launcher: &dyn Launcher,
    workload: Capabilities,
) -> Result<Ending, Halt> {
    let (state, spec) = (&*attempt.state, &attempt.order.spec);
    let calls = (1..spec.parallelism).map(|worker| attempt.peers.answer(&Channel::Coordinator, worker));
    let mut followers: Vec<_> = try_join_all(calls).await.map_err(lost)?.into_iter().map(Wire::new).collect();
    let mut own = OwnWork { attempt, launcher, follower: Follower::default() };
    let log = attempt.log()?;
    let mut claimant = log.as_ref().map(|log| attempt.claimant(log)).transpose()?;
    let (host, mut committer) = (WorkerHost::new(attempt, log, None), None);

    let (mut coordinator, origin) = (Coordinator::new(spec, workload), Instant::now());
    let mut event = Event::Connected;
    loop {
        let action = coordinator.handle(event, Now { time: Timestamp::now(), elapsed: origin.elapsed() })?;
        if let Some(Deadline { what, limit, workers }) = coordinator.deadline() {
            state.watchdog.expect(what, limit, workers);
        }
        event = match action {
            Action::FindRestore => Event::RestoreFound(match &claimant {
                Some(claimant) => host.retry(|| claimant.would_restore()).await?,
                None => false,
            }),
            Action::Check => {
                attempt.check(launcher).await?;
                info!("acting on spec.restore");
                Event::Checked
            }
            Action::Claim => match claimant.take() {
                Some(claimant) => claim(&host, claimant, &mut committer).await?,
                None => Event::Claimed { start: attempt.without_log()?, kept: Vec::new() },
            },
            Action::Report(progress) => {
                state.update(|report| progress.apply(report));
                Event::Reported
            }
            Action::Broadcast(command) => Event::Answered(broadcast(&mut own, &mut followers, command).await?),
            Action::AwaitTrigger { due } => {
                sleep(SHORTEST_GAP).await;
                if state.stop_order().is_none() {
                    timeout_at(origin + due, state.trigger.notified()).await.ok();
                }
                Event::Triggered(state.stop_order())
            }
            Action::Commit { checkpoint, stopping, last } => {
                let committer = claimed(&mut committer)?;
                if stopping {
                    committer.begin_stop();
                }
                commit(&host, committer, &checkpoint, last).await?;
                state.warn("unused", (workload.warning)(&checkpoint));
                Event::Committed { kept: committer.kept().to_vec() }
            }
            Action::Collect => {
                collect(state, claimed(&mut committer)?).await;
                state.watchdog.done(0);
                Event::Collected
            }
            Action::End(ending) => return Ok(ending),
        };
    }
}

/// This worker's own workload.
struct OwnWork<'a> {
    attempt: &'a Attempt,
    launcher: &'a dyn Launcher,
    follower: Follower<&'static mut dyn Workload>,
}

impl OwnWork<'_> {
    async fn obey(&mut self, command: Command) -> Result<Option<Part>, Halt> {
        match self.follower.handle(command)? {
            Task::Launch(start) => self.follower.launched(self.attempt.launch(self.launcher, &start).await?),
            Task::Snapshot(workload, barrier) => return workload.snapshot(barrier).await.map(Some),
            Task::Publish(workload, barrier) => workload.publish(barrier).await?,
        }
        Ok(None)
    }
}

/// Has this worker and the `followers`, who are workers 1 and up, do `command`. Returns their parts.
async fn broadcast(own: &mut OwnWork<'_>, followers: &mut [Wire], command: Command) -> Result<Vec<Part>, Halt> {
    let watchdog = &own.attempt.state.watchdog;
    // Send first: this worker's own part may block the thread until the followers do theirs.
    for follower in followers.iter_mut() {
        follower.send(&command).await.map_err(lost)?;
    }
    let mut answers = Vec::new();
    for (follower, worker) in followers.iter_mut().zip(1..) {
        answers.push(async move {
            let part: Option<Part> = follower.receive().await.map_err(lost)?;
            watchdog.done(worker);
            Ok(part)
        });
    }
    let own = async { own.obey(command).await.inspect(|_| watchdog.done(0)) };
    let (own, others) = futures::try_join!(own, try_join_all(answers))?;
    Ok([own].into_iter().chain(others).flatten().collect())
}

async fn claim(host: &WorkerHost, claimant: Claimant, committer: &mut Option<Committer>) -> Result<Event, Failure> {
    let claimant = Mutex::new(claimant);
    let (claimed, start) = host.retry(|| async { claimant.lock().await.claim(Timestamp::now()).await }).await?;
    Ok(Event::Claimed { start, kept: committer.insert(claimed).kept().to_vec() })
}

fn claimed(committer: &mut Option<Committer>) -> Result<&mut Committer, Failure> {
    committer.as_mut().ok_or_else(|| crashed("this attempt has not claimed the log"))
}

async fn commit(
    host: &WorkerHost,
    committer: &mut Committer,
    checkpoint: &Checkpoint,
    last: bool,
) -> Result<(), Failure> {
    let committer = Mutex::new(committer);
    host.retry(|| async { committer.lock().await.commit(checkpoint, last).await }).await?;
    debug!("committed checkpoint {} in {}", checkpoint.id, checkpoint.duration);
    Ok(())
}

/// A failure to delete does not hold the job up. A lost file does not end the attempt either, unless the
/// workload has to read it: it may be cached, and be replaced before then.
async fn collect(state: &WorkerState, committer: &mut Committer) {
    if let Err(error) = committer.collect(Timestamp::now()).await {
        warn!("cannot clear away old checkpoints or uploads: {error}");
    }
    let warning = committer.lost_file().map(|path| {
        let message = format!(
            "the state file {path} is missing or cut short, so the job fails when it restarts or next reads \
             that file. Put it back, and keep lifecycle rules off the job's prefix."
        );
        Hold::new(Reason::CheckpointDamaged.to_string(), message)
    });
    state.warn("damage", warning);
}
