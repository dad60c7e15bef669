//! All that exists in one seed, and the fake clock that moves it.
//!
//! One thread runs every task until none can go on, and then jumps to the next timer. Times are in
//! milliseconds from the seed's start.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    future::poll_fn,
    mem,
    ops::Range,
    sync::{Arc, Mutex},
    task::{Poll, Waker},
};

use futures::{executor::LocalPool, task::LocalSpawnExt};
use streamjob::api::Timestamp;

use super::{
    api::Api,
    convergence,
    coverage::Seen,
    faults::{self, Faults},
    invariants::{History, Invariant},
    needed::Needed,
    operator,
    pod::Pod,
    server::{ProcessId, Server},
    sink::Sink,
    store::Bucket,
    user::Manifest,
    worker,
};

const EPOCH: i64 = 1_800_000_000_000;
/// A seed that is not over by now never will be.
const TIME_LIMIT: u64 = 900_000;

/// A safeguard that the world takes away, to show that its absence is noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovedGuard {
    /// The bucket lets an entry be created twice.
    Overwrites,
    /// A committer's listings end at the entry that it wrote last.
    HidesHigherEntries,
    /// Both of these.
    NoFence,
    /// The API ignores the `resourceVersion` of a status write.
    NoGuard,
    /// A part names only the live files, and not what a compaction still reads.
    ForgetsInputs,
    /// A compaction deletes its inputs itself.
    DiscardsNamedFiles,
    /// A supervisor passes a stop order on whatever attempt it is for.
    ObeysLateOrders,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub violation: Option<(Invariant, String)>,
    pub seen: BTreeSet<Seen>,
    /// The time and the state of the random numbers at the end, which any divergence would change.
    fingerprint: (u64, u64),
}

type Timer = Box<dyn FnOnce(&mut World) + Send>;

#[derive(Default)]
pub struct World {
    pub now: u64,
    pub random: fastrand::Rng,
    pub removed: Option<RemovedGuard>,
    pub faults: Faults,
    pub manifest: Manifest,
    pub api: Api,
    pub pods: Vec<Pod>,
    pub processes: Vec<Server>,
    pub bucket: Bucket,
    pub sink: Sink,
    pub history: History,
    pub needed: Needed,
    /// Grows with everything that an operator's watches and polls would tell it.
    pub notifications: u64,
    /// Coordinators whose attempts are to be given a task.
    pub launches: Vec<ProcessId>,
    pub seen: BTreeSet<Seen>,
    violation: Option<(Invariant, String)>,
    timers: BTreeMap<(u64, u64), Timer>,
    timers_set: u64,
    waiters: Vec<Waker>,
    verbose: bool,
}

impl World {
    pub fn time(&self) -> Timestamp {
        Timestamp::from_millisecond(EPOCH + self.now as i64).unwrap()
    }

    pub fn millis(time: Timestamp) -> u64 {
        (time.as_millisecond() - EPOCH).max(0) as u64
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.random.f64() < share
    }

    pub fn at(&mut self, time: u64, timer: impl FnOnce(&mut World) + Send + 'static) {
        self.timers_set += 1;
        self.timers.insert((time.max(self.now), self.timers_set), Box::new(timer));
    }

    pub fn after(&mut self, delay: Range<u64>, timer: impl FnOnce(&mut World) + Send + 'static) {
        let time = self.now + self.random.u64(delay);
        self.at(time, timer);
    }

    /// Wakes every waiting task, to test its condition again.
    pub fn notify(&mut self) {
        self.notifications += 1;
        self.waiters.drain(..).for_each(Waker::wake);
    }

    /// Prints a line when a single seed is replayed.
    pub fn trace(&self, line: fmt::Arguments) {
        if self.verbose {
            println!("{:8.3} {line}", self.now as f64 / 1000.0);
        }
    }

    pub fn saw(&mut self, seen: Seen) {
        self.trace(format_args!("* {seen:?}"));
        self.seen.insert(seen);
    }

    pub fn require(&mut self, invariant: Invariant, holds: bool, otherwise: fmt::Arguments) {
        if !holds && self.violation.is_none() {
            self.trace(format_args!("BROKEN {invariant:?}: {otherwise}"));
            self.violation = Some((invariant, otherwise.to_string()));
        }
    }
}

/// A task's handle to the world.
#[derive(Clone)]
pub struct Sim(Arc<Mutex<World>>);

impl Sim {
    pub fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        act(&mut self.0.lock().unwrap())
    }

    /// Waits for a condition that only changes with a [`World::notify`], or for `deadline`.
    pub async fn until(&self, mut deadline: Option<u64>, mut holds: impl FnMut(&mut World) -> bool) {
        let end = deadline.unwrap_or(u64::MAX);
        poll_fn(|context| {
            self.with(|world| {
                if world.now >= end || holds(world) {
                    return Poll::Ready(());
                }
                world.waiters.push(context.waker().clone());
                if let Some(time) = deadline.take() {
                    let waker = context.waker().clone();
                    world.at(time, |_| waker.wake());
                }
                Poll::Pending
            })
        })
        .await;
    }

    pub async fn sleep(&self, delay: Range<u64>) {
        let (wake, woken) = futures::channel::oneshot::channel();
        self.with(|world| world.after(delay, |_| _ = wake.send(())));
        woken.await.unwrap();
    }
}

pub fn run(seed: u64, removed: Option<RemovedGuard>, verbose: bool) -> Outcome {
    let world = World { random: fastrand::Rng::with_seed(seed), removed, verbose, ..World::default() };
    let (sim, mut pool) = (Sim(Arc::new(Mutex::new(world))), LocalPool::new());
    let spawner = pool.spawner();
    sim.with(faults::schedule);
    for number in 0..sim.with(|world| world.faults.operators.len()) {
        spawner.spawn_local(operator::run(sim.clone(), number)).unwrap();
    }
    spawner.spawn_local(convergence::run(sim.clone())).unwrap();
    loop {
        pool.run_until_stalled();
        let mut world = sim.0.lock().unwrap();
        let launches = mem::take(&mut world.launches);
        if launches.is_empty() {
            let next = world.timers.pop_first().filter(|((time, _), _)| *time < TIME_LIMIT);
            let Some(((time, _), timer)) = next.filter(|_| world.violation.is_none()) else { break };
            world.now = time;
            timer(&mut world);
        }
        launches.into_iter().for_each(|coordinator| {
            spawner.spawn_local(worker::run(sim.clone(), coordinator, spawner.clone())).unwrap()
        });
    }
    sim.with(|world| {
        convergence::check_end(world);
        let fingerprint = (world.now, world.random.get_seed());
        Outcome { violation: world.violation.take(), seen: mem::take(&mut world.seen), fingerprint }
    })
}
