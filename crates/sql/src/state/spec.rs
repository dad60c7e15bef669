//! What a plan says of a node's state.

use std::collections::BTreeMap;

use streamjob_api::Duration;

/// The state that a node saves in checkpoints.
#[derive(Clone, Debug, Default)]
pub struct StateSpec {
    /// The step's name in lower case. A step's second state adds `#2`, and so on.
    pub name: String,
    /// Names the saved keys and aggregates, with their types.
    pub fingerprint: String,
    /// Says how the values that the fingerprint names are computed.
    pub definitions: Definitions,
    pub ttl: Option<Duration>,
    /// The name and the time to live of further tables, which are kept or dropped with this state.
    pub other_tables: Vec<(String, Option<Duration>)>,
    /// Whether its tables hold the pages of sorted maps.
    pub has_sorted_maps: bool,
    /// The states whose changes it takes. It is right only if it has seen them from their beginning.
    pub follows: Vec<String>,
}

impl StateSpec {
    /// The names of its tables. The first is its own.
    pub fn tables(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(self.other_tables.iter().map(|(name, _)| name))
    }
}

/// How a state's aggregates and keys are computed from the columns of each source, by the source's name.
/// A source has several definitions if its rows reach the state through several inputs of a UNION ALL.
pub type Definitions = BTreeMap<String, Vec<String>>;
