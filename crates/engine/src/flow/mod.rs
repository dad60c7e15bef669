//! The Timely dataflow, on one thread of each worker.
//!
//! A [`Time`] is a round and an epoch within it. A worker ends an epoch when it has fed enough,
//! and tells the others with a tick; they follow at once. It ends a round when it is asked for a
//! snapshot, whatever epoch it is in, so workers need not agree on one. Stateful operators apply
//! epochs in order, and hold the next round's back until this worker's state has been saved.

mod engine;
mod graph;
mod monitor;
mod network;
mod operators;
#[cfg(test)]
mod tests;
mod timeline;

use std::{
    sync::{Arc, OnceLock},
    thread::Thread,
};

pub use engine::{Command, Cut, Setup, spawn};
pub use graph::Keyed;
pub use timeline::{Activity, Mark, is_a_window_behind};

/// The round in the upper half, the epoch in the lower.
type Time = u128;

fn next_round(time: Time) -> Time {
    (time | Time::from(u64::MAX)) + 1
}

fn begins_round(time: Time) -> bool {
    time as u64 == 0
}

/// Wakes the dataflow's thread, which parks while it has nothing to do.
#[derive(Clone, Default)]
pub struct Waker(Arc<OnceLock<Thread>>);

impl Waker {
    /// Before the thread has started there is no need: it looks for work first.
    pub fn wake(&self) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}
