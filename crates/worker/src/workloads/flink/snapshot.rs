//! A checkpoint or a savepoint of Flink's: a folder whose `_metadata` is written last.

use std::sync::Arc;

use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};
use streamjob_api::{CheckpointSummary, Duration, Failure, Storage, Timestamp, protocol::Site};
use streamjob_checkpoint::{Error, store};

pub const METADATA: &str = "_metadata";
const MAGIC: [u8; 4] = [0x49, 0x60, 0x67, 0x2d];
/// The magic number, the format's version and the checkpoint's id.
const HEADER: u64 = 16;
/// In these versions the file ends with the snapshot's kind, as a serialised Java object whose last
/// field is one of these constants. The file has no checksum, so that is all that shows it is whole.
const KNOWN_VERSIONS: std::ops::RangeInclusive<u32> = 4..=6;
const FINAL_CONSTANTS: [&str; 6] = ["FORWARD_BACKWARD", "FORWARD", "NO_SHARING", "NONE", "SUSPEND", "TERMINATE"];

pub type Result<T> = std::result::Result<T, Error>;

/// A folder in a store.
#[derive(Clone)]
pub struct Place {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    pub url: String,
}

/// The names in a folder.
pub struct Listing {
    pub folders: Vec<String>,
    pub files: Vec<ObjectMeta>,
}

impl Listing {
    pub fn file(&self, name: &str) -> Option<&ObjectMeta> {
        self.files.iter().find(|file| file.location.filename() == Some(name))
    }
}

#[derive(Clone)]
pub struct Snapshot {
    pub place: Place,
    /// Its `bytes` are those of its own folder, and its `duration` is not known.
    pub summary: CheckpointSummary,
    /// Continues a sentence that starts with the metadata file.
    pub damage: Option<&'static str>,
}

impl Place {
    pub fn open(storage: &Storage, site: &Site) -> std::result::Result<Self, Failure> {
        let url = storage.url.trim_end_matches('/').into();
        Ok(Self { store: store::open(storage, site)?, path: Path::default(), url })
    }

    pub fn child(&self, path: &str) -> Self {
        let below = path.split('/').fold(self.path.clone(), Path::join);
        Self { store: self.store.clone(), path: below, url: format!("{}/{path}", self.url) }
    }

    pub fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }

    /// The folder on this machine, unless it is in a bucket.
    pub fn local(&self) -> Option<std::path::PathBuf> {
        url::Url::parse(&self.url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    /// Flink takes a path as it stands, without decoding it.
    pub fn for_flink(&self) -> String {
        self.local().map_or(self.url.clone(), |folder| format!("file://{}", folder.display()))
    }

    pub fn outage(&self) -> impl Fn(object_store::Error) -> Error + '_ {
        |error| Error::Outage(format!("{}: {error}", self.url))
    }

    pub async fn list(&self) -> Result<Listing> {
        let found = self.store.list_with_delimiter(Some(&self.path)).await.map_err(self.outage())?;
        let folders = found.common_prefixes.iter().filter_map(|folder| Some(folder.filename()?.into()));
        Ok(Listing { folders: folders.collect(), files: found.objects })
    }

    pub async fn read(&self, name: &str) -> Result<bytes::Bytes> {
        let read = async { self.store.get(&self.child(name).path).await?.bytes().await };
        read.await.map_err(self.outage())
    }

    pub async fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.store.put(&self.child(name).path, bytes.into()).await.map(drop).map_err(self.outage())
    }

    /// The snapshot in this folder, unless Flink never completed it.
    pub async fn snapshot(&self) -> Result<Option<Snapshot>> {
        let listing = self.list().await?;
        let Some(file) = listing.file(METADATA) else { return Ok(None) };
        let (head, tail) = (0..HEADER, file.size.saturating_sub(32)..file.size);
        let (id, damage) = if file.size < HEADER {
            (None, Some("is cut short"))
        } else {
            match self.store.get_ranges(&file.location, &[head, tail]).await {
                Ok(ends) => parse_ends(&ends[0], &ends[1]),
                // A running job has just replaced it with a newer one.
                Err(object_store::Error::NotFound { .. }) => return Ok(None),
                Err(error) => return Err(self.outage()(error)),
            }
        };
        let named = self.name().strip_prefix("chk-").and_then(|id| id.parse().ok());
        let summary = CheckpointSummary {
            // A savepoint that has lost its id may well be the newest.
            id: named.or(id).unwrap_or(u64::MAX),
            time: Timestamp::from_millisecond(file.last_modified.timestamp_millis()).unwrap_or_default(),
            bytes: listing.files.iter().map(|file| file.size).sum(),
            duration: Duration::ZERO,
        };
        Ok(Some(Snapshot { place: self.clone(), summary, damage }))
    }

    /// The snapshots in the folders of this one, oldest first.
    pub async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let mut found = Vec::new();
        for name in self.list().await?.folders {
            if name.starts_with("chk-") || name.starts_with("savepoint-") {
                found.extend(self.child(&name).snapshot().await?);
            }
        }
        found.sort_by_key(|snapshot| snapshot.summary.id);
        Ok(found)
    }
}

/// The id and the damage that the two ends of a metadata file show.
fn parse_ends(head: &[u8], tail: &[u8]) -> (Option<u64>, Option<&'static str>) {
    let fields = head.strip_prefix(&MAGIC).and_then(<[u8]>::split_first_chunk);
    let Some((version, id)) = fields else { return (None, Some("is not Flink's metadata")) };
    let ends_with = |word: &str| tail.ends_with(&[&[b't', 0, word.len() as u8], word.as_bytes()].concat());
    let whole = !KNOWN_VERSIONS.contains(&u32::from_be_bytes(*version)) || FINAL_CONSTANTS.into_iter().any(ends_with);
    (id.try_into().ok().map(u64::from_be_bytes), (!whole).then_some("is cut short"))
}
