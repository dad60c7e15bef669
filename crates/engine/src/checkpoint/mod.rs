//! What a pipeline puts in a checkpoint, and how it resumes from one.

mod restore;
mod saved;
mod upgrade;

pub use restore::RestoredCheckpoint;
pub use saved::{Saved, SavedOutput, SavedSource, SavedState};
