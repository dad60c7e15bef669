//! What a job's owner should know although the job runs on.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    /// Names the thing, the cause and the way out.
    pub message: String,
}

/// Each kind is a condition of its own, which is absent until it is first true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NoticeKind {
    DataGivenUp,
    FilesLeftOut,
    MostRowsLate,
    WatermarkHeld,
    NoEffect,
    SourceHeld,
    RowsMayBeMissed,
    OffsetsNotCommitted,
    /// A kind that a later release has added.
    #[serde(other)]
    Other,
}

impl NoticeKind {
    pub const CONDITIONS: [Self; 8] = [
        Self::DataGivenUp,
        Self::FilesLeftOut,
        Self::MostRowsLate,
        Self::WatermarkHeld,
        Self::NoEffect,
        Self::SourceHeld,
        Self::RowsMayBeMissed,
        Self::OffsetsNotCommitted,
    ];
}

impl fmt::Display for NoticeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
