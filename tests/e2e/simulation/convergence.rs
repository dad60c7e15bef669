//! After the faults. The owner does only what a stalled job's conditions ask for; the job must come
//! to run its spec, stay quiet, and complete once its input ends.

use streamjob::{
    api::{Phase, Status},
    recovery::Revision,
};

use super::{
    coverage::Seen,
    faults::FAULT_PERIOD,
    invariants::Invariant,
    operator::PROGRESS_INTERVAL,
    pod::Life,
    sink::SHARDS,
    world::{Sim, World},
};

/// Long enough for the operator to have seen a change.
const NOTICE: u64 = 2500;
/// A bad edit, a used-up budget and a lost log may each need the owner once.
const MOST_REPAIRS: u32 = 3;
/// Beyond any position that a seed gets to before its input ends.
const INPUT_END: u64 = 1000;

pub async fn run(sim: Sim) {
    sim.until(Some(FAULT_PERIOD), |_| false).await;
    let mut repairs = 0;
    loop {
        sim.until(Some(sim.with(|world| world.faults.over_at + NOTICE)), |_| false).await;
        sim.until(None, |world| world.is_steady() || world.repair().is_some()).await;
        let Some(repair) = sim.with(|world| world.repair()) else { break };
        repairs += 1;
        sim.with(|world| {
            world.require(Invariant::Converges, repairs <= MOST_REPAIRS, format_args!("repairs do not help"));
            repair(world);
            world.fault_end(0..1);
        });
    }
    if sim.with(|world| world.chance(0.1)) {
        let before = sim.with(|world| world.history.writes);
        sim.sleep(2 * PROGRESS_INTERVAL..2 * PROGRESS_INTERVAL + 1).await;
        sim.with(|world| {
            let writes = world.history.writes - before;
            world.require(Invariant::StopsWriting, writes <= 2, format_args!("a steady job had {writes} writes"));
        });
    }
    sim.with(|world| {
        world.trace(format_args!("the input ends"));
        world.sink.end = Some(INPUT_END);
        world.notify();
    });
    sim.until(None, |world| world.status().phase == Phase::Completed && world.has_no_stale_pods()).await;
    sim.sleep(NOTICE..NOTICE + 1).await;
    sim.with(|world| world.history.writes = 0);
}

/// Checks a world in which nothing is left to happen, or time has run out.
pub fn check_end(world: &mut World) {
    let Some(job) = world.api.job.clone() else { return };
    let (phase, ready) = (job.status.phase, job.status.condition("Ready").map(|ready| &ready.message));
    world.require(Invariant::Converges, phase == Phase::Completed, format_args!("the job stays {phase}: {ready:?}"));
    world.require(Invariant::Converges, world.has_no_stale_pods(), format_args!("pods are left behind"));
    let writes = world.history.writes;
    world.require(Invariant::StopsWriting, writes == 0, format_args!("a completed job had {writes} writes"));
    let published = world.history.lineage.as_ref().and_then(|lineage| world.sink.published.get(lineage)).copied();
    let all = published == Some([INPUT_END; SHARDS]);
    world.require(Invariant::ExactlyOnce, all, format_args!("the output ends at {published:?}"));
}

impl World {
    fn status(&self) -> &Status {
        &self.api.job.as_ref().unwrap().status
    }

    fn holds(&self, condition: &str) -> bool {
        self.status().condition(condition).is_some_and(|condition| condition.status == "True")
    }

    /// Whether all that is left, if anything, is the current attempt's workers and their standbys.
    fn has_no_stale_pods(&self) -> bool {
        let (attempt, completed) = (self.status().attempt, self.status().phase == Phase::Completed);
        self.pods.iter().all(|pod| {
            let is_of = |attempt| (pod.owner, pod.shown.slot.attempt) == (self.api.uid, attempt);
            let stands_by = self.manifest.spec.standby.is_some() && !completed && is_of(attempt + 1);
            match (pod.life == Life::Over, pod.removed_at.is_some()) {
                (true, removed) => removed || completed && is_of(attempt),
                (false, _) => stands_by || !completed && is_of(attempt),
            }
        })
    }

    /// Whether the job runs the manifest, and status has seen it commit.
    fn is_steady(&self) -> bool {
        let status = self.status();
        let committed = status.last_checkpoint.map(|last| last.id) > status.restored_from.map(|from| from.id);
        let wanted = self.manifest.wanted();
        self.holds("Ready")
            && status.phase == Phase::Running
            && committed
            && self.has_no_stale_pods()
            && self.processes.iter().filter(|it| it.life == Life::Alive && it.order.is_some() && !it.stopping).count()
                == wanted.parallelism as usize
            && Revision::applied(status).is_some_and(|applied| applied.spec == wanted)
    }

    /// What the owner does about a stalled job, if the stall is one that the seed's faults and edits explain.
    fn repair(&self) -> Option<fn(&mut World)> {
        let ready = self.status().condition("Ready").filter(|_| self.holds("Stalled"))?;
        let says = |words| ready.message.contains(words);
        let restore = self.manifest.spec.restore.as_ref();
        let impossible_restore = restore.is_some_and(|restore| restore.checkpoint.is_some()) && says("spec.restore:");
        let taken_back_from = self.history.taken_back_from == Some(self.api.uid);
        let check_faulted = self.history.had_fault(self.api.uid, 0) && says("in its check");
        if taken_back_from && self.holds("Failed") {
            Some(World::apply_again)
        } else if self.manifest.flaw().is_some() || impossible_restore || check_faulted || says("was rolled back") {
            Some(World::fix_spec)
        } else if matches!(&*ready.reason, "RestartsExhausted" | "NoRestartStrategy") {
            Some(World::request_restart)
        } else {
            None
        }
    }

    fn fix_spec(&mut self) {
        let refused = self.status().conditions[0].message.contains("the edit is not applied: the edit is bad");
        self.seen.extend(refused.then_some(Seen::EditRefused));
        self.manifest.edit(None);
        self.manifest.spec.restore.take_if(|restore| restore.checkpoint.is_some());
        self.update_job(true);
    }
}
