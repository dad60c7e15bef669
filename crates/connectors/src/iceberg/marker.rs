//! The table property that says how far a sink's output is committed. It changes in the commit that adds the snapshot,
//! so the two cannot disagree, and unlike a snapshot it never expires.

use serde::{Deserialize, Serialize};

use super::{error::Error, metadata::Metadata};

const PREFIX: &str = "streamjob.";
const TRANSIENT_MILLIS: u64 = 24 * 3600 * 1000;

/// A property's value, as JSON.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Marker {
    pub checkpoint: u64,
    /// When it was committed, in milliseconds since 1970.
    pub time: u64,
    /// It is of a job without checkpointing, whose every attempt has a lineage of its own and is never resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
}

/// With a `worker`, it is for the rows of that worker that had to be committed by themselves.
pub fn property(lineage: &str, sink: &str, worker: Option<u32>) -> String {
    format!("{PREFIX}{lineage}.{sink}{}", worker.map(|worker| format!(".{worker}")).unwrap_or_default())
}

impl Marker {
    pub fn read(metadata: &Metadata, property: &str) -> Result<Option<Self>, Error> {
        let marker = metadata.properties.get(property).map(|text| serde_json::from_str(text)).transpose();
        marker.map_err(|_| Error::Unusable(format!("its property {property} was changed. Put it back")))
    }

    /// The properties that nothing will ask for again.
    pub fn outdated(metadata: &Metadata, now: u64) -> Vec<&str> {
        let is_outdated = |name: &&str| {
            let marker = Self::read(metadata, name).ok().flatten();
            name.starts_with(PREFIX)
                && marker.is_some_and(|it| it.transient && now.saturating_sub(it.time) > TRANSIENT_MILLIS)
        };
        metadata.properties.keys().map(String::as_str).filter(is_outdated).collect()
    }
}
