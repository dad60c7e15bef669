//! The faults of a seed. Each seed has its own mix, since a fault that is always on hides others.

use std::ops::Range;

use super::{
    coverage::Seen,
    pod::{Life, POLL_RETRY, PodId},
    world::World,
};

/// How long faults and edits keep coming.
pub const FAULT_PERIOD: u64 = 36_000;

#[derive(Default)]
pub struct Faults {
    /// The share of requests to the bucket, and to the API, that go wrong.
    store_faults: f64,
    api_faults: f64,
    pub operators: Vec<OperatorFaults>,
    pub outage_until: u64,
    /// When the last fault has worn off.
    pub over_at: u64,
}

#[derive(Clone, Copy, Default)]
pub struct OperatorFaults {
    /// Its watches deliver nothing.
    pub stale_until: u64,
    /// It reaches no worker.
    pub partitioned: (u64, u64),
}

pub fn schedule(world: &mut World) {
    let random = &mut world.random;
    world.faults = Faults {
        store_faults: random.choice([0.0, 0.02, 0.05, 0.1]).unwrap(),
        api_faults: random.choice([0.0, 0.03, 0.08, 0.15]).unwrap(),
        operators: vec![OperatorFaults::default(); random.choice([1, 1, 2]).unwrap()],
        outage_until: 0,
        over_at: FAULT_PERIOD,
    };
    let (count, changes) = (random.u32(0..6), random.u32(0..4));
    (0..count).for_each(|_| world.after(0..FAULT_PERIOD, inject_any));
    (0..changes).for_each(|_| world.after(0..FAULT_PERIOD, World::change));
    world.apply_first();
}

impl World {
    pub fn is_fault_period(&self) -> bool {
        self.now < FAULT_PERIOD
    }

    pub fn store_fault(&mut self) -> bool {
        self.is_fault_period() && self.chance(self.faults.store_faults)
    }

    pub fn api_fault(&mut self) -> bool {
        self.is_fault_period() && self.chance(self.faults.api_faults)
    }

    /// When a fault that begins now wears off.
    pub fn fault_end(&mut self, length: Range<u64>) -> u64 {
        let end = self.now + self.random.u64(length);
        self.faults.over_at = self.faults.over_at.max(end);
        end
    }
}

fn inject_any(world: &mut World) {
    let operator = world.random.usize(..world.faults.operators.len());
    match world.random.u32(..12) {
        0 => {
            world.saw(Seen::StoreOutage);
            world.faults.outage_until = world.fault_end(1000..12_000);
        }
        1 => world.faults.operators[operator].stale_until = world.fault_end(2000..15_000),
        2 if world.faults.operators[operator].partitioned.1 <= world.now => {
            world.saw(Seen::OperatorPartitioned);
            let end = world.fault_end(3000..15_000);
            world.faults.operators[operator].partitioned = (world.now, end);
            world.silence_begins();
            world.at(end - POLL_RETRY, World::notify);
            world.at(end, World::notify);
        }
        _ => {
            let alive = |id: &PodId| world.pods[*id].life != Life::Over;
            let alive: Vec<_> = (0..world.pods.len()).filter(alive).collect();
            world.random.choice(alive).into_iter().for_each(|id| inject_into_pod(world, id));
        }
    }
}

fn inject_into_pod(world: &mut World, id: PodId) {
    let faults = [
        Seen::WorkerCrashed,
        Seen::WorkerCrashed,
        Seen::ContainerKilled,
        Seen::ContainerFrozen,
        Seen::OutOfMemory,
        Seen::WorkerFrozen,
        Seen::NodePartitioned,
        Seen::NodePaused,
        Seen::NodePaused,
        Seen::PodDeleted,
        Seen::PodForceDeleted,
        Seen::PodEvicted,
    ];
    let fault = world.random.choice(faults).unwrap();
    inject(world, id, fault);
}

pub fn inject(world: &mut World, id: PodId, fault: Seen) {
    world.inject(id, fault);
    if fault == Seen::NodePaused {
        // An attempt keeps its own claim, so it takes a second successor to reopen that number.
        world.after(11_000..16_000, |world| {
            let newest = world.processes.iter().rfind(|it| it.life == Life::Alive && it.order.is_some());
            newest.map(|process| process.pod).into_iter().for_each(|id| world.inject(id, Seen::WorkerCrashed));
        });
    }
}
