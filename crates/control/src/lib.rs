//! Decides whether and when a job runs again ([`recovery`]), and carries that out with pods
//! ([`operator`]) or with processes ([`local`]).

mod autoscaler;
pub mod local;
pub mod operator;
pub mod recovery;
mod worker_client;
