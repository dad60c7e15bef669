//! Opens a state's tables from the parts of a checkpoint, in the present format or in version 1.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use bytes::Bytes;
use streamjob_api::Failure;
use streamjob_checkpoint::{Part, StateFile};
use streamjob_state::{self as state, SavedTable, Storage, Version1Import};
use streamjob_worker::clock::now;

use super::saved::{Saved, SavedState, file, lacks};

/// One state, as each worker of a checkpoint saved it.
pub struct SavedParts<'a>(Vec<(Range<usize>, &'a Part, &'a SavedState)>);

impl<'a> SavedParts<'a> {
    pub fn of(name: &str, parts: &'a [(&'a Part, Saved)]) -> Self {
        let by_part = parts.iter().enumerate().filter_map(|(worker, (part, saved))| {
            Some((state::owned(worker, parts.len()), *part, saved.states.get(name)?))
        });
        Self(by_part.collect())
    }

    /// The `shards` of the table called `name`, and their files.
    pub fn table(&self, name: &str, shards: &Range<usize>) -> Result<(SavedTable, Vec<&'a StateFile>), Failure> {
        let table = SavedTable::of_shards(self.0.iter().filter_map(|(.., state)| state.tables.get(name)), shards);
        let all = self.0.iter().flat_map(|(_, part, _)| &part.files).map(|file| (file.name.as_str(), file));
        let all: BTreeMap<_, _> = all.collect();
        let files = table.files().map(|name| all.get(name).copied().ok_or_else(|| lacks(name)));
        let files = files.collect::<Result<_, _>>()?;
        Ok((table, files))
    }

    pub fn is_version_1(&self) -> bool {
        self.0.iter().any(|(.., state)| !state.files.is_empty() || state.open_from.is_some())
    }

    /// The files of version 1 that hold any of `shards`, each part's newest first.
    pub fn version_1_files(&self, shards: &Range<usize>) -> Result<Vec<&'a StateFile>, Failure> {
        let overlapping = self.0.iter().filter(|(theirs, ..)| theirs.start < shards.end && shards.start < theirs.end);
        overlapping.flat_map(|(_, part, state)| state.files.iter().rev().map(|name| file(part, name))).collect()
    }

    /// Reads `shards` of a state in version 1, and writes them to `storage` in the present format.
    pub async fn import<F: Future<Output = Result<Bytes, Failure>>>(
        &self,
        shards: Range<usize>,
        storage: &Arc<Storage>,
        read: impl Fn(&'a StateFile) -> F,
    ) -> Result<Version1Import, Failure> {
        let open_from = self.0.iter().filter_map(|(.., state)| state.open_from).max();
        let mut import = Version1Import::new(storage, shards.clone(), open_from, now());
        for file in self.version_1_files(&shards)? {
            import = import.add(&file.name, read(file).await?).await?;
        }
        Ok(import)
    }
}
