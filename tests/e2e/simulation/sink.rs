//! An exactly-once sink, as simple as a folder: it drops a batch whose name it has, and takes any other.
//!
//! Each shard's input is the numbers from 0. So within a lineage, each batch must begin where the
//! last one ended.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{coverage::Seen, invariants::Invariant, world::World};

pub const SHARDS: usize = 3;

/// The next record of each shard.
pub type Positions = [u64; SHARDS];

/// The output of one shard in one checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Batch {
    pub lineage: String,
    pub claim: u64,
    pub checkpoint: u64,
    pub shard: usize,
    pub records: (u64, u64),
}

#[derive(Default)]
pub struct Sink {
    names: BTreeSet<Batch>,
    pub published: BTreeMap<String, Positions>,
    /// Where the input ends, once it does.
    pub end: Option<u64>,
}

impl World {
    /// `claim` is that of the attempt that publishes.
    pub fn publish(&mut self, batch: &Batch, claim: u64) {
        if !self.sink.names.insert(batch.clone()) {
            self.seen.insert(Seen::PublishedAgain);
            return;
        }
        if claim != batch.claim {
            self.saw(Seen::PublishedByLaterAttempt);
        }
        let next = &mut self.sink.published.get_mut(&batch.lineage).unwrap()[batch.shard];
        let expected = std::mem::replace(next, batch.records.1);
        let follows = batch.records.0 == expected;
        self.require(Invariant::ExactlyOnce, follows, format_args!("record {expected} is next, but got {batch:?}"));
    }
}
