//! The checkpoint log in the bucket: claim, commit, restore, collect.
//!
//! Kubernetes cannot promise that only one attempt runs, so the log promises that only one can
//! commit. It is a numbered sequence of entries, each written create-only. A [`Claimant`] appends a
//! claim and becomes the [`Committer`]; any older attempt's next append collides, and it stops.
//!
//! Nothing here reads a clock, draws a random number or waits. An operation is one try: after
//! [`Error::Outage`] or [`Error::InUse`], call it again with the same arguments.

mod claim;
mod collect;
mod commit;
mod copy;
mod entry;
mod error;
mod fence;
mod inspect;
mod intact;
mod layout;
mod log;
mod part;
mod pause;
mod reader;
mod requests;
mod restore;
mod retention;
mod savepoint;
mod scan;
mod secret;
mod state;
pub mod store;
#[cfg(test)]
mod tests;
pub mod tls;
mod upload;
mod verified;

pub use claim::{Claimant, Request, Start, new_lineage};
pub use commit::Committer;
pub use entry::Checkpoint;
pub use error::Error;
pub use inspect::{Inspected, Inspection, inspect};
pub use log::Log;
pub use part::{Part, StateFile};
pub use reader::StateReader;
pub use savepoint::{SavepointCopy, savepoint_storage};
pub use secret::{SecretError, SecretFolder};
pub use state::Author;
