//! Tables on a real disk, against a store in memory that forgets a file as soon as it is released.

mod damage;
mod format;
mod lifetime;
mod model;
mod restart;
mod sorted;
mod timers;

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use streamjob_api::{Duration, Failure, Reason};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::*;

type Contents = BTreeMap<(i64, Vec<u8>), Vec<u8>>;
/// Each file with its checksum.
type Files = BTreeMap<String, (Bytes, u64)>;

const SMALL_MEMORY: u64 = 200 << 10;
const LARGE: u64 = 1 << 30;

#[derive(Default)]
struct Bucket {
    files: Mutex<Files>,
    bytes_written: AtomicUsize,
    bytes_read: AtomicUsize,
    ranges_read: AtomicUsize,
    /// Writes wait while a test holds this.
    writing: tokio::sync::RwLock<()>,
}

impl Bucket {
    fn file(&self, name: &str) -> Result<(Bytes, u64), Failure> {
        self.files.lock().get(name).cloned().ok_or_else(|| Failure::new(Reason::CheckpointDamaged, "missing"))
    }

    fn bytes(&self) -> usize {
        self.files.lock().values().map(|(bytes, _)| bytes.len()).sum()
    }
}

#[async_trait]
impl Remote for Bucket {
    async fn write(&self, name: &str, bytes: Bytes) -> Result<(), Failure> {
        let _writing = self.writing.read().await;
        self.bytes_written.fetch_add(bytes.len(), Ordering::SeqCst);
        assert!(self.files.lock().insert(name.into(), (bytes.clone(), xxh3_64(&bytes))).is_none());
        Ok(())
    }

    async fn read(&self, name: &str) -> Result<Bytes, Failure> {
        let (bytes, checksum) = self.file(name)?;
        self.bytes_read.fetch_add(bytes.len(), Ordering::SeqCst);
        if xxh3_64(&bytes) == checksum { Ok(bytes) } else { Err(Failure::new(Reason::CheckpointDamaged, "altered")) }
    }

    async fn read_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Failure> {
        self.ranges_read.fetch_add(1, Ordering::SeqCst);
        self.bytes_read.fetch_add((range.end - range.start) as usize, Ordering::SeqCst);
        Ok(self.file(name)?.0.slice(range.start as usize..range.end as usize))
    }

    fn release(&self, name: &str) {
        self.files.lock().remove(name);
    }
}

#[derive(Clone, Default)]
struct Checkpoint {
    parts: Vec<SavedTable>,
    files: Files,
}

impl Checkpoint {
    async fn of(workers: &mut [Worker]) -> Self {
        let mut checkpoint = Self::default();
        for worker in workers {
            let mut snapshot = worker.table.snapshot();
            let saved = snapshot.upload().await.unwrap();
            checkpoint.files.extend(saved.files().map(|name| (name.to_owned(), worker.bucket.file(name).unwrap())));
            checkpoint.parts.push(serde_json::from_value(serde_json::json!(saved)).unwrap());
        }
        checkpoint
    }

    fn restore(&self, shards: Range<usize>, memory: u64, disk: u64, ttl: Option<Duration>, now: u64) -> Worker {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let (bucket, folder) = (Arc::new(Bucket::default()), tempfile::tempdir().unwrap());
        *bucket.files.lock() = self.files.clone();
        let limits = Limits { memory, disk, folder: folder.path().into(), is_own_folder: false };
        let storage = Storage::new(Some(bucket.clone()), limits, SERIAL.fetch_add(1, Ordering::SeqCst).to_string());
        let table = Table::open(&storage, shards.clone(), ttl, SavedTable::of_shards(&self.parts, &shards), now);
        Worker { table, storage, bucket, folder }
    }

    fn alone(&self, memory: u64, disk: u64) -> Worker {
        self.restore(0..SHARDS, memory, disk, None, 0)
    }

    async fn contents(&self) -> Contents {
        let worker = self.alone(LARGE, 0);
        let (mut scan, mut contents) = (worker.table.scan_all(0), Contents::new());
        while let Some(records) = scan.next().await.unwrap() {
            for Record { key, value, .. } in records.iter() {
                assert_eq!(contents.insert((key.time, key.bytes.to_vec()), value.to_vec()), None);
            }
        }
        contents
    }
}

struct Worker {
    table: Table,
    storage: Arc<Storage>,
    bucket: Arc<Bucket>,
    folder: TempDir,
}

impl Worker {
    fn empty(memory: u64, disk: u64) -> Self {
        Checkpoint::default().alone(memory, disk)
    }

    async fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint::of(std::slice::from_mut(self)).await
    }

    /// Gives each of `keys` a value of 100 times `byte`.
    async fn fill(&mut self, keys: impl Iterator<Item = u32>, byte: u8, now: u64) {
        for key in keys {
            self.table.put(Key::new(&key.to_le_bytes()), &[byte; 100], now).await.unwrap();
        }
    }

    /// The first byte of each key's value.
    async fn read(&mut self, keys: Range<u32>, now: u64) -> Result<Vec<Option<u8>>, Failure> {
        let (keys, mut found): (Vec<_>, _) = (keys.map(u32::to_le_bytes).collect(), Vec::new());
        for keys in keys.chunks(100) {
            found.extend(self.table.get_many(&keys.iter().map(|key| Key::new(key)).collect::<Vec<_>>(), now).await?);
        }
        Ok(found.into_iter().map(|value| Some(value?[0])).collect())
    }

    /// Maintains the table until `holds`.
    async fn until(&mut self, now: u64, holds: impl Fn(&Self) -> bool) {
        let waiting = async {
            while self.table.maintain(now).map(|()| !holds(self)).unwrap() {
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), waiting).await.unwrap();
    }

    fn copies(&self) -> Vec<std::path::PathBuf> {
        let list = |folder: &std::path::Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        list(self.folder.path()).flat_map(|folder| list(&folder)).collect()
    }
}
