//! Connections and heartbeats between the workers of one attempt.

mod channels;
pub(crate) mod monitor;
mod timeout;
mod wire;

pub(crate) use channels::{Channel, Peers};
pub(crate) use timeout::within;
pub use wire::Wire;
