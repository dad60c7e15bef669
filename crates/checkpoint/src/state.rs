//! State files: immutable, and verified whenever they are read in full.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use object_store::{Error as StoreError, GetOptions, ObjectStoreExt, path::Path};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{
    Checkpoint, Log, StateFile,
    error::{Damage, Intact, Result},
    layout::{self, Object},
    requests::{AT_ONCE, in_order},
    store::uploads::{LARGEST_PUT, PART},
    verified::Verified,
};

/// Makes the path of a state file unique.
#[derive(Clone, Copy, Debug)]
pub struct Author {
    pub claim: u64,
    pub worker: u32,
    /// Counts the worker's files.
    pub serial: u64,
}

/// The size of each object in a listing.
pub(super) type Sizes = BTreeMap<Path, u64>;

impl Log {
    pub async fn write_state(&self, author: Author, name: &str, bytes: Bytes) -> Result<StateFile> {
        let path = layout::state(author.claim, author.worker, author.serial, name);
        let (length, checksum) = (bytes.len() as u64, xxh3_64(&bytes));
        if length <= LARGEST_PUT {
            self.put(&path, bytes).await?;
        } else {
            let parts: Vec<Result<_>> = bytes.chunks(PART as usize).map(|part| Ok(bytes.slice_ref(part))).collect();
            self.upload(&path, stream::iter(parts).boxed(), AT_ONCE).await?;
        }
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

    pub(super) async fn range(&self, file: &StateFile, range: Range<u64>) -> Result<Intact<Bytes>> {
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
            Err(StoreError::NotFound { .. }) => Ok(Err(missing(file))),
            // A range that starts past the object's end is refused with an error like any other.
            Err(error) => match self.store.head(&path).await {
                Ok(found) if found.size != file.bytes => Ok(Err(wrong_size(file, found.size))),
                _ => Err(self.outage(error)),
            },
        }
    }

    pub(super) async fn state(&self, file: &StateFile) -> Result<Intact<Bytes>> {
        let bytes = self.get(&file.path.as_str().into()).await?;
        Ok(bytes.and_then(|bytes| compare(file, bytes.len() as u64, xxh3_64(&bytes)).map(|()| bytes)))
    }

    /// Reads the files of `checkpoint` up to the first damaged one. An outage leaves what was read in `verified`.
    pub(super) async fn verify(&self, checkpoint: &Checkpoint, verified: &mut Verified) -> Result<Intact<()>> {
        let mut reads: Vec<BoxFuture<'_, Result<_>>> = Vec::new();
        for file in checkpoint.files().into_values() {
            match verified.get(&file.path) {
                Some(Ok(())) => {}
                Some(damage) => return Ok(damage.clone()),
                None => reads.push(Box::pin(async move { Ok((file.path.clone(), self.verify_file(file).await?)) })),
            }
        }
        let mut reads = in_order(reads);
        while let Some((path, found)) = reads.try_next().await? {
            verified.insert(path, found.clone());
            if found.is_err() {
                return Ok(found);
            }
        }
        Ok(Ok(()))
    }

    /// Keeps no more of the file than the piece that has just arrived.
    async fn verify_file(&self, file: &StateFile) -> Result<Intact<()>> {
        let mut pieces = match self.store.get(&file.path.as_str().into()).await {
            Ok(found) => found.into_stream(),
            Err(StoreError::NotFound { .. }) => return Ok(Err(missing(file))),
            Err(error) => return Err(self.outage(error)),
        };
        let (mut length, mut hash, mut next_report) = (0, Box::new(Xxh3::new()), 0);
        while let Some(piece) = pieces.try_next().await.map_err(|error| self.outage(error))? {
            hash.update(&piece);
            length += piece.len() as u64;
            if length >= next_report {
                next_report = length + PART;
                self.report_progress();
            }
        }
        Ok(compare(file, length, hash.digest()))
    }

    /// Finds a file of `checkpoint` that is missing or has the wrong size, without reading any.
    pub(super) async fn check_sizes(&self, checkpoint: &Checkpoint, listed: &Sizes) -> Result<Intact<()>> {
        let mut heads: Vec<BoxFuture<'_, _>> = Vec::new();
        for file in checkpoint.files().into_values() {
            let path = file.path.as_str().into();
            if listed.get(&path) == Some(&file.bytes) {
                continue;
            }
            // The listing is older than the entry, so it may lack what a running attempt wrote in between.
            heads.push(Box::pin(async move {
                match self.store.head(&path).await {
                    Ok(found) if found.size == file.bytes => Ok(Ok(())),
                    Ok(found) => Ok(Err(wrong_size(file, found.size))),
                    Err(StoreError::NotFound { .. }) => Ok(Err(missing(file))),
                    Err(error) => Err(self.outage(error)),
                }
            }));
        }
        let mut heads = in_order(heads);
        while let Some(found) = heads.try_next().await? {
            if found.is_err() {
                return Ok(found);
            }
        }
        Ok(Ok(()))
    }
}

fn compare(file: &StateFile, length: u64, checksum: u64) -> Intact<()> {
    if length != file.bytes {
        Err(wrong_size(file, length))
    } else if checksum != file.checksum {
        Err(wrong_checksum(file))
    } else {
        Ok(())
    }
}

fn missing(file: &StateFile) -> Damage {
    Damage::new(&file.path, "is missing")
}

pub(super) fn wrong_checksum(file: &StateFile) -> Damage {
    Damage::new(&file.path, "does not match its checksum")
}

fn wrong_size(file: &StateFile, found: u64) -> Damage {
    Damage::new(&file.path, format!("has {found} bytes instead of {}", file.bytes))
}
