//! Where a file sink writes. A file is staged at the top of the sink's folder as `_<name>.staged`, and publishing
//! renames it. After the rename the staged file is gone, so it cannot be published again, even if a
//! consumer has moved the published one away.

use std::{convert::Infallible, path::PathBuf, sync::Arc};

use arrow::array::RecordBatch;
use futures::{TryStreamExt, stream::BoxStream};
use object_store::{Error, ObjectStore, ObjectStoreExt, PutPayload, path::Path};
use streamjob_api::{BucketService, Failure, FileSink, Hold, Reason, Sink, Storage, is_bucket};
use streamjob_checkpoint::store;
use streamjob_worker::{
    outage::{self, Waiting, wait_out},
    workload::{Context, Host},
};

use super::output_name::{file_name, is_of_earlier_attempt};
use crate::{
    data_loss::GracePeriod,
    format::FileEncoder,
    upload::{UploadError, upload},
};

/// How many small requests to a folder run side by side.
pub const REQUESTS_AT_ONCE: usize = 16;

/// See [`StagedOutput::secret_of`](crate::connector::StagedOutput::secret_of).
pub fn secret_of<'a>(storage: &Storage, sink: &'a Sink, context: &Context) -> Option<Option<&'a str>> {
    let spec = sink.file.as_ref()?;
    let place = locate(spec, context).ok()?;
    (place.url == storage.url && is_same_server(&place, storage)).then_some(spec.secret_name.as_deref())
}

/// An `az://` URL names no account. Without an endpoint, another Secret may mean another account's container.
fn is_same_server(one: &Storage, other: &Storage) -> bool {
    let is_in_secret = BucketService::of(&one.url) == Some(BucketService::Azure) && one.endpoint.is_none();
    one.endpoint == other.endpoint && (!is_in_secret || one.secret_name == other.secret_name)
}

fn staged_path(name: &str) -> Path {
    Path::from(format!("_{name}.staged"))
}

/// Where the sink writes. A local folder becomes an absolute URL, since the job that publishes staged files
/// may resolve relative paths from another folder.
fn locate(spec: &FileSink, context: &Context) -> Result<Storage, Failure> {
    if is_bucket(&spec.path) {
        return Ok(spec.storage());
    }
    let folder = std::path::absolute(context.order.site.base_dir.join(&spec.path)).ok();
    // Parsing once more resolves `..`.
    let url = folder.and_then(|folder| url::Url::parse(url::Url::from_file_path(folder).ok()?.as_str()).ok());
    let url = url.ok_or_else(|| Failure::new(Reason::InvalidSpec, format!("{}: not a usable path", spec.path)))?;
    Ok(Storage { url: url.into(), ..Storage::default() })
}

#[derive(Clone)]
pub struct Folder {
    pub storage: Storage,
    store: Arc<dyn ObjectStore>,
    host: Arc<dyn Host>,
    /// Names the sink in messages.
    who: String,
    hold_key: String,
}

impl Folder {
    fn open(storage: Storage, who: String, context: &Context) -> Result<Self, Failure> {
        let store = store::open(&storage, &context.order.site)?;
        Ok(Self { store, storage, host: context.host.clone(), hold_key: who.clone(), who })
    }

    /// The folder that the files `stem` were staged in, for a sink that no longer writes there.
    pub fn of_earlier_sink(
        storage: &Storage,
        secret: Option<String>,
        stem: &str,
        context: &Context,
    ) -> Result<Self, Failure> {
        let who = format!("the earlier sink at {}", storage.url);
        Ok(Self::open(Storage { secret_name: secret, ..storage.clone() }, who, context)?.with_hold_key(stem))
    }

    /// The same folder for another task, whose outages are reported apart. Otherwise the task that
    /// first gets through would clear the hold of one that still waits.
    pub fn with_hold_key(&self, task: &str) -> Self {
        Self { hold_key: format!("{}, {task}", self.who), ..self.clone() }
    }

