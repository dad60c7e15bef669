//! The one recovery logic: from a job and its workers to the next status and what to do. Pure.
//!
//! A driver (the operator, or `streamjob run`) observes, calls [`plan`], writes the status on
//! condition that the job is still the version that it read, and only then carries out the
//! actions. Status is the only memory, so a driver may crash anywhere, and two may run at once.

mod actions;
mod attempt;
mod budget;
mod conditions;
mod edit;
mod evidence;
mod failure;
mod flink;
mod memory;
mod notices;
mod observed;
mod plan;
mod rollback;
mod standby;
#[cfg(test)]
mod tests;

pub use actions::Action;
pub use budget::Budget;
pub use memory::{Revision, interrupted, is_readable};
pub use observed::{Contact, Exit, Job, Process, Role, SavepointState, Settings, Slot, Worker};
pub use plan::{Event, Plan, plan};
