//! An attempt's workers. They run the real state machines of `streamjob_worker::coordinator` on the
//! real log, and this file carries out the actions on the fake clock.
//!
//! One task plays all workers of an attempt, and takes each step in the name of one process. Each
//! compaction has a task of its own.

use std::time::Duration;

use futures::{executor::LocalSpawner, future::join_all};
use streamjob::{
    api::{
        Reason,
        protocol::{Ending, StartOrder, StopOrder},
    },
    checkpoint::{Claimant, Part, Request},
};
use streamjob_worker::{
    capabilities,
    coordinator::{Action, Command, Coordinator, Event, Follower, Now, Task},
};

use super::{
    pod::Life,
    process::Process,
    server::ProcessId,
    user::Flaw,
    workload::Workload,
    world::{Sim, World},
};

/// `id` is the process of worker 0, or of a check.
pub async fn run(sim: Sim, id: ProcessId, spawner: LocalSpawner) {
    let (order, peers) = sim.with(|world| (world.processes[id].order.clone().unwrap(), world.processes[id].peers()));
    sim.until(Some(World::millis(order.not_before)), |_| false).await;
    let me = Process::new(&sim, id);
    let ending = if order.check_only {
        check(&me, &claimant(&me, &order)).await;
        Ending::Checked
    } else {
        sim.until(None, |world| peers.iter().all(|peer| world.processes[*peer].order.is_some())).await;
        coordinate(&me, &order, &peers, &spawner).await
    };
    sim.with(|world| world.end(id, ending));
}

fn claimant(me: &Process, order: &StartOrder) -> Claimant {
    let request = Request {
        uid: order.job.uid.clone(),
        attempt: order.attempt,
        token: me.id as u64,
        settings: order.spec.checkpointing.clone().unwrap(),
        last_checkpoint: order.last_checkpoint,
        restore: order.spec.restore.clone(),
        restore_spent: order.restore_spent,
        savepoint: None,
    };
    Claimant::new(me.log.clone(), request)
}

async fn check(me: &Process, claimant: &Claimant) {
    me.retry(async || claimant.preview(me.act(|world| world.time()).await).await).await;
    me.fail_on(Flaw::Incompatible, Reason::IncompatibleState).await;
}

async fn coordinate(me: &Process, order: &StartOrder, peers: &[ProcessId], spawner: &LocalSpawner) -> Ending {
    let (id, mut claimant, mut claimed) = (me.id, claimant(me, order), None);
    let mut workers: Vec<_> = peers.iter().map(|peer| (Process::new(&me.sim, *peer), Follower::default())).collect();
    let mut coordinator = Coordinator::new(&order.spec, capabilities(&order.spec));
    let mut event = Event::Connected;
    loop {
        let now = me.act(|world| Now { time: world.time(), elapsed: Duration::from_millis(world.now) }).await;
        event = match coordinator.handle(event, now).unwrap() {
            Action::FindRestore => Event::RestoreFound(me.retry(async || claimant.would_restore().await).await),
            Action::Check => {
                check(me, &claimant).await;
                Event::Checked
            }
            Action::Claim => {
                let claim = me.retry(async || claimant.claim(me.act(|world| world.time()).await).await).await;
                let (committer, start) = claimed.insert(claim);
                me.act(|world| world.check_claim(id, start)).await;
                Event::Claimed { start: start.clone(), kept: committer.kept().to_vec() }
            }
            Action::Report(progress) => {
                me.act(|world| world.update(id, |report| progress.apply(report))).await;
                Event::Reported
            }
            Action::Broadcast(command) => {
                let answers = (workers.iter_mut().enumerate()).map(|(index, (process, follower))| {
                    obey(process, follower, command.clone(), index, peers.len(), spawner)
                });
                Event::Answered(join_all(answers).await.into_iter().flatten().collect())
            }
            Action::AwaitTrigger { due } => {
                let early = |world: &mut World| {
                    world.processes[id].stopping || world.processes[id].life == Life::Over || world.sink.end.is_some()
                };
                me.sim.until(Some(due.as_millis() as u64), early).await;
                me.fail_on(Flaw::Crashes, Reason::Crashed).await;
                Event::Triggered(me.act(|world| world.processes[id].stopping.then(StopOrder::default)).await)
            }
            Action::Commit { checkpoint, stopping, last } => {
                let (committer, start) = claimed.as_mut().unwrap();
                if stopping {
                    committer.begin_stop();
                }
                me.retry(async || committer.commit(&checkpoint, last).await).await;
                me.act(|world| world.check_commit(id, start, checkpoint.id)).await;
                Event::Committed { kept: committer.kept().to_vec() }
            }
            Action::Collect => {
                let (committer, start) = claimed.as_mut().unwrap();
                committer.collect(now.time).await.ok();
                me.act(|world| world.check_collection(start, committer.lost_file())).await;
                Event::Collected
            }
            Action::End(ending) => return ending,
        };
    }
}

async fn obey(
    process: &Process,
    follower: &mut Follower<Workload>,
    command: Command,
    index: usize,
    workers: usize,
    spawner: &LocalSpawner,
) -> Option<Part> {
    match follower.handle(command).unwrap() {
        Task::Launch(start) => follower.launched(Workload::launch(process, &start, index, workers, spawner).await),
        Task::Snapshot(workload, barrier) => return Some(workload.snapshot(barrier).await),
        Task::Publish(workload, _) => workload.publish().await,
    }
    None
}
