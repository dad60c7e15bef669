//! The local folder for copies of files, and the limit on its size.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tempfile::TempDir;

/// A larger file is synced, since pages that wait to be written count against the container's memory.
const SYNC_BYTES: usize = 1 << 20;
/// How long nothing is fetched ahead after a write has failed. Each try costs a download.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(60);

/// A file takes whole blocks of the file system.
pub fn space(bytes: u64) -> u64 {
    bytes.next_multiple_of(4096)
}

pub struct Disk {
    pub parent: PathBuf,
    pub limit: u64,
    /// Made with the first copy, and removed with its content when this is dropped.
    folder: Mutex<Option<TempDir>>,
    used: AtomicU64,
    failed_at: Mutex<Option<Instant>>,
}

impl Disk {
    pub fn new(parent: PathBuf, limit: u64) -> Self {
        Self { parent, limit, folder: Mutex::default(), used: AtomicU64::new(0), failed_at: Mutex::default() }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub fn has_failed_lately(&self) -> bool {
        self.failed_at.lock().is_some_and(|at| at.elapsed() < PAUSE_AFTER_ERROR)
    }

    /// Sets space aside for a file, unless the total would then pass `limit`.
    pub fn reserve(&self, bytes: u64, limit: u64) -> bool {
        let fits = |used: u64| Some(used + space(bytes)).filter(|total| *total <= limit);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).is_ok()
    }

    pub fn free(&self, bytes: u64) {
        self.used.fetch_sub(space(bytes), Ordering::Relaxed);
    }

    fn path(&self, id: u64) -> io::Result<PathBuf> {
        let mut folder = self.folder.lock();
        let folder = match &mut *folder {
            Some(folder) => folder,
            None => {
                fs::create_dir_all(&self.parent)?;
                folder.insert(TempDir::with_prefix_in("streamjob-state-", &self.parent)?)
            }
        };
        Ok(folder.path().join(id.to_string()))
    }

    /// Writes into reserved space, and frees that if it fails.
    pub fn write(&self, id: u64, bytes: &[u8]) -> io::Result<()> {
        let written = self.path(id).and_then(|path| {
            // Somebody may have emptied the cache.
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = fs::File::create(path)?;
            file.write_all(bytes)?;
            if bytes.len() > SYNC_BYTES { file.sync_data() } else { Ok(()) }
        });
        written.inspect_err(|_| {
            *self.failed_at.lock() = Some(Instant::now());
            self.remove(id, bytes.len() as u64);
        })
    }

    /// A batch's random reads come in the file's order, so the kernel would take them for a scan and read ahead.
    pub fn open(&self, id: u64, is_random: bool) -> io::Result<fs::File> {
        let file = fs::File::open(self.path(id)?)?;
        if is_random {
            #[cfg(target_os = "linux")]
            nix::fcntl::posix_fadvise(&file, 0, 0, nix::fcntl::PosixFadviseAdvice::POSIX_FADV_RANDOM).ok();
        }
        Ok(file)
    }

    pub fn remove(&self, id: u64, bytes: u64) {
        self.path(id).and_then(fs::remove_file).ok();
        self.free(bytes);
    }
}
