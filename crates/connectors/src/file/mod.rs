//! Files in a folder or a bucket.

mod encoder;
mod folder;
mod input;
mod listing;
mod local;
mod pace;
mod records;
mod sink;
mod source;
mod split;

pub use folder::{StagedFiles, publish_elsewhere};
pub use sink::{open_sink, probe_sink};
pub use source::{open_source, probe_source};