    fn local(&self) -> Option<PathBuf> {
        url::Url::parse(&self.storage.url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    /// Tries `op` until it works, and holds meanwhile.
    async fn retry<T, F: Future<Output = Result<T, Error>>>(&self, op: impl Fn() -> F) -> T {
        let hold = |error| Ok::<_, Infallible>(self.hold(&error));
        let Ok(value) = outage::retry(&*self.host, &self.hold_key, op, hold).await;
        value
    }

    fn hold(&self, error: &Error) -> Hold {
        Hold::new(Hold::SINK_UNAVAILABLE, format!("{}: {}: {error}", self.who, self.storage.url))
    }

    async fn exists(&self, path: &Path) -> Result<bool, Error> {
        match self.store.head(path).await {
            Err(Error::NotFound { .. }) => Ok(false),
            found => found.map(|_| true),
        }
    }

    pub async fn has(&self, path: &str) -> bool {
        self.retry(|| async { self.exists(&Path::parse(path)?).await }).await
    }

    /// Creates an empty file, unless it is there.
    pub async fn mark(&self, path: &str) {
        if !self.has(path).await {
            self.retry(|| async { self.store.put(&Path::parse(path)?, PutPayload::new()).await }).await;
        }
    }

    /// Waits until a file can be written. If that keeps failing, gives up the files `stem` and returns false.
    pub async fn reach_or_give_up(&self, stem: &str) -> bool {
        let probe = staged_path(&format!("{stem}-probe"));
        let write = || async {
            self.store.put(&probe, PutPayload::new()).await?;
            self.store.delete(&probe).await
        };
        let (mut grace_period, mut waiting) = (GracePeriod::default(), Waiting::new(&*self.host, &self.hold_key));
        while let Err(error) = write().await {
            if grace_period.is_over(true) {
                let url = &self.storage.url;
                self.host.give_up(format!(
                    "gave up the files {stem}-* and the rows that waited for {url}, unless they were published before: {error}"
                ));
                return false;
            }
            waiting.pause(self.hold(&error)).await;
        }
        true
    }

    /// `partition` is empty or ends in a slash. Returns false if the file is neither staged nor published.
    async fn rename_staged(&self, partition: &str, name: &str) -> Result<bool, Error> {
        let (staged, published) = (staged_path(name), Path::parse(format!("{partition}{name}"))?);
        // In a bucket a rename is a copy and a delete. Copying again would notify the bucket's consumers of
        // the file a second time.
        let done = self.exists(&published).await?;
        match if done { self.store.delete(&staged).await } else { self.store.rename(&staged, &published).await } {
            Ok(()) => Ok(true),
            Err(Error::NotFound { .. }) => Ok(done),
            Err(error) => Err(error),
        }
    }

    /// Waits until the sink's place can be reached, changing nothing.
    pub async fn wait_until_writable(sink: &Sink, spec: &FileSink, context: &Context) -> Result<Self, Failure> {
        let folder = Self::open(locate(spec, context)?, format!("sink {}", sink.name), context)?;
        let Some(path) = folder.local() else {
            let nothing = Path::from("_probe");
            folder.retry(|| folder.store.list_with_delimiter(Some(&nothing))).await;
            return Ok(folder);
        };
        let writable = || async {
            let path = path.clone();
            tokio::task::spawn_blocking(move || check_writable(&path)).await.map_err(|error| error.to_string())?
        };
        wait_out(&*folder.host, &folder.who, Hold::SINK_UNAVAILABLE, writable).await;
        Ok(folder)
    }

    /// Creates a local folder, so that a job without output leaves an empty one. The first write reports any error.
    pub async fn create(&self) {
        if let Some(folder) = self.local() {
            tokio::fs::create_dir_all(folder).await.ok();
        }
    }

    pub async fn stage(&self, name: &str, content: PutPayload) {
        let path = staged_path(name);
        self.retry(|| self.store.put(&path, content.clone())).await;
    }

    /// Encodes `rows` into a staged file of at most about `max_bytes`, and returns its size.
    pub async fn try_stage_rows(
        &self,
        name: &str,
        encoder: Box<dyn FileEncoder>,
        rows: &mut BoxStream<'_, Result<RecordBatch, Failure>>,
        max_bytes: u64,
        context: &Context,
    ) -> Result<u64, UploadError> {
        Ok(upload(self.store.clone(), staged_path(name), encoder, rows, max_bytes, context).await?.bytes)
    }

    /// Tries `once` for as long as it fails by an outage, and holds meanwhile.
    pub async fn retry_upload<T, F: Future<Output = Result<T, UploadError>>>(
        &self,
        once: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let classify = |error| match error {
            UploadError::Outage(error) => Ok(self.hold(&error)),
            UploadError::Failed(failure) => Err(failure),
        };
        outage::retry(&*self.host, &self.hold_key, once, classify).await
    }

    pub async fn publish_file(&self, partition: &str, name: &str) {
        if !self.retry(|| self.rename_staged(partition, name)).await {
            tracing::warn!("{}: {name} is no longer staged, so it counts as published and moved away", self.who);
        }
        self.host.progress();
    }

    /// Publishes the `count` files of `stem` up to the first that keeps failing, and gives up the rest.
    pub async fn publish_or_give_up(&self, stem: &str, extension: &str, count: u32) {
        for index in 0..count {
            let name = file_name(stem, index, extension);
            let (mut grace_period, mut waiting) = (GracePeriod::default(), Waiting::new(&*self.host, &self.hold_key));
            let url = &self.storage.url;
            loop {
                match self.rename_staged("", &name).await {
                    Ok(true) => break,
                    Ok(false) => {
                        let what =
                            format!("gave up the file {name} for {url}, unless it was published and moved: it is gone");
                        break self.host.give_up(what);
                    }
                    Err(error) if grace_period.is_over(true) => {
                        return self.host.give_up(format!(
                            "gave up {} of the files {stem}-* that were staged for {url}, unless they were published \
                             before: {error}",
                            count - index
                        ));
                    }
                    Err(error) => {
                        waiting.pause(Hold::new(Hold::SINK_UNAVAILABLE, format!("{}: {error}", self.who))).await
                    }
                }
            }
        }
    }

    /// Whether `storage` is this folder. The same URL at another server is the same place only if the `first` file
    /// that was staged there, given by its partition and name, shows it.
    pub async fn is_place_of(&self, storage: &Storage, first: Option<(&str, String)>) -> bool {
        let is_here = async {
            let Some((partition, name)) = first else { return true };
            self.has(staged_path(&name).as_ref()).await || self.has(&format!("{partition}{name}")).await
        };
        storage.url == self.storage.url && (is_same_server(storage, &self.storage) || is_here.await)
    }

    /// Removes what earlier attempts of this lineage staged. Another lineage's files may yet be
    /// needed: by another job in the same folder, or by a restore of its last checkpoint. What
    /// this attempt's writers are staging meanwhile has this attempt's claim, and so is left alone.
    pub async fn sweep(&self, sink: &str, context: &Context) {
        let is_garbage = |name: &str| is_of_earlier_attempt(name, sink, context);
        if context.worker == 0
            && let Err(error) = self.remove(&format!("_{}-", context.lineage), is_garbage).await
        {
            tracing::warn!("sink {sink}: cannot remove what earlier attempts left unpublished: {error}");
        }
    }

    /// Removes garbage among the files whose names start with `prefix`.
    async fn remove(&self, prefix: &str, is_garbage: impl Fn(&str) -> bool) -> std::io::Result<()> {
        // The store's listing leaves out the temporary files of writes that were cut short.
        if let Some(folder) = self.local() {
            let mut entries = tokio::fs::read_dir(folder).await?;
            while let Some(entry) = entries.next_entry().await? {
                if entry.file_name().to_str().is_some_and(|name| name.starts_with(prefix) && is_garbage(name)) {
                    tokio::fs::remove_file(entry.path()).await?;
                }
            }
            return Ok(());
        }
        // A bucket lists keys in order, so this can stop after the prefix and need not list every published file.
        let mut listing = self.store.list_with_offset(None, &Path::from(prefix));
        while let Some(object) = listing.try_next().await?.filter(|object| object.location.as_ref().starts_with(prefix))
        {
            if is_garbage(object.location.as_ref()) {
                self.store.delete(&object.location).await?;
            }
        }
        Ok(())
    }
}

/// Whether files can be made in the folder `path`, which need not exist yet.
fn check_writable(path: &std::path::Path) -> Result<(), String> {
    let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    let access = nix::unistd::access(nearest, nix::unistd::AccessFlags::W_OK);
    let access = if nearest.is_dir() { access } else { Err(nix::Error::ENOTDIR) };
    access.map_err(|error| format!("cannot write to {}: {}", nearest.display(), error.desc()))
}
