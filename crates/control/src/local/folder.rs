//! The state folder, which does for one machine what the API server and the bucket do for a cluster.
//!
//! ```text
//! checkpoints/<namespace>/<name>/   the job's log
//! checkpoints/<namespace>/_savepoints/<name>/
//! runs/<namespace>/<name>/          job.json: the resource with its status; savepoints.json; a lock; workers' folders
//! ```

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use streamjob_api::{RESTARTED_AT, Status, Storage, StreamJob, compact, protocol::JobId};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Options,
    error::{Error, failed_to},
    random::random_name,
    requests::is_requested,
};
use crate::recovery::{Job, Revision, SavepointState, has_restored, interrupted, refuse_removed_checkpointing};

/// An annotation of a resource that requests have changed: a hash of the manifest as it was before them.
const MANIFEST: &str = "streamjob.dev/manifest";

pub struct Folder {
    dir: PathBuf,
    status_file: Option<PathBuf>,
    resource: StreamJob,
    manifest_hash: String,
    _lock: File,
}

impl Folder {
    /// Locks the job's folder, and reads the status that the last run left there.
    pub fn open(mut resource: StreamJob, options: &Options) -> Result<(Self, Job), Error> {
        let (namespace, name) = (resource.namespace().unwrap_or_else(|| "default".into()), resource.name_any());
        let unusable = || failed_to(format!("use the state folder {}", options.state_dir.display()));
        fs::create_dir_all(options.state_dir.join("runs").join(&namespace).join(&name)).map_err(unusable())?;
        let root = options.state_dir.canonicalize().map_err(unusable())?;
        let dir = root.join("runs").join(&namespace).join(&name);
        let lock = File::create(dir.join("lock")).map_err(unusable())?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(options.state_dir.clone()),
            TryLockError::Error(error) => unusable()(error),
        })?;
        if let Some(checkpointing) = resource.spec.checkpointing.as_mut().filter(|_| !options.use_storage) {
            let url = url::Url::from_file_path(root.join("checkpoints")).map(String::from).unwrap_or_default();
            checkpointing.storage = Some(Storage { url, ..Storage::default() });
        }
        let last = read(&dir.join("job.json")).map_err(failed_to(format!("read {}/job.json", dir.display())))?;
        let last: StreamJob = last.unwrap_or_else(|| StreamJob::new(&name, resource.spec.clone()));
        let manifest_hash = hash(&resource);
        if last.annotations().get(MANIFEST) == Some(&manifest_hash) {
            keep_requests(&last, &mut resource, &manifest_hash);
        }
        // A plan would refuse the edit too, but then run the old spec.
        last.status.iter().try_for_each(|status| refuse_removed_checkpointing(&resource.spec, status))?;
        // All runs share one UID, or the log would take each for another job that writes to the same place.
        let uid = last.uid().map_or_else(random_name, Ok)?;
        let generation = last.metadata.generation.unwrap_or(1) + i64::from(last.spec != resource.spec);
        let url = |resource: &StreamJob| resource.spec.storage().map(|storage| storage.url.clone());
        let same_log = url(&last) == url(&resource);
        let status = match last.status {
            Some(status) if same_log => interrupted(status),
            other => Status { attempt: other.map_or(0, |status| status.attempt), ..Status::default() },
        };
        let metadata = &mut resource.metadata;
        (metadata.namespace, metadata.uid) = (Some(namespace.clone()), Some(uid.clone()));
        metadata.generation = Some(generation);
        let job = Job {
            id: JobId { namespace, name, uid },
            generation,
            spec: Ok(resource.spec.clone()),
            suspend: resource.spec.suspend == Some(true),
            restarted_at: resource.annotations().get(RESTARTED_AT).cloned(),
            status,
            savepoint: SavepointState::Absent,
            refusal: None,
        };
        let mut folder = Self { dir, status_file: options.status_file.clone(), resource, manifest_hash, _lock: lock };
        folder.save(&job)?;
        Ok((folder, job))
    }

    /// An empty folder for this run's workers. It takes the place of what a killed run left.
    pub fn scratch(&self) -> Result<PathBuf, Error> {
        let scratch = self.dir.join("workers");
        let cleared = if scratch.exists() { fs::remove_dir_all(&scratch) } else { Ok(()) };
        cleared.and_then(|()| fs::create_dir(&scratch)).map_err(failed_to(format!("clear {}", scratch.display())))?;
        Ok(scratch)
    }

    pub fn savepoints_file(&self) -> PathBuf {
        self.dir.join("savepoints.json")
    }

    /// Saves a job that a request has changed. That it is suspended is left out: the next run resumes it.
    pub fn save_changed(&mut self, job: &Job) -> Result<(), Error> {
        self.resource.metadata.generation = Some(job.generation);
        self.resource.spec.restore = job.spec.as_ref().ok().and_then(|spec| spec.restore.clone());
        let annotations = self.resource.annotations_mut();
        annotations.insert(MANIFEST.into(), self.manifest_hash.clone());
        annotations.extend(job.restarted_at.clone().map(|time| (RESTARTED_AT.into(), time)));
        self.save(job)
    }

    pub fn save(&mut self, job: &Job) -> Result<(), Error> {
        // The log refuses an attempt with a lower number than it has seen, so a new number is synced to disk.
        let new_attempt =
            self.resource.status.replace(job.status.clone()).is_none_or(|old| old.attempt != job.status.attempt);
        let resource = compact(&self.resource);
        for path in [&self.dir.join("job.json")].into_iter().chain(&self.status_file) {
            replace(path, &resource, new_attempt).map_err(failed_to(format!("write {}", path.display())))?;
        }
        Ok(())
    }
}

fn hash(resource: &StreamJob) -> String {
    let mut manifest = compact(&(&resource.spec, resource.annotations().get(RESTARTED_AT)));
    manifest.sort_all_objects();
    format!("{:016x}", xxh3_64(manifest.to_string().as_bytes()))
}

/// Gives an unchanged manifest the restart and the restore that the last run carried out, or it would pass for an edit
/// that undoes them. One that was not carried out ends with its run.
fn keep_requests(last: &StreamJob, resource: &mut StreamJob, manifest_hash: &str) {
    let Some((status, applied)) = last.status.as_ref().and_then(|it| Some((it, Revision::applied(it)?))) else {
        return;
    };
    if let Some(restore) = applied.spec.restore.clone().filter(|it| is_requested(it) && has_restored(status, it)) {
        resource.spec.restore = Some(restore);
    }
    let annotations = resource.annotations_mut();
    annotations.insert(MANIFEST.into(), manifest_hash.into());
    if last.annotations().get(RESTARTED_AT) != annotations.get(RESTARTED_AT) {
        annotations.extend(applied.restarted_at().map(|time| (RESTARTED_AT.into(), time.into())));
    }
}

pub fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    if path.exists() { Ok(Some(serde_json::from_slice(&fs::read(path)?)?)) } else { Ok(None) }
}

/// A reader sees the old content or the new, never a part.
pub fn replace(path: &Path, value: &Value, sync: bool) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(format!("{value:#}\n").as_bytes())?;
    if sync {
        file.sync_all()?;
    }
    fs::rename(draft, path)
}
