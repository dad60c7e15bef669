//! What a pipeline puts in a worker's part of a checkpoint. Later releases must read all of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use streamjob_api::Failure;
use streamjob_checkpoint::StateFile;
use streamjob_connectors::Positions;
use streamjob_sql::{Definitions, StateLayout, StateSpec};
use streamjob_worker::{
    crashed,
    workload::{Barrier, Context},
};

use crate::{errors::RecentSkips, sink::StagedOutput};

pub const VERSION: u32 = 1;
/// A longer description goes in a file, so that the log's entries stay small.
const INLINE_BYTES: usize = 4 << 10;

/// A part's `meta`: the description itself, or the name of the file that holds it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub pipeline_version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// Sources and states are under their names in lower case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Saved {
    pub lineage: String,
    pub sources: BTreeMap<String, SavedSource>,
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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedState {
    pub fingerprint: String,
    /// The first release saved none.
    #[serde(default, skip_serializing_if = "Definitions::is_empty")]
    pub definitions: Definitions,
    /// Oldest first.
    pub files: Vec<String>,
    /// Windows that start before this have been emitted, though `files` may still hold them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_from: Option<i64>,
}

impl SavedState {
    pub fn new(spec: &StateSpec, files: Vec<String>, open_from: Option<i64>) -> Self {
        Self { fingerprint: spec.fingerprint.clone(), definitions: spec.definitions.clone(), files, open_from }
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

    /// The part's `meta`, and the file that it needs, if any.
    pub async fn store(
        &self,
        barrier: Barrier,
        context: &Context,
    ) -> Result<(serde_json::Value, Option<StateFile>), Failure> {
        let bytes = serde_json::to_vec(self).map_err(crashed)?;
        let name = format!("pipeline-{}-{}.json", context.worker, barrier.id);
        let file =
            if bytes.len() > INLINE_BYTES { Some(context.host.write_state(&name, bytes.into()).await?) } else { None };
        let saved = file.is_none().then(|| serde_json::json!(self));
        let meta = Meta { pipeline_version: VERSION, saved, file: file.as_ref().map(|file| file.name.clone()) };
        Ok((serde_json::json!(meta), file))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
