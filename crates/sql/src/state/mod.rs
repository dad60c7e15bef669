//! Describes saved state, so that a restore can tell whether an edited pipeline may use it.
//!
//! A fingerprint names keys and aggregates as the step's SQL does. A definition traces each of them back to
//! the columns of a source. Checkpoints hold both texts, so the way in which they are written never changes.

pub mod carry_over;
pub mod compatibility;
pub mod fingerprint;
pub mod lineage;
mod schema;
pub mod spec;
mod split;
#[cfg(test)]
mod tests;
