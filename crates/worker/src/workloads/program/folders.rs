//! The state folder, which the program writes, and the committed folder, which it reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use nix::fcntl::OFlag;
use streamjob_api::{Failure, Hold, Reason, Timestamp};
use streamjob_checkpoint::StateFile;
use tokio::{fs, io::AsyncReadExt};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    crashed, sidecar,
    workload::{Context, Host},
};

/// A file is held in memory while it is saved or restored.
const LARGEST_FILE: u64 = 64 << 20;
/// How many are, at most.
const AT_ONCE: usize = 4;

pub(crate) struct Folders {
    pub state: PathBuf,
    pub committed: PathBuf,
    /// The versions that the last snapshot saved, until they are committed.
    pending: PathBuf,
    host: Arc<dyn Host>,
    worker: u64,
    workers: u64,
    /// By name, as of the last snapshot.
    saved: BTreeMap<String, Saved>,
    /// The names in the committed folder, each with the path of its version in the log.
    published: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Saved {
    file: StateFile,
    stamp: Option<Stamp>,
}

/// Tells that a file is unchanged without reading it.
#[derive(Clone, Copy, PartialEq)]
struct Stamp([i64; 3]);

impl Stamp {
    /// None for a fresh file: clocks are coarse and inodes are reused, so its next version could
    /// look the same.
    fn of(file: &Metadata) -> Option<Self> {
        let settled = Timestamp::now().as_second() - file.ctime() > 2;
        settled.then(|| Self([file.ino().cast_signed(), file.ctime(), file.ctime_nsec()]))
    }
}

fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Failure + 'a {
    move |error| crashed(format!("cannot {verb} {}: {error}", path.display()))
}

/// Sets the mode whatever the umask, since the program may run as another user.
async fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Failure> {
    fs::write(path, bytes).await.map_err(cannot("write", path))?;
    fs::set_permissions(path, Permissions::from_mode(mode)).await.map_err(cannot("write", path))
}

async fn together<T>(tasks: Vec<BoxFuture<'_, Result<T, Failure>>>) -> Result<Vec<T>, Failure> {
    stream::iter(tasks).buffer_unordered(AT_ONCE).try_collect().await
}

impl Folders {
    /// Makes the folders, with those of `files` that are this worker's in both.
    pub async fn restore(context: &Context, files: Vec<&StateFile>) -> Result<Self, Failure> {
        let scratch = &context.order.site.scratch_dir;
        let scratch = std::path::absolute(scratch).map_err(cannot("find", scratch))?;
        let mut folders = Self {
            state: scratch.join(sidecar::STATE_FOLDER),
            committed: scratch.join(sidecar::COMMITTED_FOLDER),
            pending: scratch.join("pending"),
            host: context.host.clone(),
            worker: context.worker.into(),
            workers: context.order.spec.parallelism.into(),
            saved: BTreeMap::new(),
            published: BTreeMap::new(),
        };
        let open = if context.order.site.local { 0o755 } else { 0o777 };
        for (dir, mode) in [(&folders.state, open), (&folders.committed, 0o755), (&folders.pending, 0o700)] {
            fs::create_dir_all(dir).await.map_err(cannot("create", dir))?;
            fs::set_permissions(dir, Permissions::from_mode(mode)).await.map_err(cannot("create", dir))?;
        }
        let mut restores: Vec<BoxFuture<'_, _>> = Vec::new();
        for file in files.into_iter().filter(|file| folders.owner(&file.name) == Some(folders.worker)) {
            restores.push(Box::pin(async {
                let bytes = folders.host.read_state(file).await?;
                write(&folders.state.join(&file.name), &bytes, open & 0o666).await?;
                write(&folders.committed.join(&file.name), &bytes, 0o644).await?;
                Ok(file.clone())
            }));
        }
        for file in together(restores).await? {
            folders.published.insert(file.name.clone(), file.path.clone());
            folders.saved.insert(file.name.clone(), Saved { file, stamp: None });
        }
        Ok(folders)
    }

    /// The worker that the file belongs to, if its name is a number.
    fn owner(&self, name: &str) -> Option<u64> {
        name.chars().try_fold(0, |rest, digit| Some((rest * 10 + u64::from(digit.to_digit(10)?)) % self.workers))
    }

