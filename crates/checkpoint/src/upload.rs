//! Uploads in parts, and the removal of those that were never finished.
//!
//! A bucket bills an unfinished upload's parts but does not list them as objects, and listing uploads
//! needs a permission of its own and does not work by prefix everywhere. So each upload is recorded in a
//! small object before its first part is sent. A folder has staging files instead, named `<file>#<number>`.

use std::io;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};
use object_store::{Error as StoreError, MultipartId, ObjectMeta, ObjectStoreExt, path::Path};

use super::{
    Log,
    error::{Error, Result},
    layout,
    requests::together,
    store::uploads::{BucketUploads, Uploads},
};

/// Notes an upload as unfinished when it is dropped, unless it was taken out.
struct NoteOnDrop<'a>(&'a BucketUploads, Option<(Path, MultipartId)>);

impl Drop for NoteOnDrop<'_> {
    fn drop(&mut self) {
        self.0.unfinished().extend(self.1.take());
    }
}

/// The parts of a file, in order. An error among them aborts the upload.
pub(super) type Parts<'a, E> = BoxStream<'a, std::result::Result<Bytes, E>>;

impl Log {
    /// Writes `parts` to `path`, with at most `at_once` of them in memory.
    pub(super) async fn upload<E: From<Error> + Send>(
        &self,
        path: &Path,
        mut parts: Parts<'_, E>,
        at_once: usize,
    ) -> std::result::Result<(), E> {
        if let Uploads::Bucket(bucket) = &self.uploads {
            return self.upload_recorded(bucket, path, parts, at_once).await;
        }
        let mut upload = self.store.put_multipart(path).await.map_err(|error| self.outage(error))?;
        let sent = async {
            while let Some(part) = parts.try_next().await? {
                upload.put_part(part.into()).await.map_err(|error| self.outage(error))?;
            }
            upload.complete().await.map(drop).map_err(|error| E::from(self.outage(error)))
        };
        let sent = sent.await;
        if sent.is_err() {
            upload.abort().await.ok();
        }
        sent
    }

    async fn upload_recorded<E: From<Error> + Send>(
        &self,
        bucket: &BucketUploads,
        path: &Path,
        parts: Parts<'_, E>,
        at_once: usize,
    ) -> std::result::Result<(), E> {
        let failed = |error| E::from(self.outage(error));
        let id = bucket.store.create_multipart(path).await.map_err(failed)?;
        let mut guard = NoteOnDrop(bucket, Some((path.clone(), id.clone())));
        // The bucket answers again. What cannot be aborted even now is left to the next attempt.
        let unfinished = std::mem::take(&mut *bucket.unfinished());
        for (path, id) in unfinished {
            self.abort(bucket, &path, &id).await.ok();
        }
        let record = layout::upload(path, &id);
        let sent = async {
            self.put(&record, id.clone().into()).await?;
            let id = &id;
            let puts = parts.enumerate().map(|(index, part)| async move {
                bucket.store.put_part(path, id, index, part?.into()).await.map_err(failed)
            });
            let sent = puts.buffered(at_once).boxed().try_collect().await?;
            bucket.store.complete_multipart(path, id, sent).await.map(drop).map_err(failed)
        };
        let sent = sent.await;
        let cleared = if sent.is_ok() { self.delete(vec![record]).await } else { self.abort(bucket, path, &id).await };
        guard.1.take_if(|_| cleared.is_ok());
        sent
    }

    /// Aborting an upload that was completed leaves its object as it is.
    async fn abort(&self, bucket: &BucketUploads, path: &Path, id: &MultipartId) -> Result<()> {
        match bucket.store.abort_multipart(path, id).await {
            Ok(()) | Err(StoreError::NotFound { .. }) => self.delete(vec![layout::upload(path, id)]).await,
            Err(error) => Err(Error::Outage(format!("aborting the upload of {path}: {}", self.outage(error)))),
        }
    }

    /// Removes the unfinished uploads of the files that are `abandoned`. `objects` is a listing of the log.
    pub(super) async fn abort_uploads(
        &self,
        objects: &[ObjectMeta],
        abandoned: impl Fn(&Path) -> bool + Send + Sync,
    ) -> Result<()> {
        match &self.uploads {
            Uploads::Unknown => Ok(()),
            Uploads::Folder(root) => remove_staging_files(root, abandoned)
                .await
                .map_err(|error| Error::Outage(format!("{}: {error}", self.url()))),
            Uploads::Bucket(bucket) => {
                let mut aborts: Vec<BoxFuture<'_, _>> = Vec::new();
                for record in objects.iter().map(|object| &object.location) {
                    let Some(path) = layout::upload_target(record).filter(&abandoned) else { continue };
                    aborts.push(Box::pin(async move {
                        let Ok(id) = self.get(record).await? else { return Ok(()) };
                        let id = String::from_utf8_lossy(&id).into_owned();
                        // With an empty id, a server could take the request for a delete of the file itself.
                        if layout::upload(&path, &id) != *record {
                            return self.delete(vec![record.clone()]).await;
                        }
                        self.abort(bucket, &path, &id).await
                    }));
                }
                together(aborts).await.map(drop)
            }
        }
    }
}

async fn remove_staging_files(root: &std::path::Path, abandoned: impl Fn(&Path) -> bool) -> io::Result<()> {
    let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    for folder in layout::FILE_FOLDERS {
        let mut files = match tokio::fs::read_dir(root.join(folder)).await {
            Err(error) if is_gone(&error) => continue,
            files => files?,
        };
        while let Some(file) = files.next_entry().await? {
            let name = file.file_name();
            let Some((name, number)) = name.to_str().and_then(|name| name.split_once('#')) else { continue };
            if number.parse::<u64>().is_ok() && abandoned(&format!("{folder}/{name}").into()) {
                tokio::fs::remove_file(file.path())
                    .await
                    .or_else(|error| if is_gone(&error) { Ok(()) } else { Err(error) })?;
            }
        }
    }
    Ok(())
}
