//! Reads the key files of format version 1, and writes them again as runs.
//!
//! Such a file has a section for some shards: all their entries (a base), or those that changed (a delta).

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use streamjob_api::{Failure, Reason};

use crate::{
    codec::{Cursor, DecodeError},
    key::{Key, Position},
    merge::{Merged, Scan},
    records::{Record, Records},
    run::{Run, RunWriter},
    saved::SavedTable,
    shards::SHARDS,
    storage::Storage,
    task::Task,
};

const MAGIC: [u8; 8] = *b"SJKEYS\0\x01";

/// Takes a state's files one at a time, so that memory need hold only one.
pub struct Version1Import {
    storage: Arc<Storage>,
    shards: Range<usize>,
    open_from: Option<i64>,
    now: u64,
    /// The shards that had a base in a newer file.
    has_base: [bool; SHARDS],
    /// Newest first.
    runs: Vec<Run>,
}

impl Version1Import {
    /// Takes only `shards`, and only windows from `open_from` on. A key without a time of writing gets `now`.
    pub fn new(storage: &Arc<Storage>, shards: Range<usize>, open_from: Option<i64>, now: u64) -> Self {
        Self { storage: storage.clone(), shards, open_from, now, has_base: [false; SHARDS], runs: Vec::new() }
    }

    /// Each part's files must come newest first.
    pub async fn add(mut self, name: &str, file: Bytes) -> Result<Self, Failure> {
        let (runtime, name) = (self.storage.runtime.clone(), name.to_owned());
        Task::spawn(&runtime, move |_| {
            let undecodable = |error| {
                Failure::new(Reason::CheckpointDamaged, format!("the state file {name} cannot be read: {error}"))
            };
            let (mut records, mut files) = (Records::default(), Vec::new());
            let sections = self.sections(&file).map_err(undecodable)?;
            // Without windows, later sections sort after earlier ones, so all can go in one run.
            for (number, section) in sections.iter().enumerate() {
                self.read(*section, &mut records).map_err(undecodable)?;
                if number + 1 == sections.len() || records.memory() >= 2 * self.storage.budget.file_bytes() {
                    files.push(RunWriter::write_all(
                        self.storage.clone(),
                        self.shards.clone(),
                        std::mem::take(&mut records),
                    )?);
                }
            }
            self.runs.extend(join_adjacent(files));
            Ok(self)
        })
        .await
    }

    /// The sections that count, in the order of their shards.
    fn sections<'a>(&mut self, file: &'a [u8]) -> Result<Vec<Cursor<'a>>, DecodeError> {
        let (mut file, mut sections) = (Cursor(file.strip_prefix(&MAGIC).ok_or(DecodeError)?), Vec::new());
        while !file.is_empty() {
            let (shard, kind, body) = (usize::from(file.byte()?), file.byte()?, Cursor(file.bytes()?));
            if self.shards.contains(&shard) && !self.has_base[shard] {
                sections.push(body);
            }
            self.has_base[shard] |= match kind {
                0 => false,
                1 => true,
                _ => return Err(DecodeError),
            };
        }
        Ok(sections)
    }

    fn read(&self, mut section: Cursor, records: &mut Records) -> Result<(), DecodeError> {
        while !section.is_empty() {
            let (window, mut entries) = (section.i64()?, Cursor(section.bytes()?));
            while !entries.is_empty() && Some(window) >= self.open_from {
                let (key, value, written_at) = (Key::at(window, entries.bytes()?), entries.bytes()?, entries.varint()?);
                records.push(Record { key, value, written_at: if written_at == 0 { self.now } else { written_at } });
            }
        }
        Ok(())
    }

    pub fn scan(&self) -> Scan {
        let runs = self.runs.iter().rev().map(|run| run.scan(Position::FIRST..=Position::LAST));
        Scan::new(Merged::new(runs), 0, &self.storage.runtime)
    }

    /// The table in the present format. Its files stay in the store only until this is dropped, or a table has opened them.
    pub fn saved(&self) -> SavedTable {
        let runs = self.runs.iter().rev().map(|run| run.saved().cloned().collect());
        SavedTable { runs: runs.collect(), fired_before: self.open_from, expires: true, ttl: None }
    }
}

/// Makes one run of those that follow each other in order.
fn join_adjacent(runs: Vec<Run>) -> Vec<Run> {
    let mut joined: Vec<Run> = Vec::new();
    for run in runs.into_iter().filter(|run| !run.0.is_empty()) {
        match joined.last_mut().filter(|last| last.saved().all(|file| file.last < run.0[0].saved.first)) {
            Some(last) => Arc::make_mut(&mut last.0).extend(run.0.iter().cloned()),
            None => joined.push(run),
        }
    }
    joined
}
