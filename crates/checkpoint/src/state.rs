//! State files: immutable, and verified whenever they are read.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use object_store::{Error as StoreError, GetOptions, ObjectStoreExt, path::Path};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Checkpoint, Log, StateFile,
    error::{Damage, Intact, Result},
    layout::{self, Object},
};

/// Each file in flight is held in memory.
const AT_ONCE: usize = 4;

/// Makes the path of a state file unique.
#[derive(Clone, Copy, Debug)]
pub struct Author {
    pub claim: u64,
    pub worker: u32,
    /// Counts the worker's files.
    pub serial: u64,
}

/// What reading found, by path, so that checkpoints that share a file read it once.
pub(super) type Verified = BTreeMap<String, Intact<()>>;

impl Log {
    pub async fn write_state(&self, author: Author, name: &str, bytes: Bytes) -> Result<StateFile> {
        let path = layout::state(author.claim, author.worker, author.serial, name);
        let (length, checksum) = (bytes.len() as u64, xxh3_64(&bytes));
        self.put(&path, bytes).await?;
        Ok(StateFile { name: name.into(), path: path.into(), bytes: length, checksum })
    }

    pub async fn read_state(&self, file: &StateFile) -> Result<Bytes> {
        match self.state(file).await? {
            Ok(bytes) => Ok(bytes),
            Err(damage) => Err(self.damaged(&damage).await),
        }
    }

    /// Reads a part of a file. It checks the file's size, but no checksum.
    pub async fn read_state_range(&self, file: &StateFile, range: Range<u64>) -> Result<Bytes> {
        match self.range(file, range).await? {
            Ok(bytes) => Ok(bytes),
            Err(damage) => Err(self.damaged(&damage).await),
        }
    }

    /// Deletes a file that no checkpoint names. One that was not written under `claim` is left alone.
    pub async fn discard_state(&self, claim: u64, file: &StateFile) -> Result<()> {
        let path = file.path.as_str().into();
        if Object::at(&path) == Some(Object::State(claim)) { self.delete(vec![path]).await } else { Ok(()) }
    }

    async fn range(&self, file: &StateFile, range: Range<u64>) -> Result<Intact<Bytes>> {
        if range.start > range.end || range.end > file.bytes {
            return Ok(Err(Damage::new(&file.path, format!("has no bytes {range:?}"))));
        }
        if range.is_empty() {
            return Ok(Ok(Bytes::new()));
        }
        let path = file.path.as_str().into();
        match self.store.get_opts(&path, GetOptions::new().with_range(Some(range))).await {
            Ok(found) if found.meta.size != file.bytes => Ok(Err(wrong_size(file, found.meta.size))),
            Ok(found) => found.bytes().await.map(Ok).map_err(|error| self.outage(error)),
            Err(StoreError::NotFound { .. }) => Ok(Err(Damage::new(path, "is missing"))),
            // A range that starts past the object's end is refused with an error like any other.
            Err(error) => match self.store.head(&path).await {
                Ok(found) if found.size != file.bytes => Ok(Err(wrong_size(file, found.size))),
                _ => Err(self.outage(error)),
            },
        }
    }

    async fn state(&self, file: &StateFile) -> Result<Intact<Bytes>> {
        Ok(self.get(&file.path.as_str().into()).await?.and_then(|bytes| {
            if bytes.len() as u64 != file.bytes {
                Err(wrong_size(file, bytes.len() as u64))
            } else if xxh3_64(&bytes) != file.checksum {
                Err(Damage::new(&file.path, "does not match its checksum"))
            } else {
                Ok(bytes)
            }
        }))
    }

    /// Reads every file of `checkpoint`.
    pub(super) async fn verify(&self, checkpoint: &Checkpoint, verified: &mut Verified) -> Result<Intact<()>> {
        let files = checkpoint.files();
        let mut reads: Vec<BoxFuture<'_, _>> = Vec::new();
        for file in files.values().filter(|file| !verified.contains_key(&file.path)) {
            reads.push(Box::pin(async { Ok((file.path.clone(), self.state(file).await?.map(drop))) }));
        }
        verified.extend(together(reads).await?);
        Ok(files.keys().try_for_each(|path| verified[*path].clone()))
    }

    /// Copies verified files to the given paths in `target`.
    pub(super) async fn copy(&self, files: &[(&StateFile, Path)], target: &Log) -> Result<Intact<()>> {
        let mut copies: Vec<BoxFuture<'_, _>> = Vec::new();
        for (file, path) in files {
            copies.push(Box::pin(async move {
                match self.state(file).await? {
                    Ok(bytes) => target.put(path, bytes).await.map(Ok),
                    Err(damage) => Ok(Err(damage)),
                }
            }));
        }
        Ok(together(copies).await?.into_iter().collect())
    }
}

pub(super) fn wrong_size(file: &StateFile, found: u64) -> Damage {
    Damage::new(&file.path, format!("has {found} bytes instead of {}", file.bytes))
}

/// Runs a few requests at a time, and keeps their order.
pub(super) fn together<'a, T: Send + 'a>(requests: Vec<BoxFuture<'a, Result<T>>>) -> BoxFuture<'a, Result<Vec<T>>> {
    Box::pin(stream::iter(requests).buffered(AT_ONCE).try_collect())
}
