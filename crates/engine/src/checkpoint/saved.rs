//! What a pipeline puts in a worker's part of a checkpoint. Later releases must read all of it.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use streamjob_api::{Failure, Reason};
use streamjob_checkpoint::{Part, StateFile};
use streamjob_connectors::Positions;
use streamjob_sql::{Definitions, StateLayout, StateSpec};
use streamjob_state::SavedTable;
use streamjob_worker::{
    crashed,
    workload::{Barrier, Context},
};

use crate::{errors::RecentSkips, sink::StagedOutput};

const VERSION: u32 = 2;
/// A longer description goes in a file, so that the log's entries stay small.
const INLINE_BYTES: usize = 4 << 10;

/// A part's `meta`: the description itself, or the name of the file that holds it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    pipeline_version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    saved: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

/// Sources and states are under their names in lower case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Saved {
    pub lineage: String,
    pub sources: BTreeMap<String, SavedSource>,
    /// Only those with anything discovered. They have no positions, so an edit may drop them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lookup_tables: BTreeMap<String, SavedSource>,
    pub states: BTreeMap<String, SavedState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<SavedOutput>,
    #[serde(skip_serializing_if = "RecentSkips::is_empty")]
    pub recent_skips: RecentSkips,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SavedSource {
    /// Absent for files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub positions: Positions,
    /// Kafka's `startFrom` when the positions were first saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<String>,
    /// The latest event time of each partition that has not ended, in microseconds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub event_times: BTreeMap<String, i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_event_time: Option<i64>,
    /// With `advanceAfter`: when its last record came, by the clock, and the event time that the clock has moved it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_record_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advanced_to: Option<i64>,
    /// Whether the worker has read its share of the first snapshot.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_snapshot: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovered: Option<Discovered>,
}

/// What a source's spec leaves out, as it was found when the source first started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Discovered {
    /// As `schema` would list them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary_key: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedState {
    pub fingerprint: String,
    /// The first release saved none.
    #[serde(default, skip_serializing_if = "Definitions::is_empty")]
    pub definitions: Definitions,
    /// By name. The first has the state's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, SavedTable>,
    /// In version 1, which had no `tables`: the key files, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// In version 1: windows that start before this have been emitted, though `files` may still hold them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_from: Option<i64>,
}

impl SavedState {
    /// It has no tables yet.
    pub fn new(StateSpec { fingerprint, definitions, .. }: &StateSpec) -> Self {
        let (fingerprint, definitions) = (fingerprint.clone(), definitions.clone());
        Self { fingerprint, definitions, tables: BTreeMap::new(), files: Vec::new(), open_from: None }
    }
}

/// A sink's staged rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedOutput {
    pub sink: String,
    pub dead_letter: bool,
    pub meta: serde_json::Value,
    pub files: Vec<String>,
}

impl From<&StagedOutput> for SavedOutput {
    fn from(StagedOutput { sink, is_dead_letter, staged }: &StagedOutput) -> Self {
        let files = staged.files.iter().map(|file| file.name.clone()).collect();
        Self { sink: sink.clone(), dead_letter: *is_dead_letter, meta: staged.meta.clone(), files }
    }
}

impl Saved {
    pub fn layout(&self) -> StateLayout {
        StateLayout::new(
            self.sources.iter().map(|(name, source)| (name.clone(), source.origin.clone())),
            self.states.iter().map(|(name, state)| (name, &state.fingerprint, &state.definitions)),
        )
    }

    /// The description in `part`. `read` gets the file that holds it, if one does.
    pub async fn read<'a, F: Future<Output = Result<Bytes, Failure>>>(
        part: &'a Part,
        read: impl FnOnce(&'a StateFile) -> F,
    ) -> Result<Self, Failure> {
        let other = |what: &str| {
            let way_out = "or start over with `spec.restore: {token: <new>, from: Empty}`";
            Failure::new(Reason::IncompatibleState, format!("the checkpoint was written by {what}, {way_out}."))
        };
        let meta = Meta::deserialize(&part.meta).map_err(|_| other("a program, not a pipeline. Undo the edit"))?;
        if meta.pipeline_version > VERSION {
            return Err(other("a later release of streamjob. Run that release"));
        }
        let saved = match meta.file {
            Some(name) => serde_json::from_slice(&read(file(part, &name)?).await?),
            None => serde_json::from_value(meta.saved.unwrap_or_default()),
        };
        saved.map_err(damaged)
    }

    /// The part's `meta`. `last` is the file that it needs, if any, and stays from one checkpoint to the next.
    pub async fn store(
        &self,
        last: &mut Option<DescriptionFile>,
        barrier: Barrier,
        context: &Context,
    ) -> Result<serde_json::Value, Failure> {
        let bytes = Bytes::from(serde_json::to_vec(self).map_err(crashed)?);
        if bytes.len() <= INLINE_BYTES {
            *last = None;
        } else if last.as_ref().is_none_or(|last| last.bytes != bytes) {
            let name = format!("pipeline-{}-{}.json", context.worker, barrier.id);
            *last = Some(DescriptionFile { file: context.host.write_state(&name, bytes.clone()).await?, bytes });
        }
        let file = last.as_ref().map(|last| last.file.name.clone());
        let saved = file.is_none().then(|| serde_json::json!(self));
        Ok(serde_json::json!(Meta { pipeline_version: VERSION, saved, file }))
    }
}

/// A description that is too long for the log. An idle job names the same one again.
pub struct DescriptionFile {
    pub file: StateFile,
    bytes: Bytes,
}

fn damaged(what: impl std::fmt::Display) -> Failure {
    let way_out = "Restore an earlier one with `spec.restore: {token: <new>, from: Checkpoint, checkpoint: <id>}`.";
    Failure::new(Reason::CheckpointDamaged, format!("the checkpoint cannot be read: {what}. {way_out}"))
}

pub fn lacks(name: &str) -> Failure {
    damaged(format_args!("it lacks the file {name}"))
}

pub fn file<'a>(part: &'a Part, name: &str) -> Result<&'a StateFile, Failure> {
    part.files.iter().find(|file| file.name == name).ok_or_else(|| lacks(name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_silent_source_and_a_lookup_table_always_read_the_same() {
        let golden = json!({
            "lineage": "l1",
            "sources": {"t": {"positions": {}, "lastRecordAt": 5, "advancedTo": 90, "hasSnapshot": true}},
            "lookupTables": {"u": {"positions": {}, "discovered": {"columns": "id INT"}}},
            "states": {},
        });
        assert_eq!(json!(Saved::deserialize(&golden).unwrap()), golden);
    }

    #[test]
    fn a_description_of_version_1_always_reads_the_same() {
        let golden = json!({
            "lineage": "l1",
            "sources": {"t": {"origin": "the topic a", "positions": {"0": 7}, "eventTimes": {"0": 60}, "latestEventTime": 90}},
            "states": {"s": {"fingerprint": "count(*) by ()", "files": ["keys-1-0-1-2"], "openFrom": 30}},
            "outputs": [{"sink": "out", "deadLetter": false, "meta": {"any": 1}, "files": ["rows"]}],
            "recentSkips": {"36000": 2},
        });
        assert_eq!(json!(Saved::deserialize(&golden).unwrap()), golden);
    }
}
