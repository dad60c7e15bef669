//! What runs in a pod: one worker of one attempt, and the supervisor that starts one for each attempt.
//!
//! | Folder | Job |
//! |---|---|
//! | `supervisor` | The first process of a pod that restarts in place |
//! | `server` | A worker's process from start to exit: ports, orders, signals and the last report |
//! | `workloads` | Chooses the workload that the spec asks for, and runs programs and Flink jobs |
//! | `coordinator` | The checkpoint protocol |
//! | `attempt` | What a workload is given: the log, its context and its host |
//! | `peers` | Connections and heartbeats between workers |
//! | `state` | What the worker knows about itself |
//!
//! The work runs on the caller's runtime. The ports, heartbeats, signals and the watchdog must answer
//! however busy or stuck the work is, so they run on a thread of their own. The two sides share only
//! the `WorkerState` and the connections to peers.

mod attempt;
pub mod clock;
pub mod coordinator;
mod failure;
mod limits;
pub mod outage;
mod peers;
mod server;
mod state;
mod supervisor;
#[cfg(test)]
mod tests;
pub mod workload;
mod workloads;

pub use failure::crashed;
pub use limits::StateLimits;
pub use peers::Wire;
pub use server::serve;
pub use supervisor::{install, supervise};
pub use workloads::{capabilities, flink, process, sidecar};
