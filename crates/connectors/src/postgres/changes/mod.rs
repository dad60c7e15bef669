//! The source with `changes: true`: a table's snapshot, and then its logical replication stream.
//!
//! Rows of a snapshot are emitted only while the stream's position is exactly the point at which that snapshot was
//! taken. A snapshot ends with its connection, so one that was interrupted resumes in three steps: take a new
//! snapshot, emit the stream up to its point, and read on from the last key. The stream may bring a row that the
//! snapshot has yet to reach. The snapshot then has that very row, and the engine drops it as a repeat. So each key
//! goes through its values in order and once, and no keys need to be compared.

mod catch_up;
mod heartbeat;
mod login;
mod monitor;
mod names;
mod output;
mod pgoutput;
mod position;
mod publication;
mod reader;
mod relation;
mod replication;
mod slot;
mod snapshot;
mod stream;
mod table;
mod toast;
mod wire;

pub use reader::ChangeReader;
