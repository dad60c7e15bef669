//! Reads and writes the objects of one log.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, lock::Mutex, stream};
use object_store::{Error as StoreError, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, path::Path};
use streamjob_api::{Failure, Reason, Storage, Timestamp, protocol::Site};

use super::{
    entry::{Checkpoint, Entry, Unreadable},
    error::{Damage, Error, Intact, Result, fatal},
    layout::{self, Object},
    store::{self, uploads::Uploads},
    verified::Search,
};

/// A job's prefix, or a savepoint, which is a log of one entry.
#[derive(Clone, Debug)]
pub struct Log {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) uploads: Uploads,
    /// Shared by all clones.
    pub(super) search: Arc<Mutex<Search>>,
    url: String,
    progress: Option<Progress>,
}

#[derive(Clone)]
struct Progress(Arc<dyn Fn() + Send + Sync>);

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

/// What the folder of entries holds, in order.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub entries: Vec<u64>,
    pub pauses: Vec<(Timestamp, Path)>,
}

impl Listing {
    /// Entries count from 1, so 0 means none.
    pub fn highest(&self) -> u64 {
        self.entries.last().copied().unwrap_or(0)
    }
}

impl Log {
    /// `url` is what messages call the store.
    pub fn new(store: Arc<dyn ObjectStore>, url: impl Into<String>) -> Self {
        Self { store, uploads: Uploads::Unknown, search: Arc::default(), url: url.into(), progress: None }
    }

    /// The log at exactly `storage.url`.
    pub fn open(storage: &Storage, site: &Site) -> std::result::Result<Self, Failure> {
        let (store, uploads) = store::open_with_uploads(storage, site)?;
        Ok(Self { uploads, ..Self::new(store, &storage.url) })
    }

    /// Has `progress` called for every few MiB that are verified or copied.
    pub fn with_progress(self, progress: impl Fn() + Send + Sync + 'static) -> Self {
        Self { progress: Some(Progress(Arc::new(progress))), ..self }
    }

    pub(super) fn report_progress(&self) {
        self.progress.iter().for_each(|Progress(report)| report());
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn outage(&self, error: StoreError) -> Error {
        match error {
            StoreError::Generic { source, .. } => Error::Outage(format!("{}: {source}", self.url)),
            error => Error::Outage(format!("{}: {error}", self.url)),
        }
    }

    /// Every object below `folder`, in order.
    pub(super) async fn objects(&self, folder: Option<&str>) -> Result<Vec<ObjectMeta>> {
        let objects = self.store.list(folder.map(Path::from).as_ref()).try_collect::<Vec<_>>().await;
        let mut objects = objects.map_err(|error| self.outage(error))?;
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(objects)
    }

    pub(super) async fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for object in self.objects(Some(layout::LOG)).await? {
            match Object::at(&object.location) {
                Some(Object::Entry(number)) => listing.entries.push(number),
                Some(Object::Pause(until)) => listing.pauses.push((until, object.location)),
                _ => {}
            }
        }
        listing.entries.sort_unstable();
        Ok(listing)
    }

    pub(super) async fn get(&self, path: &Path) -> Result<Intact<Bytes>> {
        match async { self.store.get(path).await?.bytes().await }.await {
            Ok(bytes) => Ok(Ok(bytes)),
            Err(StoreError::NotFound { .. }) => Ok(Err(Damage::new(path, "is missing"))),
            Err(error) => Err(self.outage(error)),
        }
    }

    pub(super) async fn put(&self, path: &Path, bytes: Bytes) -> Result<()> {
        self.store.put(path, bytes.into()).await.map(drop).map_err(|error| self.outage(error))
    }

    /// False if the store refused because the object exists, or is being written.
    pub(super) async fn create(&self, path: &Path, bytes: Bytes) -> Result<bool> {
        match self.store.put_opts(path, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(StoreError::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.outage(error)),
        }
    }

    /// Writes an object whose name is all that counts.
    pub(super) async fn touch(&self, path: &Path) -> Result<()> {
        self.put(path, Bytes::from_static(b"streamjob\n")).await
    }

    pub(super) async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let mut results = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                Ok(_) | Err(StoreError::NotFound { .. }) => {}
                Err(error) => return Err(self.outage(error)),
            }
        }
        Ok(())
    }

    pub(super) async fn entry(&self, number: u64) -> Result<Intact<Entry>> {
        let path = layout::entry(number);
        Ok(match self.get(&path).await?.map(|bytes| Entry::decode(&bytes)) {
            Err(damage) => Err(damage),
            Ok(Ok(entry)) if entry.number == number => Ok(entry),
            Ok(Ok(entry)) => Err(Damage::new(path, format!("holds entry {}", entry.number))),
            Ok(Err(Unreadable::Damaged)) => Err(Damage::new(path, "does not match its checksum")),
            Ok(Err(Unreadable::Version(version))) => {
                let message = format!(
                    "{}/{path} is in format {version}, which a later release wrote. Run the job with that release.",
                    self.url
                );
                return Err(fatal(Reason::IncompatibleState, message));
            }
        })
    }

    pub(super) async fn checkpoint(&self, id: u64) -> Result<Intact<Checkpoint>> {
        let entry = self.entry(id).await?;
        Ok(entry.and_then(|entry| entry.checkpoint.ok_or_else(|| Damage::new(layout::entry(id), "is no checkpoint"))))
    }
}
