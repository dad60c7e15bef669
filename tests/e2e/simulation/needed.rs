//! Which state files are needed, as seen from outside, and the check of each delete against that.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use streamjob::{
    api::CheckpointSummary,
    checkpoint::{Checkpoint, StateFile},
};

use super::{coverage::Seen, invariants::Invariant, world::World};

#[derive(Default)]
pub struct Needed {
    /// The files of each checkpoint that the newest entry retains.
    retained: BTreeMap<u64, BTreeSet<String>>,
    /// The inputs and outputs of running compactions, each with its attempt's claim.
    compacting: BTreeSet<(u64, String)>,
    /// The claim under which the newest entry was written.
    claim: u64,
}

#[derive(Deserialize)]
struct Entry {
    writer: Writer,
    history: History,
    checkpoint: Option<Checkpoint>,
}

#[derive(Deserialize)]
struct Writer {
    claim: u64,
}

#[derive(Deserialize)]
struct History {
    #[serde(default)]
    kept: Vec<CheckpointSummary>,
}

impl World {
    /// `entry` now ends the log.
    pub fn note_retained(&mut self, entry: &[u8]) {
        let (_, json) = str::from_utf8(entry).unwrap().split_once('\n').unwrap();
        let Entry { writer, history, checkpoint } = serde_json::from_str(json).unwrap();
        self.needed.claim = writer.claim;
        if let Some(checkpoint) = checkpoint {
            let files: BTreeSet<String> = checkpoint.files().into_keys().map(String::from).collect();
            let gone = files.iter().find(|path| !self.bucket.has(path));
            self.require(Invariant::RetainedFilesStay, gone.is_none(), format_args!("{gone:?} is named but gone"));
            if self.needed.compacting.iter().any(|(claim, path)| *claim == writer.claim && !files.contains(path)) {
                self.seen.insert(Seen::CommittedBesideUnnamedOutput);
            }
            self.needed.retained.insert(checkpoint.id, files);
        }
        self.needed.retained.retain(|id, _| history.kept.iter().any(|kept| kept.id == *id));
    }

    pub fn compaction_needs(&mut self, claim: u64, file: StateFile) {
        let is_there = self.bucket.has(&file.path) || claim < self.needed.claim;
        self.require(Invariant::CompactionFilesStay, is_there, format_args!("{} is gone already", file.path));
        self.needed.compacting.insert((claim, file.path));
    }

    pub fn compaction_ended<'a>(&mut self, claim: u64, files: impl Iterator<Item = &'a StateFile>) {
        files.for_each(|file| _ = self.needed.compacting.remove(&(claim, file.path.clone())));
    }

    /// The compactions of a fenced attempt may well lose their files.
    pub fn check_delete(&mut self, path: &str) {
        let Needed { retained, compacting, claim } = &self.needed;
        let holder = retained.iter().find(|(_, files)| files.contains(path)).map(|(id, _)| *id);
        let is_compacted = compacting.contains(&(*claim, path.into()));
        let named = format_args!("{path} is deleted, though checkpoint {holder:?} names it");
        self.require(Invariant::RetainedFilesStay, holder.is_none(), named);
        self.require(
            Invariant::CompactionFilesStay,
            !is_compacted,
            format_args!("{path} is deleted under a compaction"),
        );
    }
}
