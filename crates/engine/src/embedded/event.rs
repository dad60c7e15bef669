//! What a run tells its caller.

use streamjob_api::Records;

use super::cells::Row;

#[derive(Debug)]
pub enum Event {
    /// Holds an index into the run's outputs.
    Changes(usize, Vec<Change>),
    /// Comes a few times a second, after the changes that the records counted in it have caused.
    Progress(Progress),
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub records: Records,
    /// A sentence for each outage, and for each thing that a job's conditions would tell.
    pub warnings: Vec<String>,
    /// All input is read, and no event follows.
    pub has_ended: bool,
}

/// An insert, an update or a delete. An update lacks `before` if the key is enough to find the old row.
#[derive(Debug)]
pub struct Change {
    pub before: Option<Row>,
    pub after: Option<Row>,
    /// The bytes by which `after` is sorted.
    pub sort_key: Vec<u8>,
}
