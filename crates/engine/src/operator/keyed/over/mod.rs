//! OVER. [`frames`] computes it for rows that come in their order; the others see to that order.

mod frames;
mod in_time;
mod updating;

pub use in_time::InTime;
pub use updating::Updating;
