//! An S3 bucket whose Secret is read before every request, so that a corrected or rotated one
//! works at once.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use object_store::{
    ClientConfigKey, CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartId, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey},
    multipart::{MultipartStore, PartId},
    path::Path,
};
use streamjob_api::{Storage, protocol::Site};

use super::{
    connector::Connector,
    keys::{EscapeKeys, unescaped},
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
    reader: AmazonS3,
    writer: AmazonS3,
}

pub(super) struct Bucket {
    name: String,
    storage: Storage,
    secret_folder: Option<SecretFolder>,
    clients: Mutex<Option<Arc<Clients>>>,
}

impl Bucket {
    pub(super) fn new(name: &str, storage: &Storage, site: &Site) -> Self {
        let secret_folder = storage.secret_name.as_ref().and_then(|name| SecretFolder::find(site, name));
        Self { name: name.into(), storage: storage.clone(), secret_folder, clients: Mutex::default() }
    }

    fn secret(&self) -> Result<Option<Secret>> {
        let Some(name) = &self.storage.secret_name else { return Ok(None) };
        let folder = self.secret_folder.as_ref().ok_or_else(|| unavailable(format!("the Secret {name} is missing")))?;
        Secret::read(folder).map(Some).map_err(unavailable)
    }

    fn clients(&self) -> Result<Arc<Clients>> {
        let secret = self.secret()?;
        let mut cached = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(clients) = cached.as_ref().filter(|clients| clients.secret == secret) {
            return Ok(clients.clone());
        }
        let builder = self.builder(secret.as_ref());
        let silence = format!("{}s", SILENCE.as_secs());
        let reader = builder.clone().with_config(client(ClientConfigKey::ReadTimeout), silence);
        // A large object is read for as long as its consumer takes.
        let reader = reader.with_config(client(ClientConfigKey::Timeout), "365d").build()?;
        let writer = builder.with_config(client(ClientConfigKey::Timeout), LONGEST_WRITE).build()?;
        Ok(cached.insert(Arc::new(Clients { secret, reader, writer })).clone())
    }

    fn builder(&self, secret: Option<&Secret>) -> AmazonS3Builder {
        let environment =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut builder = secret.map_or_else(AmazonS3Builder::from_env, |secret| secret.builder(environment));
        if let Some(region) = &self.storage.region {
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = &self.storage.endpoint {
            let plain = endpoint.starts_with("http://");
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint).with_allow_http(plain);
            // Loading the system's roots is slow, and fails in an image that has none.
            if plain && builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some() {
                builder = builder.with_config(client(ClientConfigKey::NoSystemCertificates), "true");
            }
        }
        // One retry hides a pooled connection that the server had closed. Callers wait out the rest.
        let retry = RetryConfig { max_retries: 1, retry_timeout: Duration::from_secs(1), ..RetryConfig::default() };
        let certificates = secret.map(|secret| secret.certificates.clone()).unwrap_or_default();
        builder
            .with_bucket_name(&self.name)
            .with_retry(retry)
            .with_http_connector(EscapeKeys(Connector(certificates)))
            .with_config(client(ClientConfigKey::ConnectTimeout), CONNECT_TIMEOUT)
    }

    fn stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(&AmazonS3) -> BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        match self.clients() {
            Ok(clients) => request(&clients.reader).map_err(plain).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }
}

fn client(key: ClientConfigKey) -> AmazonS3ConfigKey {
    AmazonS3ConfigKey::Client(key)
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::Generic { store: "S3", source: message.into().into() }
}

/// Reduces an error to its cause. The full text has timings and request ids, which would change
/// the job's status with every try, and a server may echo parts of the signature in it.
fn plain(error: Error) -> Error {
    let text = error.to_string();
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let answer = matches!(
        error,
        Error::NotFound { .. } | Error::AlreadyExists { .. } | Error::Precondition { .. } | Error::NotModified { .. }
    );
    match element("Code") {
        // A missing bucket is an outage; only a missing object says something about the data.
        code if answer && code != Some("NoSuchBucket") => error,
        Some(code) => unavailable(format!("{code}: {}", element("Message").unwrap_or_default())),
        None => {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let cause: String = causes.last().map_or(text.clone(), ToString::to_string).chars().take(300).collect();
            let hint = if cause.contains("UnknownIssuer") {
                "; put the server's CA in the Secret, as ca.crt"
            } else if cause.contains("CaUsedAsEndEntity") || cause.contains("UnsupportedCertVersion") {
                "; if the server's certificate is self-signed, put it in the Secret, as ca.crt"
            } else {
                ""
            };
            unavailable(cause + hint)
        }
    }
}

/// Gives a request that sends `bytes` the time that this may take.
async fn write<T>(bytes: usize, request: impl Future<Output = Result<T>>) -> Result<T> {
    let limit = SILENCE + Duration::from_secs(bytes as u64 / SLOWEST_UPLOAD);
    tokio::time::timeout(limit, request).await.map_err(|_| unavailable("operation timed out"))?.map_err(plain)
}

#[async_trait]
impl MultipartStore for Bucket {
    async fn create_multipart(&self, path: &Path) -> Result<MultipartId> {
        write(0, self.clients()?.writer.create_multipart(path)).await
    }

    async fn put_part(&self, path: &Path, id: &MultipartId, index: usize, data: PutPayload) -> Result<PartId> {
        // Up to four parts of a file share the line.
        write(4 * data.content_length(), self.clients()?.writer.put_part(path, id, index, data)).await
    }

    async fn complete_multipart(&self, path: &Path, id: &MultipartId, parts: Vec<PartId>) -> Result<PutResult> {
        // The server may take as long to join the parts as it would to receive one.
        write(PART as usize, self.clients()?.writer.complete_multipart(path, id, parts)).await
    }

    async fn abort_multipart(&self, path: &Path, id: &MultipartId) -> Result<()> {
        write(0, self.clients()?.writer.abort_multipart(path, id)).await
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        write(payload.content_length(), self.clients()?.writer.put_opts(location, payload, options)).await
    }

    async fn put_multipart_opts(&self, at: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        write(0, self.clients()?.writer.put_multipart_opts(at, options)).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.clients()?.reader.get_opts(&unescaped(location), options).await.map_err(plain)
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.stream(|s3| s3.delete_stream(locations))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.stream(|s3| s3.list(prefix))
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        self.stream(|s3| s3.list_with_offset(prefix, offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.clients()?.reader.list_with_delimiter(prefix).await.map_err(plain)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.clients()?.writer.copy_opts(from, to, options).await.map_err(plain)
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}", self.name)
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
