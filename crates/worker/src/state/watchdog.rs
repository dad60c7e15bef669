//! Worker 0 notices a step of a checkpoint that never ends, its own part included.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use parking_lot::Mutex;
use streamjob_api as api;
use streamjob_api::{Failure, Reason, protocol::Ending};

const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Watchdog {
    step: Mutex<Step>,
    held_peers: Mutex<BTreeSet<u32>>,
}

#[derive(Default)]
struct Step {
    what: String,
    limit: api::Duration,
    waited: Duration,
    /// The workers that have not finished it, each with `waited` as of when it last awaited others.
    pending: BTreeMap<u32, Duration>,
}

impl Step {
    /// The pending workers that have not lately been waiting for others; all of them if each has.
    fn stalled(&self) -> Vec<u32> {
        let lately = self.waited - (self.waited / 2).min(Duration::from_secs(10));
        let stuck: Vec<u32> = self.pending.iter().filter(|(_, at)| **at < lately).map(|(worker, _)| *worker).collect();
        if stuck.is_empty() { self.pending.keys().copied().collect() } else { stuck }
    }
}

impl Watchdog {
    /// Starts a step that the workers below `workers` must each finish within `limit`.
    pub fn expect(&self, what: String, limit: api::Duration, workers: u32) {
        let pending = (0..workers).map(|worker| (worker, Duration::ZERO)).collect();
        *self.step.lock() = Step { what, limit, waited: Duration::ZERO, pending };
    }

    /// Notes that `worker` is only waiting for others.
    pub fn awaits_peers(&self, worker: u32) {
        let step = &mut *self.step.lock();
        step.pending.entry(worker).and_modify(|at| *at = step.waited);
    }

    /// Starts the step's time again, if it waits for `worker`.
    pub fn renew(&self, worker: u32) {
        let step = &mut *self.step.lock();
        if step.pending.contains_key(&worker) {
            step.waited = Duration::ZERO;
            step.pending.values_mut().for_each(|at| *at = Duration::ZERO);
        }
    }

    pub fn done(&self, worker: u32) {
        self.step.lock().pending.remove(&worker);
    }

    pub fn set_held(&self, peer: u32, held: bool) {
        let mut peers = self.held_peers.lock();
        _ = if held { peers.insert(peer) } else { peers.remove(&peer) };
    }

    /// Returns once a step has stalled. Time does not count while this worker `is_held`, or a peer is.
    pub async fn until_stalled(&self, is_held: impl Fn() -> bool) -> Ending {
        loop {
            tokio::time::sleep(TICK).await;
            let held = is_held() || !self.held_peers.lock().is_empty();
            let mut step = self.step.lock();
            if held || step.pending.is_empty() {
                continue;
            }
            // The first tick may come at the very start of the step.
            if step.waited < step.limit.std() {
                step.waited += TICK;
                continue;
            }
            let stalled = step.stalled();
            let who = match stalled.iter().map(u32::to_string).collect::<Vec<_>>().as_slice() {
                [one] => format!("worker {one}"),
                many => format!("workers {}", many.join(", ")),
            };
            let message = format!("{who} held up {} for {} (checkpointing.timeout)", step.what, step.limit);
            return match stalled[0] {
                0 => Ending::Failed(Failure::new(Reason::Unresponsive, message)),
                lost => Ending::Bystander { lost, message },
            };
        }
    }
}
