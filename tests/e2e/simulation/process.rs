//! One worker's process. Each step waits while the process is frozen, and never happens once it is over.

use std::{future::pending, sync::Arc};

use streamjob::{
    api::{Failure, Hold, Reason, protocol::Ending},
    checkpoint::{Error, Log},
};

use super::{
    coverage::Seen,
    invariants::Invariant,
    server::ProcessId,
    store::Store,
    user::Flaw,
    world::{Sim, World},
};

#[derive(Clone)]
pub struct Process {
    pub sim: Sim,
    pub id: ProcessId,
    pub log: Log,
}

impl Process {
    pub fn new(sim: &Sim, id: ProcessId) -> Self {
        let log = Log::new(Arc::new(Store { sim: sim.clone(), id }), "s3://bucket/default/job");
        Self { sim: sim.clone(), id, log }
    }

    pub async fn act<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        self.sim.alive(self.id).await;
        self.sim.with(act)
    }

    pub async fn fail<T>(&self, failure: Failure) -> T {
        self.act(|world| {
            world.seen.extend((failure.reason == Reason::Fenced).then_some(Seen::Fenced));
            // The bucket loses nothing, so a file is gone only for an attempt that is fenced.
            let is_damage = failure.reason == Reason::CheckpointDamaged;
            world.require(Invariant::NothingLost, !is_damage, format_args!("{failure}"));
            world.end(self.id, Ending::Failed(failure));
        })
        .await;
        pending().await
    }

    /// Fails if the spec that the process was ordered to run has this flaw.
    pub async fn fail_on(&self, flaw: Flaw, reason: Reason) {
        let flaw_of = |world: &World| world.manifest.flaw_of(&world.processes[self.id].order.as_ref()?.spec);
        if self.act(|world| flaw_of(world) == Some(flaw)).await {
            self.fail(Failure::new(reason, "the edit is bad")).await
        }
    }

    pub async fn retry<T>(&self, mut op: impl AsyncFnMut() -> Result<T, Error>) -> T {
        let mut held = None;
        loop {
            let (outcome, reason) = match op().await {
                Ok(value) => (Some(value), None),
                Err(Error::Outage(_)) => (None, Some(Hold::STORAGE_UNAVAILABLE)),
                Err(Error::InUse(_)) => (None, Some(Hold::STORAGE_IN_USE)),
                Err(Error::Fatal(failure)) => return self.fail(failure).await,
            };
            let pause = if held.is_some() { 1000..3000 } else { 50..200 };
            if std::mem::replace(&mut held, reason) != reason {
                self.act(|world| {
                    world.seen.extend((reason == Some(Hold::STORAGE_IN_USE)).then_some(Seen::TakeoverWaited));
                    world.update(self.id, |report| report.hold = reason.map(|reason| Hold::new(reason, "waiting")));
                })
                .await;
            }
            match outcome {
                Some(value) => return value,
                None => self.sim.sleep(pause).await,
            }
        }
    }
}
