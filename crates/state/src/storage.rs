//! Where the files of a worker's tables are kept: in the checkpoint store, with copies on the disk while they fit.
//!
//! A file is uploaded from memory, so a copy is never the only one, and may be lost at any time. Without
//! checkpointing there is no store, and the copy is the file.

use std::{
    collections::BTreeMap,
    fs, io,
    ops::Range,
    path::PathBuf,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use quick_cache::{Weighter, sync::Cache};
use streamjob_api::{Failure, Reason};
use tokio::runtime::Handle;

use crate::{
    budget::Budget,
    disk::Disk,
    file::Partition,
    remote::Remote,
    spares::space,
    task::{self, Task},
};

/// Each download is held in memory.
const DOWNLOADS: usize = 3;

/// What all tables of a worker may use together, in bytes.
#[derive(Clone, Debug)]
pub struct Limits {
    pub memory: u64,
    pub disk: u64,
    /// Where the disk cache's own folder is made.
    pub folder: PathBuf,
    /// Only this worker's attempts use `folder`, one after another, so each leaves its copies to the next.
    pub is_own_folder: bool,
}

#[derive(Clone)]
pub(crate) struct ByMemory;

impl Weighter<(u64, u32), Arc<Partition>> for ByMemory {
    fn weight(&self, _: &(u64, u32), partition: &Arc<Partition>) -> u64 {
        partition.memory() as u64
    }
}

/// What the tables of one worker share.
pub struct Storage {
    pub(crate) budget: Budget,
    /// By the file's id and the partition's number.
    pub(crate) partitions: Cache<(u64, u32), Arc<Partition>, ByMemory>,
    pub(crate) runtime: Handle,
    /// Shared with the compactions of all tables that are under way, and so counts them.
    pub(crate) compactions: Arc<()>,
    remote: Option<Arc<dyn Remote>>,
    disk: Disk,
    prefix: String,
    next_id: AtomicU64,
    /// By name. Several parts of a restored checkpoint may name one file.
    files: Mutex<BTreeMap<String, Weak<Stored>>>,
    is_prefetching: AtomicBool,
    prefetch_failure: OnceLock<Failure>,
}

impl Storage {
    /// The names of new files begin with `prefix`, which no other worker or attempt may use.
    /// `remote` is `None` without checkpointing. Must be called within a Tokio runtime.
    pub fn new(remote: Option<Arc<dyn Remote>>, limits: Limits, prefix: String) -> Arc<Self> {
        let budget = Budget::new(limits.memory as usize);
        let index_bytes = budget.index_bytes();
        Arc::new(Self {
            partitions: Cache::with_weighter((index_bytes / 4096).clamp(1, 1 << 14), index_bytes as u64, ByMemory),
            budget,
            runtime: Handle::current(),
            compactions: Arc::default(),
            remote,
            disk: Disk::new(limits.folder, limits.is_own_folder, limits.disk),
            prefix,
            next_id: AtomicU64::new(0),
            files: Mutex::default(),
            is_prefetching: AtomicBool::new(false),
            prefetch_failure: OnceLock::new(),
        })
    }

    pub(crate) fn has_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// The size of the copies on the disk that are in use.
    pub fn disk_bytes(&self) -> u64 {
        self.disk.used()
    }

    /// Call it after each commit. It starts to remove the copies that a restore would no longer want.
    pub fn note_commit(self: &Arc<Self>) {
        let (storage, copies) = (self.clone(), self.disk.note_commit());
        self.runtime.spawn(async move {
            // One at a time, since a process that ends waits for its blocking tasks.
            for copy in copies {
                let storage = storage.clone();
                tokio::task::spawn_blocking(move || storage.disk.remove_spare(&copy)).await.ok();
            }
        });
    }

    /// A file that the store has. It takes over the copy that an earlier attempt left.
    pub(crate) fn open(self: &Arc<Self>, name: &str, bytes: u64) -> Arc<Stored> {
        let mut files = self.files.lock();
        files.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (storage, id) = (self.clone(), self.next_id.fetch_add(1, Ordering::Relaxed));
            let is_cached = AtomicBool::new(self.has_remote() && self.disk.adopt(name, bytes));
            let stored = Arc::new(Stored { storage, id, name: name.into(), bytes, is_cached });
            files.insert(name.into(), Arc::downgrade(&stored));
            stored
        })
    }

    /// Stores a new file, blocking meanwhile. One that `is_recent` may use the end of the disk cache, which others leave free.
    pub(crate) fn write(self: &Arc<Self>, bytes: Bytes, is_recent: bool) -> Result<Arc<Stored>, Failure> {
        let (id, length) = (self.next_id.fetch_add(1, Ordering::Relaxed), bytes.len() as u64);
        let name = format!("{}-{id}", self.prefix);
        let upload = self.remote.clone().map(|remote| {
            let (name, bytes) = (name.clone(), bytes.clone());
            self.runtime.spawn(async move { remote.write(&name, bytes).await })
        });
        let limit = if is_recent || upload.is_none() { self.disk.limit } else { self.limit_for_old_files() };
        let copied = self.disk.reserve(length, limit).then(|| self.disk.write(&name, &bytes));
        let is_cached = AtomicBool::new(matches!(copied, Some(Ok(()))));
        let stored = Arc::new(Stored { storage: self.clone(), id, name, bytes: length, is_cached });
        match (upload, copied) {
            (Some(upload), Some(Err(error))) => {
                tracing::warn!(
                    "cannot cache state in {}, so it is read from the store: {error}",
                    self.disk.parent.display()
                );
                task::block_on(upload)?;
            }
            (Some(upload), _) => task::block_on(upload)?,
            (None, Some(Ok(()))) => {}
            (None, Some(Err(error))) => return Err(self.disk_is_full(&error.to_string())),
            (None, None) => {
                return Err(
                    self.disk_is_full(&format!("{:.1} MiB are allowed", self.disk.limit as f64 / f64::from(1 << 20)))
                );
            }
        }
        tracing::debug!(bytes = length, "wrote state");
        self.files.lock().insert(stored.name.clone(), Arc::downgrade(&stored));
        Ok(stored)
    }

    fn limit_for_old_files(&self) -> u64 {
        self.disk.limit / 8 * 7
    }

    fn disk_is_full(&self, cause: &str) -> Failure {
        let message = format!(
            "the state does not fit on the disk at {}: {cause}. Raise spec.pipeline.state.disk and give it that \
             space, or set spec.checkpointing, so that state can go to the checkpoint store.",
            self.disk.parent.display()
        );
        Failure::new(Reason::Crashed, message)
    }

    pub(crate) fn is_prefetching(&self) -> bool {
        self.is_prefetching.load(Ordering::SeqCst)
    }

    /// Starts to download the files that have no copy, as far as there is room. Fails if an earlier download did.
    pub(crate) fn prefetch(self: &Arc<Self>) -> Result<(), Failure> {
        if let Some(failure) = self.prefetch_failure.get() {
            return Err(failure.clone());
        }
        if !self.has_remote() || self.is_prefetching() || self.disk.has_failed_lately() {
            return Ok(());
        }
        // Dropping the last handle of a file takes the lock.
        let files: Vec<_> = self.files.lock().values().cloned().collect();
        let room = self.limit_for_old_files().saturating_sub(self.disk.used());
        let mut missing: Vec<_> = files.iter().filter_map(Weak::upgrade).collect();
        missing.retain(|file| !file.is_cached() && space(file.bytes) <= room);
        if missing.is_empty() || self.is_prefetching.swap(true, Ordering::SeqCst) {
            return Ok(());
        }
        missing.sort_by_key(|file| std::cmp::Reverse(file.id));
        let (storage, missing) = (self.clone(), missing.iter().map(Arc::downgrade).collect::<Vec<_>>());
        self.runtime.spawn(async move {
            let downloads = stream::iter(missing).map(Ok).try_for_each_concurrent(DOWNLOADS, |file| async move {
                let Some(file) = file.upgrade() else { return Ok(()) };
                file.download().await
            });
            if let Err(failure) = downloads.await {
                storage.prefetch_failure.set(failure).ok();
            }
            storage.is_prefetching.store(false, Ordering::SeqCst);
        });
        Ok(())
    }
}

