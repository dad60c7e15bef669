//! The names of the objects below a job's prefix. They are part of the format.

use object_store::path::Path;
use streamjob_api::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

pub(super) const LOG: &str = "log";
const UPLOADS: &str = "uploads";
/// The folders that hold state files.
pub(super) const FILE_FOLDERS: [&str; 2] = ["state", "imported"];

/// What an object is, going by its name. Objects with other names are left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Object {
    Entry(u64),
    /// Asks that nothing be collected until then.
    Pause(Timestamp),
    /// Shows that this entry was written, should it go missing.
    Marker(u64),
    /// A state file of this claim.
    State(u64),
    /// A state file copied from a savepoint for this claim, which may never have been made.
    Imported(u64),
}

impl Object {
    pub fn at(path: &Path) -> Option<Self> {
        let (folder, name) = path.as_ref().split_once('/')?;
        let number = |text: &str| text.parse::<u64>().ok().filter(|_| text.len() >= 10);
        let leading = |text: &str| number(text.split_once('-')?.0);
        match (folder, name.strip_prefix("pause-")) {
            (LOG, Some(rest)) => Timestamp::from_millisecond(leading(rest)?.try_into().ok()?).ok().map(Self::Pause),
            (LOG, None) => number(name).map(Self::Entry),
            ("marks", _) => number(name).map(Self::Marker),
            ("state", _) => leading(name).map(Self::State),
            ("imported", _) => leading(name).map(Self::Imported),
            _ => None,
        }
    }
}

pub(super) fn entry(number: u64) -> Path {
    format!("{LOG}/{number:010}").into()
}

pub(super) fn pause(until: Timestamp, savepoint: &str) -> Path {
    format!("{LOG}/pause-{:010}-{}", until.as_millisecond(), plain(savepoint)).into()
}

pub(super) fn marker(number: u64) -> Path {
    format!("marks/{number:010}").into()
}

/// Shows that a restore token was acted on, should the entries that say so be lost.
pub(super) fn restore_marker(token: &str) -> Path {
    format!("marks/restore-{:032x}", xxh3_128(token.as_bytes())).into()
}

/// Is created twice, to test that the store refuses the second create.
pub(super) fn probe() -> Path {
    "marks/create-only".into()
}

pub(super) fn state(claim: u64, worker: u32, serial: u64, name: &str) -> Path {
    format!("state/{claim:010}-{worker}-{serial}-{}", plain(name)).into()
}

pub(super) fn imported(claim: u64, token: u64, serial: usize, name: &str) -> Path {
    format!("imported/{claim:010}-{token:016x}-{serial}-{}", plain(name)).into()
}

/// Records the upload `id` of the file at `target`, until that is completed or aborted.
pub(super) fn upload(target: &Path, id: &str) -> Path {
    format!("{UPLOADS}/{target}.{:016x}", xxh3_64(id.as_bytes())).into()
}

/// The file that is being uploaded, if `record` is the record of an upload.
pub(super) fn upload_target(record: &Path) -> Option<Path> {
    Some(record.as_ref().strip_prefix(UPLOADS)?.strip_prefix('/')?.rsplit_once('.')?.0.into())
}

/// A readable form of `name` for use in a path. It need not be unique.
fn plain(name: &str) -> String {
    name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' }).collect()
}
