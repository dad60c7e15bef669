//! The first process of a pod that restarts in place. It serves the pod's ports, and starts a worker for each attempt.
//!
//! A worker is gone, with all that it started, before the next one starts. Whatever goes wrong with the supervisor
//! itself ends the pod, which the operator then replaces.

mod child;
pub mod install;
mod lifecycle;
pub(crate) mod link;
mod out_of_memory;
mod routes;

pub use lifecycle::supervise;
