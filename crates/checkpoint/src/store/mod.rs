//! Opens a bucket or a folder as an object store.

mod azure;
mod bucket;
mod client;
mod connector;
mod errors;
mod google;
mod keys;
mod resend;
mod s3;
mod secret;
pub(crate) mod uploads;

use std::{collections::BTreeMap, sync::Arc};

pub use keys::unreachable_key;
use object_store::{ObjectStore, local::LocalFileSystem, path::Path, prefix::PrefixStore};
use streamjob_api::{
    BucketService, Failure, Reason, Storage,
    protocol::{JobId, Site},
};
use url::Url;

use self::uploads::Uploads;

/// The store at `storage.url`, in which paths start at that URL.
///
/// Opening does no I/O, and fails only for a URL that can never work. Each operation is one try
/// that gives up within seconds; an unusable Secret is an error of the operation, like an outage.
pub fn open(storage: &Storage, site: &Site) -> Result<Arc<dyn ObjectStore>, Failure> {
    open_with_uploads(storage, site).map(|(store, _)| store)
}

/// Like [`open`], for an S3 bucket whose `keys`, by the names of their variables, replace those of any Secret.
pub fn open_with_keys(
    storage: &Storage,
    site: &Site,
    keys: BTreeMap<String, String>,
) -> Result<Arc<dyn ObjectStore>, Failure> {
    open_place(storage, site, Some(keys)).map(|(store, _)| store)
}

pub(crate) fn open_with_uploads(storage: &Storage, site: &Site) -> Result<(Arc<dyn ObjectStore>, Uploads), Failure> {
    open_place(storage, site, None)
}

fn open_place(
    storage: &Storage,
    site: &Site,
    keys: Option<BTreeMap<String, String>>,
) -> Result<(Arc<dyn ObjectStore>, Uploads), Failure> {
    let url = &storage.url;
    let invalid = |problem: &str| Failure::new(Reason::InvalidSpec, format!("{url}: {problem}. Correct the URL."));
    if let Some((service, bucket, prefix)) = BucketService::split(url) {
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(invalid("a bucket's name has only letters, digits, dots and hyphens"));
        }
        let prefix = Path::parse(prefix).map_err(|_| invalid("a prefix cannot hold `//`, `.` or `..`"))?;
        let store = Arc::new(PrefixStore::new(bucket::Bucket::new(service, bucket, storage, site, keys), prefix));
        return Ok((store.clone(), Uploads::bucket(store)));
    }
    let folder = Url::parse(url).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let folder = folder.and_then(|folder| Some((Path::from_absolute_path(&folder).ok()?, folder)));
    let (prefix, folder) = folder.ok_or_else(|| invalid(&format!("this is not {}", Storage::URLS)))?;
    Ok((Arc::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix)), Uploads::Folder(folder)))
}

/// The part of `storage` that holds the job's log.
pub fn of_job(storage: &Storage, job: &JobId) -> Storage {
    below(storage, &format!("{}/{}", job.namespace, job.name))
}

/// The part of `storage` below `path`.
pub fn below(storage: &Storage, path: &str) -> Storage {
    Storage { url: format!("{}/{path}", storage.url.strip_suffix('/').unwrap_or(&storage.url)), ..storage.clone() }
}