    /// Stores the files that changed, and returns all.
    pub async fn save(&mut self) -> Result<Vec<StateFile>, Failure> {
        // A listing can miss a name that is renamed over meanwhile, so known names are tried anyway.
        let mut names: BTreeSet<String> = self.saved.keys().cloned().collect();
        let mut ignored = BTreeSet::new();
        let mut listing = fs::read_dir(&self.state).await.map_err(cannot("list", &self.state))?;
        while let Some(entry) = listing.next_entry().await.map_err(cannot("list", &self.state))? {
            let name = entry.file_name().to_string_lossy().into_owned();
            match self.owner(&name) {
                Some(owner) if owner == self.worker => drop(names.insert(name)),
                Some(owner) => drop(ignored.insert((name, owner))),
                None => {}
            }
        }
        self.host.warn(ignored.first().map(|(name, owner)| {
            let message = format!(
                "worker {} wrote the state file {name}, which belongs to worker {owner} and is not saved. File n \
                 belongs to worker n mod $STREAMJOB_PARALLELISM.",
                self.worker
            );
            Hold::new("StateIgnored", message)
        }));
        let mut saves: Vec<BoxFuture<'_, _>> = Vec::new();
        for name in &names {
            saves.push(Box::pin(self.save_file(name)));
        }
        self.saved =
            together(saves).await?.into_iter().flatten().map(|saved| (saved.file.name.clone(), saved)).collect();
        Ok(self.saved.values().map(|saved| saved.file.clone()).collect())
    }

    /// None if the program has deleted it.
    async fn save_file(&self, name: &str) -> Result<Option<Saved>, Failure> {
        let path = self.state.join(name);
        let invalid = |problem: &str| Failure::new(Reason::InvalidSpec, format!("the state file {name} {problem}"));
        let irregular = || invalid("is not a regular file. Have the program write one, and rename it into place.");
        // A link would be followed in our container, where it could lead to the bucket's keys.
        let flags = (OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits();
        let file = match fs::OpenOptions::new().read(true).custom_flags(flags).open(&path).await {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(invalid(
                    "cannot be read by the `streamjob` container. Make it readable for all, or give the `worker` \
                     container a securityContext.runAsUser in spec.podTemplate, which both then run as.",
                ));
            }
            Err(_) if path.is_symlink() => return Err(irregular()),
            Err(error) => return Err(cannot("open", &path)(error)),
        };
        let metadata = file.metadata().await.map_err(cannot("read", &path))?;
        if !metadata.is_file() {
            return Err(irregular());
        }
        if metadata.len() > LARGEST_FILE {
            return Err(invalid(&format!(
                "is larger than {} MiB. Split the state into more files.",
                LARGEST_FILE >> 20
            )));
        }
        let (before, stamp) = (self.saved.get(name), Stamp::of(&metadata));
        if stamp.is_some() && before.is_some_and(|before| before.stamp == stamp) {
            return Ok(before.cloned());
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(LARGEST_FILE).read_to_end(&mut bytes).await.map_err(cannot("read", &path))?;
        let content = (bytes.len() as u64, xxh3_64(&bytes));
        let file = match before.filter(|before| (before.file.bytes, before.file.checksum) == content) {
            Some(before) => before.file.clone(),
            None => {
                write(&self.pending.join(name), &bytes, 0o644).await?;
                self.host.write_state(name, bytes.into()).await?
            }
        };
        Ok(Some(Saved { file, stamp }))
    }

    /// Makes the committed folder show the last snapshot, each file by one rename.
    pub async fn publish(&mut self) -> Result<(), Failure> {
        for (name, saved) in &self.saved {
            if self.published.insert(name.clone(), saved.file.path.clone()).as_ref() != Some(&saved.file.path) {
                let path = self.committed.join(name);
                fs::rename(self.pending.join(name), &path).await.map_err(cannot("write", &path))?;
            }
        }
        let deleted: Vec<_> = self.published.extract_if(.., |name, _| !self.saved.contains_key(name)).collect();
        for (name, _) in deleted {
            // Locally the program may have deleted this copy too.
            fs::remove_file(self.committed.join(name)).await.ok();
        }
        Ok(())
    }
}
