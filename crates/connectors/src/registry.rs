//! The built-in connectors, and which of them a source, a sink or staged output belongs to.

use std::sync::LazyLock;

use serde::de::{Error, Unexpected};
use streamjob_api::{Failure, Reason, Sink, Source};

use crate::{
    Staged,
    connector::{Connector, SinkFactory, SourceFactory, StagedOutput, StagedVersion},
};

const CONNECTORS: &[&dyn Connector] = &[
    &crate::file::Files,
    &crate::postgres::Postgres,
    &crate::kafka::Kafka,
    &crate::iceberg::Iceberg,
    &crate::stdout::Stdout,
    &crate::datagen::Datagen,
    &crate::blackhole::Blackhole,
];

pub fn source_factory(source: &Source) -> Option<&dyn SourceFactory> {
    CONNECTORS.iter().find_map(|connector| connector.source(source))
}

pub fn sink_factory(sink: &Sink) -> Option<&dyn SinkFactory> {
    CONNECTORS.iter().find_map(|connector| connector.sink(sink))
}

pub fn staged_output(staged: &Staged) -> Result<Box<dyn StagedOutput>, Failure> {
    parse_staged(&staged.meta).map_err(|error| {
        let message = format!(
            "the checkpoint holds output that this release cannot read ({error}). Run the release that wrote it."
        );
        Failure::new(Reason::IncompatibleState, message)
    })
}

fn staged_versions() -> impl Iterator<Item = StagedVersion> {
    CONNECTORS.iter().flat_map(|connector| connector.staged_versions())
}

/// `meta` is `{"<tag>": {...}}`.
fn parse_staged(meta: &serde_json::Value) -> serde_json::Result<Box<dyn StagedOutput>> {
    static TAGS: LazyLock<Vec<&str>> = LazyLock::new(|| staged_versions().map(|version| version.tag).collect());
    let only = meta.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
    let (tag, output) = only.ok_or_else(|| Error::invalid_value(Unexpected::Map, &"map with a single key"))?;
    match staged_versions().find(|version| version.tag == tag) {
        Some(version) => (version.parse)(output),
        None => Err(Error::unknown_variant(tag, &TAGS)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_of_a_later_release_is_refused_by_its_tag() {
        let staged = Staged { meta: serde_json::json!({"filesV9": {}}), files: Vec::new() };
        let failure = staged_output(&staged).err().unwrap();
        assert_eq!(failure.reason, Reason::IncompatibleState);
        assert_eq!(
            failure.message,
            "the checkpoint holds output that this release cannot read (unknown variant `filesV9`, expected one of \
             `filesV1`, `filesV2`, `postgresV1`, `postgresV2`, `kafkaV1`, `kafkaV2`, `icebergV1`). \
             Run the release that wrote it."
        );
    }
}
