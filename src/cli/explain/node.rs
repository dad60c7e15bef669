//! A source, a step or a sink, as it is explained.

use serde::Serialize;
use streamjob_engine::outline::Outline;

#[derive(Serialize)]
pub struct Node {
    #[serde(flatten)]
    pub outline: Outline,
    /// What a source reads or a sink writes.
    pub connector: Option<String>,
    /// The names of the sources and steps that it reads.
    pub inputs: Vec<String>,
}
