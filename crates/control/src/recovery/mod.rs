//! The one recovery logic: from a job and its workers to the next status and what to do. Pure.
//!
//! A driver (the operator, or `streamjob run`) observes, calls [`plan`], writes the status on
//! condition that the job is still the version that it read, and only then carries out the
//! actions. Status is the only memory, so a driver may crash anywhere, and two may run at once.
//!
//! A driver whose pods restart in place then also carries out the [`pod_orders`].
//!
//! [`plan`] runs these passes over a draft of the status, in order:
//!
//! | Pass | Decides |
//! |---|---|
//! | `supervise` | Whether the current attempt runs, is complete or has failed, and what follows a failure |
//! | `load` | Whether the job keeps up, and what limits it |
//! | `autoscale` | How many workers the load calls for |
//! | `edit` | Whether the spec calls for a start, a suspension or a new attempt |
//! | `reconcile` | Which workers to create, start, stop and delete |
//! | `conditions`, `notices` | What the status tells the job's owner |

mod attempt;
mod autoscale;
mod budget;
mod capabilities;
mod conditions;
mod decision;
mod draft;
mod edit;
mod evidence;
mod failure;
mod flink;
mod in_place;
mod internal;
mod load;
mod messages;
mod notices;
mod observed;
mod plan;
mod reconcile;
mod rollback;
mod standby;
mod supervise;
#[cfg(test)]
mod tests;

pub use budget::RestartBudget;
pub use capabilities::Capabilities;
pub use decision::{Action, Event, Plan};
pub(crate) use edit::refuse_removed_checkpointing;
pub use in_place::{PodOrder, pod_orders};
pub use internal::{Revision, has_restored, interrupted, is_readable};
pub use observed::{Contact, Exit, Job, Process, Role, SavepointState, Settings, Slot, Worker};
pub use plan::plan;
