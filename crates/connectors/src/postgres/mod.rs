//! PostgreSQL tables.

mod connection;
mod error;
mod fence;
mod horizon;
mod load;
mod marker;
mod piece;
mod publish;
mod server;
mod session;
mod sink;
mod source;
mod table;
mod tls;

pub use publish::{StagedRows, publish_elsewhere};
pub use sink::{check_sink, open_sink, probe_sink};
pub use source::{check_source, open_source, probe_source};
