//! Where a file sink writes. A file is staged beside its final place as `_<name>.staged`, and
//! publishing renames it. The rename uses the staged file up, so it cannot be published again,
//! wherever a consumer has moved it since.

use std::{path::PathBuf, sync::Arc};

use futures::TryStreamExt;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutPayload, path::Path};
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, FileSink, Hold, Reason, Sink, Storage, is_bucket};
use streamjob_checkpoint::store;
use streamjob_worker::{
    outage::{Waiting, wait_out},
    workload::{Context, Host},
};

use crate::handover::{LastChance, Loss};

/// The files that one worker staged for one checkpoint. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedFiles {
    pub storage: Storage,
    /// The files are `<stem>-000000.<extension>` and so on.
    pub stem: String,
    pub extension: String,
    pub count: u32,
}

impl StagedFiles {
    /// Whether a sink with this `spec` writes to the place that they were staged in.
    pub fn are_for(&self, spec: &FileSink, context: &Context) -> bool {
        locate(spec, context)
            .is_ok_and(|place| place.url == self.storage.url && place.endpoint == self.storage.endpoint)
    }
}

pub fn file_name(stem: &str, index: u32, extension: &str) -> String {
    format!("{stem}-{index:06}.{extension}")
}

fn staged_path(name: &str) -> Path {
    Path::from(format!("_{name}.staged"))
}

/// The sink's place, with a folder as an absolute URL, since another job starts paths elsewhere.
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

pub struct Folder {
    pub storage: Storage,
    store: Arc<dyn ObjectStore>,
    host: Arc<dyn Host>,
    who: String,
}

impl Folder {
    fn open(storage: Storage, who: String, context: &Context) -> Result<Self, Failure> {
        Ok(Self { store: store::open(&storage, &context.order.site)?, storage, host: context.host.clone(), who })
    }

    fn local(&self) -> Option<PathBuf> {
        url::Url::parse(&self.storage.url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    async fn patiently<T, F: Future<Output = Result<T, Error>>>(&self, op: impl Fn() -> F) -> T {
        let op = || async { op().await.map_err(|error| format!("{}: {error}", self.storage.url)) };
        wait_out(&*self.host, &self.who, Hold::SINK_UNAVAILABLE, op).await
    }

    async fn exists(&self, path: &Path) -> Result<bool, Error> {
        match self.store.head(path).await {
            Err(Error::NotFound { .. }) => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Returns false if the file is neither staged nor published.
    async fn reveal(&self, name: &str) -> Result<bool, Error> {
        let (staged, published) = (staged_path(name), Path::from(name));
        // In a bucket a rename is a copy and a delete. Copying again would announce the file again.
        let done = self.exists(&published).await?;
        match if done { self.store.delete(&staged).await } else { self.store.rename(&staged, &published).await } {
            Ok(()) => Ok(true),
            Err(Error::NotFound { .. }) => Ok(done),
            Err(error) => Err(error),
        }
    }

    /// Waits until the sink's place can be reached, changing nothing.
    pub async fn reach(sink: &Sink, spec: &FileSink, context: &Context) -> Result<Self, Failure> {
        let folder = Self::open(locate(spec, context)?, format!("sink {}", sink.name), context)?;
        let Some(path) = folder.local() else {
            let nothing = Path::from("_probe");
            folder.patiently(|| folder.store.list_with_delimiter(Some(&nothing))).await;
            return Ok(folder);
        };
        let writable = || async {
            let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path);
            let access = nix::unistd::access(nearest, nix::unistd::AccessFlags::W_OK);
            let access = if nearest.is_dir() { access } else { Err(nix::Error::ENOTDIR) };
            access.map_err(|error| format!("cannot write to {}: {}", nearest.display(), error.desc()))
        };
        wait_out(&*folder.host, &folder.who, Hold::SINK_UNAVAILABLE, writable).await;
        Ok(folder)
    }

    /// So that a job without output leaves an empty folder. The first write reports any error.
    pub fn create(&self) {
        self.local().map(std::fs::create_dir_all);
    }

    pub async fn stage(&self, name: &str, content: PutPayload) {
        let path = staged_path(name);
        self.patiently(|| self.store.put(&path, content.clone())).await;
    }

    pub async fn publish_file(&self, name: &str) {
        if !self.patiently(|| self.reveal(name)).await {
            tracing::warn!("{}: {name} is no longer staged, so it counts as published and moved away", self.who);
        }
    }

    pub async fn publish(&self, files: &StagedFiles) {
        for index in 0..files.count {
            self.publish_file(&file_name(&files.stem, index, &files.extension)).await;
        }
    }

    /// Publishes `files` up to the first that keeps failing, and gives up the rest.
    async fn publish_or_give_up(&self, files: &StagedFiles) {
        for index in 0..files.count {
            let name = file_name(&files.stem, index, &files.extension);
            let (mut last_chance, mut waiting) = (LastChance::default(), Waiting::new(&*self.host, &self.who));
            let url = &self.storage.url;
            loop {
                match self.reveal(&name).await {
                    Ok(true) => break,
                    Ok(false) => {
                        let what =
                            format!("gave up the file {name} for {url}, unless it was published and moved: it is gone");
                        break self.host.give_up(what);
                    }
                    Err(error) if last_chance.is_over(true) => {
                        return self.host.give_up(format!(
                            "gave up {} of the files {}-* that were staged for {url}, unless they were published \
                             before: {error}",
                            files.count - index,
                            files.stem
                        ));
                    }
                    Err(error) => {
                        waiting.pause(Hold::new(Hold::SINK_UNAVAILABLE, format!("{}: {error}", self.who))).await
                    }
                }
            }
        }
    }

    /// Whether `files` were staged here. The same URL at another endpoint is the same place only
    /// if the files show it.
    pub async fn is_place_of(&self, files: &StagedFiles) -> bool {
        let first = file_name(&files.stem, 0, &files.extension);
        let here =
            || async { Ok(self.exists(&staged_path(&first)).await? || self.exists(&first.as_str().into()).await?) };
        files.storage.url == self.storage.url
            && (files.storage.endpoint == self.storage.endpoint || self.patiently(here).await)
    }

    /// Removes garbage among the files whose names start with `prefix`.
    pub async fn remove(&self, prefix: &str, is_garbage: impl Fn(&str) -> bool) -> std::io::Result<()> {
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
        // S3 lists in order, which spares a walk over all that was ever published.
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

/// Publishes in a place of its own, which the Secret `secret_name` opens.
pub async fn publish_elsewhere(
    files: &StagedFiles,
    secret_name: Option<String>,
    loss: Loss,
    context: &Context,
) -> Result<(), Failure> {
    let who = format!("the earlier sink at {}", files.storage.url);
    let folder = Folder::open(Storage { secret_name, ..files.storage.clone() }, who, context)?;
    match loss {
        Loss::IfGone => folder.publish_or_give_up(files).await,
        Loss::IfUnfit | Loss::Never => folder.publish(files).await,
    }
    Ok(())
}
