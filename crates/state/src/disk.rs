//! The local folder for copies of files, and the limit on its size.
//!
//! In a worker's own folder, a copy outlives its use and its process, since the next attempt's checkpoint may name
//! it. Such a spare copy takes only space that nothing else needs.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use crate::spares::{Spares, space};

/// A larger file is synced, since pages that wait to be written count against the container's memory.
const SYNC_BYTES: usize = 1 << 20;
/// How long nothing is fetched ahead after a write has failed. Each try costs a download.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(60);
const OWN_FOLDER: &str = "streamjob-state";

/// A file's name comes from a checkpoint, and may be no valid or safe path.
fn copy_name(name: &str) -> OsString {
    format!("{:032x}", xxh3_128(name.as_bytes())).into()
}

enum Folder {
    Own(PathBuf),
    /// Made with the first copy, and removed with its content when this is dropped.
    Temporary(Mutex<Option<TempDir>>),
}

pub struct Disk {
    pub parent: PathBuf,
    pub limit: u64,
    folder: Folder,
    /// The space of the copies that are in use or being written.
    used: AtomicU64,
    spares: Mutex<Spares>,
    /// Held while a spare copy is removed, so that no write counts on its space before it is free.
    removing: Mutex<()>,
    failed_at: Mutex<Option<Instant>>,
}

impl Disk {
    /// If `parent` `is_own`, what earlier processes left there is spare.
    pub fn new(parent: PathBuf, is_own: bool, limit: u64) -> Self {
        let own = parent.join(OWN_FOLDER);
        let (spares, folder) = match is_own {
            true => (Spares::found_in(&own), Folder::Own(own)),
            false => (Spares::default(), Folder::Temporary(Mutex::default())),
        };
        let (used, removing, failed_at) = Default::default();
        Self { parent, limit, folder, used, spares: Mutex::new(spares), removing, failed_at }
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

    fn free(&self, bytes: u64) {
        self.used.fetch_sub(space(bytes), Ordering::Relaxed);
    }

    fn path(&self, copy: &OsStr) -> io::Result<PathBuf> {
        let mut folder = match &self.folder {
            Folder::Own(folder) => return Ok(folder.join(copy)),
            Folder::Temporary(folder) => folder.lock(),
        };
        let folder = match &mut *folder {
            Some(folder) => folder,
            None => {
                fs::create_dir_all(&self.parent)?;
                folder.insert(TempDir::with_prefix_in("streamjob-state-", &self.parent)?)
            }
        };
        Ok(folder.path().join(copy))
    }

    /// Takes a spare copy into use, unless a kill has cut it short. Other damage shows when a block is read.
    pub fn adopt(&self, name: &str, bytes: u64) -> bool {
        let (copy, mut spares) = (copy_name(name), self.spares.lock());
        let is_adopted = spares.bytes_of(&copy) == Some(bytes) && self.reserve(bytes, self.limit);
        if is_adopted {
            spares.take(&copy);
        }
        is_adopted
    }

    /// Makes a copy spare. False if the folder keeps none, so that it must be removed.
    pub fn keep(&self, name: &str, bytes: u64) -> bool {
        let is_kept = matches!(self.folder, Folder::Own(_));
        if is_kept {
            let mut spares = self.spares.lock();
            spares.add(copy_name(name), bytes);
            self.free(bytes);
        }
        is_kept
    }

    /// See [`Spares::note_commit`].
    pub fn note_commit(&self) -> Vec<OsString> {
        self.spares.lock().note_commit()
    }

    /// Does nothing if `copy` is not spare.
    pub fn remove_spare(&self, copy: &OsStr) {
        let _removing = self.removing.lock();
        let is_spare = self.spares.lock().take(copy);
        if is_spare {
            self.unlink(copy);
        }
    }

    /// Removes spare copies until all that is reserved fits beside the rest.
    fn make_room(&self) {
        let _removing = self.removing.lock();
        let next = || self.spares.lock().take_oldest_beyond(self.limit.saturating_sub(self.used()));
        std::iter::from_fn(next).for_each(|copy| self.unlink(&copy));
    }

    /// Writes into reserved space, and frees that if it fails.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let copy = copy_name(name);
        self.remove_spare(&copy);
        self.make_room();
        let written = self.path(&copy).and_then(|path| {
            // Somebody may have emptied the cache.
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = fs::File::create(path)?;
            file.write_all(bytes)?;
            if bytes.len() > SYNC_BYTES { file.sync_data() } else { Ok(()) }
        });
        written.inspect_err(|_| {
            *self.failed_at.lock() = Some(Instant::now());
            self.remove(name, bytes.len() as u64);
        })
    }

    /// A batch's random reads come in the file's order, so the kernel would take them for a scan and read ahead.
    pub fn open(&self, name: &str, is_random: bool) -> io::Result<fs::File> {
        let file = fs::File::open(self.path(&copy_name(name))?)?;
        if is_random {
            #[cfg(target_os = "linux")]
            nix::fcntl::posix_fadvise(&file, 0, 0, nix::fcntl::PosixFadviseAdvice::POSIX_FADV_RANDOM).ok();
        }
        Ok(file)
    }

    pub fn remove(&self, name: &str, bytes: u64) {
        self.unlink(&copy_name(name));
        self.free(bytes);
    }

    fn unlink(&self, copy: &OsStr) {
        self.path(copy).and_then(|path| fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))).ok();
    }
}
