//! What reading state files has found out about them.

use std::collections::BTreeMap;

use object_store::{ObjectMeta, path::Path};

use super::error::Intact;

/// What reading found, by path, so that checkpoints that share a file read it once.
pub(super) type Verified = BTreeMap<String, Intact<()>>;

/// What an unfinished search has read, which may be more than can be read between two outages.
#[derive(Default)]
pub(super) struct Search {
    pub verified: Verified,
    /// The newest listing. What was found out about a file holds only while it is listed the same way.
    pub listed: BTreeMap<Path, ObjectMeta>,
}

impl Search {
    pub fn forget_changed(&mut self, objects: Vec<ObjectMeta>) {
        let listed: BTreeMap<_, _> = objects.into_iter().map(|object| (object.location.clone(), object)).collect();
        self.verified.retain(|path, _| {
            let path = Path::from(path.as_str());
            self.listed.get(&path) == listed.get(&path)
        });
        self.listed = listed;
    }
}
