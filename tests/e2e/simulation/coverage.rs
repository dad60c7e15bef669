//! What happened in a seed, so that a run in which some fault never occurred does not pass.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// Fewer seeds than this prove too little.
const ENOUGH: usize = 3;

macro_rules! observations {
    ($($name:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Seen { $($name),* }

        const ALL: &[Seen] = &[$(Seen::$name),*];
    };
}

observations! {
    // Faults of the bucket.
    StoreRefused, StoreReplyLost, StoreRequestRepeated, StoreWriteLandedLate, StoreListingTorn, StoreOutage,
    // Faults of the API and of operators.
    ApiRefused, ApiReplyLost, ApiRequestRepeated, ApiRequestLandedLate, StaleCache, OperatorPaused, OperatorPartitioned,
    OperatorCrashed, OperatorCrashedAfterStatusWrite, TwoOperatorsWrote, StatusConflict,
    // Faults of workers.
    WorkerCrashed, WorkerCrashedBetweenWrites, WorkerFrozen, OutOfMemory, PodDeleted, PodForceDeleted, PodEvicted,
    ContainerKilled, ContainerFrozen, NodePartitioned, NodePaused,
    // What users do.
    Edited, BadEdit, Rescaled, RestartRequested, StrategyEdited, Suspension, RestoreRequested, AppliedAgain,
    // What came of it.
    Restarted, GaveUp, Suspended, Redeployed, EditRefused, RolledBack, Reset, TakeoverWaited, Fenced,
    WokeAfterCollection, PublishedByLaterAttempt, PublishedAgain,
    // Restart in place.
    RestartedInPlace, IdlePodReassigned, WorkerKilledForNextAttempt, SilentWorkerKilled, EditedInPlace, StandbyKept,
    OldImageRestarted,
    // Compaction.
    Compacted, CommittedBesideUnnamedOutput, CompactionOutlivedItsInputs, UnnamedFileDiscarded,
}

/// How many seeds saw each thing.
pub struct Coverage(BTreeMap<Seen, usize>);

impl Coverage {
    pub fn rare(&self) -> Vec<Seen> {
        self.0.iter().filter(|(_, seeds)| **seeds < ENOUGH).map(|(seen, _)| *seen).collect()
    }
}

impl<'a> FromIterator<&'a BTreeSet<Seen>> for Coverage {
    fn from_iter<I: IntoIterator<Item = &'a BTreeSet<Seen>>>(seeds: I) -> Self {
        let mut counts: BTreeMap<_, _> = ALL.iter().map(|seen| (*seen, 0)).collect();
        seeds.into_iter().flatten().for_each(|seen| *counts.entry(*seen).or_default() += 1);
        Self(counts)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(seen, seeds)| writeln!(f, "{seeds:7} {seen:?}"))
    }
}
