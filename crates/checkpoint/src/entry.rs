//! An entry of the log, and its bytes.
//!
//! The first line is `streamjob-log <checksum> <version>`, and JSON follows. The checksum is XXH3-64
//! of everything after it, version included, which tells damage from the work of a later release.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use streamjob_api::{CheckpointSummary, Duration, Records, Timestamp};
use xxhash_rust::xxh3::xxh3_64;

use super::{Part, StateFile};

const MAGIC: &str = "streamjob-log ";
const VERSION: &str = "1";

/// A claim or a commit. The newest entry alone says what the log means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub number: u64,
    pub time: Timestamp,
    pub writer: Writer,
    /// The writer commits nothing after this.
    pub stopped: bool,
    pub history: History,
    /// In a commit, and in a claim that restores a savepoint. Its id is the entry's number.
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Writer {
    pub uid: String,
    pub attempt: u32,
    /// Tells this process's writes from all others.
    pub token: String,
    /// The number of its claim.
    pub claim: u64,
    /// How often it means to commit.
    pub interval: Duration,
}

/// What each entry hands on to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    pub lineage: String,
    /// The checkpoint that the next attempt starts from. None: it starts empty.
    pub resume: Option<u64>,
    /// The number of the newest commit or restore.
    pub reached: u64,
    /// A restore allowed it, and nothing was committed since.
    pub allow_data_loss: bool,
    /// The retained checkpoints, oldest first. A fenced attempt can still write a commit under a
    /// collected number, so one that is not listed here is garbage.
    pub kept: Vec<CheckpointSummary>,
    /// The restore tokens that were acted on.
    pub restores: Vec<String>,
    /// The resources that another has taken this log over from.
    pub superseded: Vec<String>,
}

/// The state of a whole job at one point in its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: u64,
    pub time: Timestamp,
    /// How long the workers took over their parts.
    pub duration: Duration,
    pub parts: Vec<Part>,
}

impl Checkpoint {
    /// The files that it needs, by path. Parts may share one.
    pub fn files(&self) -> BTreeMap<&str, &StateFile> {
        self.parts.iter().flat_map(|part| &part.files).map(|file| (file.path.as_str(), file)).collect()
    }

    pub fn records(&self) -> Records {
        self.parts.iter().map(|part| part.records).sum()
    }

    pub fn summary(&self) -> CheckpointSummary {
        let bytes = self.files().values().map(|file| file.bytes).sum();
        CheckpointSummary { id: self.id, time: self.time, bytes, duration: self.duration }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Unreadable {
    Damaged,
    /// Whole, but in this format.
    Version(String),
}

impl Entry {
    pub fn encode(&self) -> Bytes {
        seal(&format!(" {VERSION}\n{}\n", serde_json::json!(self)))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Unreadable> {
        let text = str::from_utf8(bytes).ok().and_then(|text| text.strip_prefix(MAGIC)?.split_at_checked(16));
        let sealed = text.filter(|(checksum, rest)| *checksum == format!("{:016x}", xxh3_64(rest.as_bytes())));
        let (version, json) = sealed.and_then(|(_, rest)| rest.split_once('\n')).ok_or(Unreadable::Damaged)?;
        match version.trim() {
            VERSION => serde_json::from_str(json).map_err(|_| Unreadable::Damaged),
            other => Err(Unreadable::Version(other.into())),
        }
    }
}

pub(super) fn seal(content: &str) -> Bytes {
    format!("{MAGIC}{:016x}{content}", xxh3_64(content.as_bytes())).into()
}