/// The bytes of one file. Dropping it gives up the copy, and releases the file in the store.
pub(crate) struct Stored {
    pub storage: Arc<Storage>,
    pub id: u64,
    pub name: String,
    pub bytes: u64,
    is_cached: AtomicBool,
}

impl Stored {
    pub fn is_cached(&self) -> bool {
        self.is_cached.load(Ordering::SeqCst)
    }

    /// See [`Disk::open`].
    pub fn open_copy(&self, is_random: bool) -> io::Result<fs::File> {
        self.storage.disk.open(&self.name, is_random)
    }

    pub fn drop_damaged_copy(&self) {
        if self.is_cached.swap(false, Ordering::SeqCst) {
            self.storage.disk.remove(&self.name, self.bytes);
            tracing::warn!(
                "the copy of the state file {} in {} is damaged or gone",
                self.name,
                self.storage.disk.parent.display()
            );
        }
    }

    fn remote(&self) -> Result<Arc<dyn Remote>, Failure> {
        self.storage.remote.clone().ok_or_else(|| {
            let folder = self.storage.disk.parent.display();
            Failure::new(
                Reason::Crashed,
                format!("state on the disk at {folder} is damaged, and without checkpointing there is no other copy"),
            )
        })
    }

    /// Blocks. Without a `range`, the whole file, verified.
    pub fn read_remote(&self, range: Option<Range<u64>>) -> Result<Bytes, Failure> {
        let (remote, name) = (self.remote()?, self.name.clone());
        task::block_on(self.storage.runtime.spawn(async move {
            match range {
                Some(range) => remote.read_range(&name, range).await,
                None => remote.read(&name).await,
            }
        }))
    }

    async fn download(self: Arc<Self>) -> Result<(), Failure> {
        let storage = self.storage.clone();
        if storage.disk.has_failed_lately() || !storage.disk.reserve(self.bytes, storage.limit_for_old_files()) {
            return Ok(());
        }
        let bytes = self.remote()?.read(&self.name).await?;
        let writing = Task::spawn(&storage.runtime, move |_| {
            self.is_cached.store(self.storage.disk.write(&self.name, &bytes).is_ok(), Ordering::SeqCst);
            Ok(())
        });
        writing.await
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        if self.is_cached() && !self.storage.disk.keep(&self.name, self.bytes) {
            // Removing a compaction's inputs would pause the dataflow.
            let (storage, name, bytes) = (self.storage.clone(), self.name.clone(), self.bytes);
            self.storage.runtime.spawn_blocking(move || storage.disk.remove(&name, bytes));
        }
        self.storage.files.lock().remove(&self.name);
        self.storage.remote.iter().for_each(|remote| remote.release(&self.name));
    }
}
