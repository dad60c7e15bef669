//! The list of spare copies: those on the disk that no table uses, but that a restore may want.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    path::Path,
};

/// A file takes whole blocks of the file system.
pub fn space(bytes: u64) -> u64 {
    bytes.next_multiple_of(4096)
}

struct Spare {
    bytes: u64,
    /// It was in use since the last commit, so the next may still name it.
    is_recent: bool,
}

#[derive(Default)]
pub struct Spares {
    by_name: BTreeMap<OsString, Spare>,
    space: u64,
}

impl Spares {
    /// All that `folder` holds.
    pub fn found_in(folder: &Path) -> Self {
        let mut spares = Self::default();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let bytes = entry.metadata().map_or(0, |metadata| metadata.len());
            spares.insert(entry.file_name(), Spare { bytes, is_recent: false });
        }
        spares
    }

    /// A copy that was in use until now.
    pub fn add(&mut self, copy: OsString, bytes: u64) {
        self.take(&copy);
        self.insert(copy, Spare { bytes, is_recent: true });
    }

    fn insert(&mut self, copy: OsString, spare: Spare) {
        self.space += space(spare.bytes);
        self.by_name.insert(copy, spare);
    }

    pub fn bytes_of(&self, copy: &OsStr) -> Option<u64> {
        self.by_name.get(copy).map(|spare| spare.bytes)
    }

    /// Whether it was in the list.
    pub fn take(&mut self, copy: &OsStr) -> bool {
        self.by_name.remove(copy).inspect(|spare| self.space -= space(spare.bytes)).is_some()
    }

    /// `None` once all together take at most `room`.
    pub fn take_oldest_beyond(&mut self, room: u64) -> Option<OsString> {
        if self.space <= room {
            return None;
        }
        let copy = self.by_name.iter().min_by_key(|(_, spare)| spare.is_recent)?.0.clone();
        self.take(&copy);
        Some(copy)
    }

    /// Returns the copies that the checkpoint just committed cannot name, since they were spare before it began.
    pub fn note_commit(&mut self) -> Vec<OsString> {
        let spares = self.by_name.iter_mut();
        spares.filter_map(|(copy, spare)| (!std::mem::take(&mut spare.is_recent)).then(|| copy.clone())).collect()
    }
}
