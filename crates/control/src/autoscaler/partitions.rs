//! Which numbers of workers share a topic evenly.
//!
//! The worker with the most partitions sets the pace. Of 12 partitions it reads 3 whether there are 4 workers or 5,
//! so the fifth is of no use.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The default lets any number of workers share the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Partitions {
    pub count: u32,
    /// A worker without a partition would have little to do.
    pub is_limit: bool,
}

impl Partitions {
    /// How many evenly loaded workers `workers` are worth: 4 for 5 workers on 12 partitions.
    pub fn worth(self, workers: u32) -> f64 {
        if workers > self.count && !self.is_limit {
            return workers.into();
        }
        f64::from(self.count) / f64::from(self.count.div_ceil(workers.max(1)))
    }

    /// The numbers in `range` that are worth more than the number before them, in ascending order.
    pub fn even(self, range: RangeInclusive<u32>) -> impl DoubleEndedIterator<Item = u32> {
        range.filter(move |&workers| workers == 1 || self.worth(workers) > self.worth(workers.saturating_sub(1)))
    }
}
