//! A bucket whose Secret is read before every request, so that a corrected or rotated one works at once.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use object_store::{
    ClientConfigKey, CopyMode, CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartId, MultipartUpload,
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    multipart::{MultipartStore, PartId},
    path::Path,
};
use streamjob_api::{BucketService, Storage, protocol::Site};

use super::{
    azure,
    client::{Client, Settings},
    errors::{plain, unavailable},
    google,
    keys::unescaped,
    s3,
    secret::Secret,
    uploads::PART,
};
use crate::SecretFolder;

const CONNECT_TIMEOUT: &str = "3s";
/// How long the server may say nothing.
const SILENCE: Duration = Duration::from_secs(8);
/// An upload shows no progress, so it gets the time that it takes at this many bytes a second.
const SLOWEST_UPLOAD: u64 = 256 * 1024;
/// For the parts of a multipart upload and for copies, whose size is not known here.
const LONGEST_WRITE: &str = "10m";

/// The HTTP client's read timeout also runs during an upload, so writes need a client without it.
struct Clients {
    secret: Option<Secret>,
    reader: Box<dyn Client>,
    writer: Box<dyn Client>,
}

pub(super) struct Bucket {
    service: BucketService,
    name: String,
    storage: Storage,
    secret_folder: Option<SecretFolder>,
    /// S3 keys that replace the Secret's.
    keys: Option<BTreeMap<String, String>>,
    clients: Mutex<Option<Arc<Clients>>>,
}

impl Bucket {
    pub(super) fn new(
        service: BucketService,
        name: &str,
        storage: &Storage,
        site: &Site,
        keys: Option<BTreeMap<String, String>>,
    ) -> Self {
        let secret_folder = storage.secret_name.as_ref().and_then(|name| SecretFolder::find(site, name));
        Self { service, name: name.into(), storage: storage.clone(), secret_folder, keys, clients: Mutex::default() }
    }

    fn secret(&self) -> Result<Option<Secret>> {
        if let Some(keys) = &self.keys {
            let secret = s3::secret_with_keys(self.secret_folder.as_ref(), keys);
            return secret.map(Some).map_err(|problem| unavailable(self.service, problem));
        }
        let Some(name) = &self.storage.secret_name else { return Ok(None) };
        let folder = self.secret_folder.as_ref().ok_or_else(|| format!("the Secret {name} is missing"));
        let read = match self.service {
            BucketService::S3 => s3::secret,
            BucketService::Google => google::secret,
            BucketService::Azure => azure::secret,
        };
        folder.and_then(read).map(Some).map_err(|problem| unavailable(self.service, problem))
    }

    fn clients(&self) -> Result<Arc<Clients>> {
        let secret = self.secret()?;
        let mut cached = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(clients) = cached.as_ref().filter(|clients| clients.secret == secret) {
            return Ok(clients.clone());
        }
        let silence = format!("{}s", SILENCE.as_secs());
        // A large object is read for as long as its consumer takes.
        let timeouts = [(ClientConfigKey::ReadTimeout, &*silence), (ClientConfigKey::Timeout, "365d")];
        let reader = self.client(secret.as_ref(), &timeouts)?;
        let writer = self.client(secret.as_ref(), &[(ClientConfigKey::Timeout, LONGEST_WRITE)])?;
        Ok(cached.insert(Arc::new(Clients { secret, reader, writer })).clone())
    }

    fn client(&self, secret: Option<&Secret>, timeouts: &[(ClientConfigKey, &str)]) -> Result<Box<dyn Client>> {
        let timeouts = &[timeouts, &[(ClientConfigKey::ConnectTimeout, CONNECT_TIMEOUT)]].concat();
        let settings = Settings { bucket: &self.name, storage: &self.storage, secret, timeouts };
        Ok(match self.service {
            BucketService::S3 => Box::new(s3::client(&settings)?),
            BucketService::Google => Box::new(google::client(&settings)?),
            BucketService::Azure => Box::new(azure::client(&settings)?),
        })
    }

    fn stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(&dyn Client) -> BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        let service = self.service;
        match self.clients() {
            Ok(clients) => request(&*clients.reader).map_err(move |error| plain(service, error)).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    async fn request<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        request.await.map_err(|error| plain(self.service, error))
    }

    /// Gives a request that sends `bytes` the time that this may take.
    async fn write<T>(&self, bytes: usize, request: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = SILENCE + Duration::from_secs(bytes as u64 / SLOWEST_UPLOAD);
        let outcome = tokio::time::timeout(limit, self.request(request)).await;
        outcome.map_err(|_| unavailable(self.service, "operation timed out"))?
    }

    /// Azure's own copy may finish after its reply. Until then the target exists but is empty, and it stays so
    /// if the source is deleted. So the content is uploaded again, and appears whole or not at all.
    async fn copy_by_upload(&self, from: &Path, to: &Path) -> Result<()> {
        let content = self.get(from).await?.bytes().await?;
        let id = self.create_multipart(to).await?;
        // Azure refuses an empty block.
        let parts = if content.is_empty() { vec![] } else { vec![self.put_part(to, &id, 0, content.into()).await?] };
        // A worker that was frozen must not bring back a file that another has published and a consumer has
        // moved away. If the other published before the upload, the source is gone. If it did so afterwards,
        // Azure dropped the uploaded block, and refuses to commit it.
        self.head(from).await?;
        self.complete_multipart(to, &id, parts).await.map(drop)
    }
}

#[async_trait]
impl MultipartStore for Bucket {
    async fn create_multipart(&self, path: &Path) -> Result<MultipartId> {
        self.write(0, self.clients()?.writer.create_multipart(path)).await
    }

    async fn put_part(&self, path: &Path, id: &MultipartId, index: usize, data: PutPayload) -> Result<PartId> {
        // Up to four parts of a file share the line.
        self.write(4 * data.content_length(), self.clients()?.writer.put_part(path, id, index, data)).await
    }

    async fn complete_multipart(&self, path: &Path, id: &MultipartId, parts: Vec<PartId>) -> Result<PutResult> {
        // The server may take as long to join the parts as it would to receive one.
        self.write(PART as usize, self.clients()?.writer.complete_multipart(path, id, parts)).await
    }

    async fn abort_multipart(&self, path: &Path, id: &MultipartId) -> Result<()> {
        self.write(0, self.clients()?.writer.abort_multipart(path, id)).await
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.write(payload.content_length(), self.clients()?.writer.put_opts(location, payload, options)).await
    }

    async fn put_multipart_opts(&self, at: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.write(0, self.clients()?.writer.put_multipart_opts(at, options)).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.request(self.clients()?.reader.get_opts(&unescaped(location), options)).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        // S3 takes the delete of a missing object for done, and the other services refuse it.
        let refuses = self.service != BucketService::S3;
        let deleted = self.stream(|client| client.delete_stream(locations)).map(move |deleted| match deleted {
            Err(Error::NotFound { path, .. }) if refuses => Ok(Path::parse(path)?),
            deleted => deleted,
        });
        deleted.boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.stream(|client| client.list(prefix))
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        // Azurite ignores the offset, and lists from the start.
        let (listing, offset) = (self.stream(|client| client.list_with_offset(prefix, offset)), offset.clone());
        listing.try_filter(move |object| std::future::ready(object.location > offset)).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.request(self.clients()?.reader.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        if self.service == BucketService::Azure && matches!(options.mode, CopyMode::Overwrite) {
            return self.copy_by_upload(from, to).await;
        }
        self.request(self.clients()?.writer.copy_opts(from, to, options)).await
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.service.scheme(), self.name)
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
