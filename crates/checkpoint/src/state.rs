//! State files: immutable, and verified whenever they are read.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use object_store::path::Path;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Checkpoint, Log, StateFile,
    error::{Damage, Intact, Result},
    layout,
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

    async fn state(&self, file: &StateFile) -> Result<Intact<Bytes>> {
        Ok(self.get(&file.path.as_str().into()).await?.and_then(|bytes| {
            if bytes.len() as u64 != file.bytes {
                Err(Damage::new(&file.path, format!("has {} bytes instead of {}", bytes.len(), file.bytes)))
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

/// Runs a few requests at a time, and keeps their order.
pub(super) fn together<'a, T: Send + 'a>(requests: Vec<BoxFuture<'a, Result<T>>>) -> BoxFuture<'a, Result<Vec<T>>> {
    Box::pin(stream::iter(requests).buffered(AT_ONCE).try_collect())
}
