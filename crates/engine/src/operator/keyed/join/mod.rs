//! Joins. Each of a key's two maps holds the rows of one side.

mod pairs;
mod sides;
mod temporal;
mod threshold;

pub use pairs::Join;
pub use sides::Sides;
pub use temporal::TemporalJoin;
pub use threshold::ThresholdJoin;
