//! What an attempt gives its workload: the log, a context to start in, and a host to call.

mod host;
mod shared;
mod start;

pub(crate) use host::WorkerHost;
pub(crate) use shared::Attempt;
