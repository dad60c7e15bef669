//! The kinds of decision, as `status.autoscaling.reason` and events name them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The number comes from `spec.parallelism`, `min` or `max`.
    SetBySpec,
    ScalingUp,
    ScalingDown,
    /// What kept workers from being added no longer matters.
    KeepingUp,
    LimitedBySink,
    LimitedByHotKey,
    LimitedByOutage,
    LimitedByPartitions,
    LimitedByMax,
    WorkersNotBusy,
    IncreaseDidNotHelp,
    WorkersCannotStart,
    RescaleRolledBack,
    LoadUnknown,
    /// A rescale was dropped, since the job completed or failed first.
    JobEnded,
}

impl Reason {
    /// Those that say why no workers are added, and that are withdrawn once the job keeps up.
    pub const OBSTACLES: [Self; 9] = [
        Self::LimitedBySink,
        Self::LimitedByHotKey,
        Self::LimitedByOutage,
        Self::LimitedByPartitions,
        Self::LimitedByMax,
        Self::WorkersNotBusy,
        Self::IncreaseDidNotHelp,
        Self::WorkersCannotStart,
        Self::LoadUnknown,
    ];

    pub fn is_warning(self) -> bool {
        self == Self::RescaleRolledBack || Self::OBSTACLES.contains(&self)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
