//! Copies state files into and out of savepoints, with at most 64 MiB of them in memory.

use std::collections::BTreeMap;

use futures::{StreamExt, future::BoxFuture, stream, stream::FuturesUnordered};
use object_store::path::Path;
use xxhash_rust::xxh3::Xxh3;

use super::{
    Log, StateFile,
    error::{Damage, Error, Intact, Result},
    pause::Pause,
    requests::AT_ONCE,
    state::wrong_checksum,
    store::uploads::{LARGEST_PUT, PART},
};

/// The checksum of each file that has been copied, by its path in the target.
pub(super) type Copied = BTreeMap<Path, u64>;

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
    /// Verifies files and copies them to the given paths in `target`, except for those in `copied`, to which it
    /// adds. It renews `pause` after each.
    pub(super) async fn copy(
        &self,
        files: &[(&StateFile, Path)],
        target: &Log,
        copied: &mut Copied,
        mut pause: Option<&mut Pause>,
    ) -> Result<Intact<()>> {
        let mut waiting: Vec<BoxFuture<'_, _>> = Vec::new();
        for (file, path) in files.iter().rev() {
            if copied.get(path) != Some(&file.checksum) {
                copied.remove(path);
                waiting.push(Box::pin(async move { (path, file.checksum, self.copy_file(file, target, path).await) }));
            }
        }
        let (mut running, mut outcome) = (FuturesUnordered::new(), Ok(Ok(())));
        loop {
            // After an error the running copies still end, so that none leaves an unfinished upload.
            while running.len() < AT_ONCE
                && outcome == Ok(Ok(()))
                && let Some(copy) = waiting.pop()
            {
                running.push(copy);
            }
            let Some((path, checksum, mut ended)) = running.next().await else { return outcome };
            if ended.is_ok() {
                copied.insert(path.clone(), checksum);
                if let Some(pause) = &mut pause {
                    ended = pause.renew().await.map_err(CopyError::Store);
                }
            }
            match ended {
                Err(CopyError::Source(damage)) => outcome = Ok(Err(damage)),
                Err(CopyError::Store(error)) if outcome == Ok(Ok(())) => outcome = Err(error),
                _ => {}
            }
        }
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
