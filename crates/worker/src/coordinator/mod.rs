//! The checkpoint protocol.
//!
//! Worker 0 is the coordinator. It claims the log and has every worker launch its workload. Then it
//! takes checkpoints, one at a time: every worker takes a snapshot, worker 0 commits the parts, every
//! worker publishes, and worker 0 collects old checkpoints.
//!
//! [`Coordinator`] and [`Follower`] make every decision, with no I/O, clock or task. The worker
//! carries out their actions in `shim`, and the simulation carries out the same ones under faults.

mod capabilities;
mod follower;
mod machine;
pub(crate) mod shim;
#[cfg(test)]
mod tests;

pub use capabilities::Capabilities;
pub use follower::{Command, Follower, Task, ending_after_peer};
pub use machine::{Action, Coordinator, Deadline, Event, Now, Progress};
