//! Chooses the number of workers from their load. Pure, and with no knowledge of pods.
//!
//! [`decide`] takes one look at the job. A look may be noisy, so it acts only on what every look has shown for a
//! while, and [`History`] remembers since when.
//!
//! | File | Answers |
//! |---|---|
//! | `demand` | How many workers would the load that one look shows take? |
//! | `partitions` | Which numbers of workers share a topic evenly? |
//! | `limit` | Why would more workers not help? |
//! | `decide` | Is it time to act, and what does the job's owner get to read? |

mod decide;
mod demand;
mod history;
mod limit;
mod observation;
mod partitions;
mod reason;
#[cfg(test)]
pub(crate) mod tests;

pub use decide::{Decision, decide};
pub use history::History;
pub use observation::{Observation, Shortage, State};
