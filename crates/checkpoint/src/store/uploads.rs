//! What the log needs of a store for uploads in parts, beyond `ObjectStore`.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use object_store::{MultipartId, multipart::MultipartStore, path::Path};

/// A larger file goes up in parts.
pub(crate) const LARGEST_PUT: u64 = 16 << 20;
pub(crate) const PART: u64 = 8 << 20;

/// Where a store keeps unfinished uploads.
#[derive(Clone)]
pub(crate) enum Uploads {
    /// Nowhere that we can reach.
    Unknown,
    Folder(PathBuf),
    Bucket(Arc<BucketUploads>),
}

pub(crate) struct BucketUploads {
    pub store: Arc<dyn MultipartStore>,
    /// Uploads of this process that were cancelled, or could not be aborted.
    unfinished: Mutex<Vec<(Path, MultipartId)>>,
}

impl Uploads {
    pub fn bucket(store: Arc<dyn MultipartStore>) -> Self {
        Self::Bucket(Arc::new(BucketUploads { store, unfinished: Mutex::default() }))
    }
}

impl std::fmt::Debug for Uploads {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Uploads")
    }
}

impl BucketUploads {
    pub fn unfinished(&self) -> MutexGuard<'_, Vec<(Path, MultipartId)>> {
        self.unfinished.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
