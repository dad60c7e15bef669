//! Copies state files into and out of savepoints, with at most 64 MiB of them in memory.

use futures::{StreamExt, future::BoxFuture, stream};
use object_store::path::Path;
use xxhash_rust::xxh3::Xxh3;

use super::{
    Log, StateFile,
    error::{Damage, Error, Intact, Result},
    requests::together,
    state::wrong_checksum,
    store::uploads::{LARGEST_PUT, PART},
};

enum CopyError {
    Store(Error),
    Source(Damage),
}

impl From<Error> for CopyError {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl Log {
    /// Copies verified files to the given paths in `target`.
    pub(super) async fn copy(&self, files: &[(&StateFile, Path)], target: &Log) -> Result<Intact<()>> {
        let mut copies: Vec<BoxFuture<'_, _>> = Vec::new();
        for (file, path) in files {
            copies.push(Box::pin(async move {
                match self.copy_file(file, target, path).await {
                    Ok(()) => Ok(Ok(())),
                    Err(CopyError::Source(damage)) => Ok(Err(damage)),
                    Err(CopyError::Store(error)) => Err(error),
                }
            }));
        }
        Ok(together(copies).await?.into_iter().collect())
    }

    async fn copy_file(&self, file: &StateFile, target: &Log, path: &Path) -> std::result::Result<(), CopyError> {
        if file.bytes <= LARGEST_PUT {
            let bytes = self.state(file).await?.map_err(CopyError::Source)?;
            self.report_progress();
            return Ok(target.put(path, bytes).await?);
        }
        // A wrong checksum is the stream's last item, so the upload is never completed.
        let parts = stream::try_unfold((0, Box::new(Xxh3::new())), move |(start, mut hash)| async move {
            if start == file.bytes {
                let is_whole = hash.digest() == file.checksum;
                return if is_whole { Ok(None) } else { Err(CopyError::Source(wrong_checksum(file))) };
            }
            let end = file.bytes.min(start + PART);
            let part = self.range(file, start..end).await?.map_err(CopyError::Source)?;
            hash.update(&part);
            self.report_progress();
            Ok(Some((part, (end, hash))))
        });
        target.upload(path, parts.boxed(), (LARGEST_PUT / PART) as usize).await
    }
}
