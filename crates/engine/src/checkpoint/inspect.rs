//! Shows the state in a checkpoint to a person, with no job and no manifest.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::try_join_all;
use serde::Serialize;
use streamjob_api::{Failure, Reason};
use streamjob_checkpoint::{self as checkpoint, Log, Part, StateFile};
use streamjob_state::{Key, Limits, Record, Remote, SHARDS, Storage, Table};
use streamjob_worker::crashed;

use super::{
    entries::EntryFormat,
    saved::{Saved, lacks},
    tables::SavedParts,
};

const MEMORY: u64 = 256 << 20;

#[derive(Debug, Serialize)]
pub struct StateSize {
    pub step: String,
    /// The size of its files, which hold replaced values too until they are compacted.
    pub bytes: u64,
    pub files: usize,
    pub fingerprint: String,
}

/// The states of a pipeline's steps in one checkpoint.
pub struct SavedStates<'a> {
    log: Log,
    parts: Vec<(&'a Part, Saved)>,
}

fn failed(error: checkpoint::Error) -> Failure {
    match error {
        checkpoint::Error::Fatal(failure) => failure,
        outage => crashed(outage),
    }
}

impl<'a> SavedStates<'a> {
    /// Fails with `IncompatibleState` if no pipeline of this release or an earlier one wrote `parts`.
    pub async fn open(log: &Log, parts: &'a [Part]) -> Result<Self, Failure> {
        let read = |file| async move { log.read_state(file).await.map_err(failed) };
        let described =
            parts.iter().map(|part| async move { Ok::<_, Failure>((part, Saved::read(part, read).await?)) });
        Ok(Self { log: log.clone(), parts: try_join_all(described).await? })
    }

    fn states(&self) -> impl Iterator<Item = (&String, &super::SavedState)> {
        self.parts.first().into_iter().flat_map(|(_, saved)| &saved.states)
    }

    pub fn sizes(&self) -> Result<Vec<StateSize>, Failure> {
        let sizes = self.states().map(|(step, state)| {
            let saved = SavedParts::of(step, &self.parts);
            let mut files = saved.version_1_files(&(0..SHARDS))?;
            for table in state.tables.keys() {
                files.extend(saved.table(table, &(0..SHARDS))?.1);
            }
            let files: BTreeMap<_, _> = files.into_iter().map(|file| (&file.name, file.bytes)).collect();
            let fingerprint = state.fingerprint.clone();
            Ok(StateSize { step: step.clone(), bytes: files.values().sum(), files: files.len(), fingerprint })
        });
        sizes.collect()
    }

    /// Gives `print` the entries of `step` as JSON Lines, some at a time, for as long as it returns true.
    /// `key` is an object as those lines have it, or the value of the only key column.
    pub async fn entries(
        &self,
        step: &str,
        key: Option<&str>,
        mut print: impl FnMut(&[u8]) -> bool,
    ) -> Result<(), Failure> {
        let Some((name, state)) = self.states().find(|(name, _)| name.eq_ignore_ascii_case(step)) else {
            let names: Vec<_> = self.states().map(|(name, _)| name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Failure::new(
                Reason::InvalidSpec,
                format!("no step `{step}` has state (those that do: {names})"),
            ));
        };
        let format = EntryFormat::new(&state.fingerprint)?;
        let key = key.map(|key| format.key(key)).transpose()?;
        let mut table = self.table(name).await?;
        if let Some(key) = key.as_deref().filter(|_| !format.has_window()) {
            let found = table.get_many(&[Key::new(key)], 0).await?.into_iter().flatten().collect::<Vec<_>>();
            let found: Vec<_> = found.iter().map(|value| Record { key: Key::new(key), value, written_at: 0 }).collect();
            print(&format.lines(&found)?);
            return Ok(());
        }
        let mut scan = table.scan_all(0);
        while let Some(records) = scan.next().await? {
            let wanted: Vec<_> =
                records.iter().filter(|record| key.as_deref().is_none_or(|key| key == record.key.bytes)).collect();
            if !print(&format.lines(&wanted)?) {
                break;
            }
        }
        Ok(())
    }

    async fn table(&self, name: &str) -> Result<Table, Failure> {
        let (saved, log) = (SavedParts::of(name, &self.parts), &self.log);
        let limits = |disk| Limits { memory: MEMORY, disk, folder: std::env::temp_dir(), is_own_folder: false };
        if saved.is_version_1() {
            let storage = Storage::new(None, limits(u64::MAX), String::new());
            let import =
                saved.import(0..SHARDS, &storage, |file| async { log.read_state(file).await.map_err(failed) }).await?;
            return Ok(Table::open(&storage, 0..SHARDS, None, import.saved(), 0));
        }
        let (table, files) = saved.table(name, &(0..SHARDS))?;
        let files = files.into_iter().map(|file| (file.name.clone(), file.clone())).collect();
        let storage = Storage::new(Some(Arc::new(ReadOnly { log: log.clone(), files })), limits(0), String::new());
        Ok(Table::open(&storage, 0..SHARDS, None, table, 0))
    }
}

struct ReadOnly {
    log: Log,
    files: BTreeMap<String, StateFile>,
}

impl ReadOnly {
    fn file(&self, name: &str) -> Result<&StateFile, Failure> {
        self.files.get(name).ok_or_else(|| lacks(name))
    }
}

#[async_trait]
impl Remote for ReadOnly {
    async fn write(&self, _: &str, _: Bytes) -> Result<(), Failure> {
        Err(crashed("an inspection writes nothing"))
    }

    async fn read(&self, name: &str) -> Result<Bytes, Failure> {
        self.log.read_state(self.file(name)?).await.map_err(failed)
    }

    async fn read_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Failure> {
        self.log.read_state_range(self.file(name)?, range).await.map_err(failed)
    }

    fn release(&self, _: &str) {}
}
