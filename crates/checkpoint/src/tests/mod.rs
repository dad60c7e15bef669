//! The log against a store that fails on request.

mod collection;
mod damage;
mod faulty;
mod fence;
mod format;
mod reading;
mod restore;
mod retries;
mod store;
mod uploads;

use std::sync::Arc;

use bytes::Bytes;
use faulty::Faulty;
use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};
use streamjob_api::{Checkpointing, Duration, Failure, Reason, Restore, RestoreFrom, Timestamp};

use super::{Author, Checkpoint, Claimant, Committer, Error, Log, Part, Request, Start, StateFile};
use crate::store::uploads::Uploads;

/// A bucket with one job's log in it.
struct Bucket {
    store: Arc<Faulty>,
    log: Log,
}

/// An attempt that has claimed, and whose state is one text.
struct Running {
    log: Log,
    committer: Committer,
    start: Start,
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// Keeps the newest two checkpoints, and no more.
fn request(uid: &str, attempt: u32) -> Request {
    let settings = Checkpointing { retain: Some(2), retain_for: Some(Duration::ZERO), ..Checkpointing::default() };
    let token = xxhash_rust::xxh3::xxh3_64(format!("{uid} {attempt}").as_bytes());
    Request { uid: uid.into(), attempt, token, settings, ..Request::default() }
}

fn restoring(attempt: u32, token: &str, from: RestoreFrom, checkpoint: Option<u64>) -> Request {
    let restore = Restore { token: token.into(), from, checkpoint, savepoint: None, allow_data_loss: None };
    Request { restore: Some(restore), ..request("job", attempt) }
}

#[track_caller]
fn failure<T>(outcome: Result<T, Error>, reason: Reason) -> String {
    match outcome.map(drop) {
        Err(Error::Fatal(Failure { reason: found, message, .. })) if found == reason => message,
        other => panic!("expected {reason}, found {other:?}"),
    }
}

impl Bucket {
    fn new() -> Self {
        Self::of(Arc::default())
    }

    fn of(store: Arc<Faulty>) -> Self {
        let mut log = Log::new(store.clone(), "s3://bucket/job");
        log.uploads = Uploads::bucket(store.clone());
        Self { log, store }
    }

    /// As another process sees it.
    fn restarted(&self) -> Self {
        Self::of(self.store.clone())
    }

    /// With attempt 1 of `job` having committed "a", "b" and "c" as checkpoints 2, 3 and 4.
    async fn with_history() -> Self {
        let bucket = Self::new();
        let mut first = bucket.claim(request("job", 1)).await.unwrap();
        for text in ["a", "b", "c"] {
            first.save(text).await.unwrap();
        }
        bucket
    }

    async fn claim(&self, request: Request) -> Result<Running, Error> {
        self.claim_at(&mut Claimant::new(self.log.clone(), request), at(0)).await
    }

    async fn claim_at(&self, claimant: &mut Claimant, now: Timestamp) -> Result<Running, Error> {
        let (committer, start) = claimant.claim(now).await?;
        Ok(Running { log: self.log.clone(), committer, start })
    }

    /// The state that an attempt would start with.
    async fn restored(&self, request: Request) -> Result<Option<String>, Error> {
        self.claim(request).await?.restored().await
    }

    async fn names(&self, prefix: &str) -> Vec<String> {
        let objects: Vec<_> = self.store.inner.list(None).try_collect().await.unwrap();
        objects.into_iter().map(|object| object.location.to_string()).filter(|name| name.starts_with(prefix)).collect()
    }

    async fn get(&self, name: &str) -> Vec<u8> {
        self.store.inner.get(&name.into()).await.unwrap().bytes().await.unwrap().into()
    }

    async fn put(&self, name: &str, bytes: impl Into<Bytes>) {
        self.store.inner.put(&name.into(), bytes.into().into()).await.unwrap();
    }

    async fn delete(&self, prefix: &str) {
        for name in self.names(prefix).await {
            self.store.inner.delete(&name.into()).await.unwrap();
        }
    }
}

impl Running {
    async fn restored(&self) -> Result<Option<String>, Error> {
        let Some(checkpoint) = &self.start.checkpoint else { return Ok(None) };
        Ok(Some(String::from_utf8(self.log.read_state(&checkpoint.parts[0].files[0]).await?.into()).unwrap()))
    }

    async fn write(&self, name: &str, text: &str) -> Result<StateFile, Error> {
        let author = Author { claim: self.start.claim, worker: 0, serial: self.committer.next_id() };
        self.log.write_state(author, name, text.to_owned().into()).await
    }

    fn checkpoint(&self, files: Vec<StateFile>) -> Checkpoint {
        let parts = vec![Part { files, ..Part::default() }];
        Checkpoint { id: self.committer.next_id(), time: at(0), duration: Duration::ZERO, parts }
    }

    /// Commits and collects.
    async fn commit(&mut self, files: Vec<StateFile>) -> Result<(), Error> {
        self.committer.commit(&self.checkpoint(files), false).await?;
        self.committer.collect(at(0)).await
    }

    async fn save(&mut self, text: &str) -> Result<(), Error> {
        let file = self.write("text", text).await?;
        self.commit(vec![file]).await
    }
}
