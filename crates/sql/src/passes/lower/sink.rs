//! Lowers the sinks.

use std::collections::BTreeSet;

use streamjob_api::{Dialect, Invalid, OnError, Pipeline, Sink, require};
use streamjob_batch::Shape;

use super::changes;
use crate::{
    graph::Graph,
    plan::{Consolidate, SINK_STATE, SinkPlan},
    schema::{dead_letter_schema, find_column},
    stream::{ChangelogMode, Stream},
};

/// `field` is the sink's path in the manifest.
pub fn sink(graph: &mut Graph, spec: &Sink, input: &Stream, dialect: Dialect, field: &str) -> Result<(), Invalid> {
    let (unique, shape) = (input.properties.change_key().map(Vec::from), input.shape());
    let kind = match (&spec.kafka, &spec.iceberg) {
        (Some(_), _) => "kafka",
        (_, Some(_)) => "iceberg",
        _ => "postgres",
    };
    let key_field = format!("{field}.{kind}.key");
    let own_key = || {
        let columns =
            |names: &[String]| names.iter().map(|name| find_column(&input.schema, name, &key_field)).collect();
        spec.key().map(columns).transpose() as Result<Option<Vec<_>>, Invalid>
    };
    if spec.needs_watermark()
        && let Some(source) = graph
            .sources(input.node)
            .into_iter()
            .map(|it| &graph.plan.sources[it].spec)
            .find(|it| it.event_time.is_none())
    {
        let problem = format!("needs a watermark; give source `{}` an eventTime", source.name);
        return Err(Invalid::new(format!("{field}.file.successFile"), problem));
    }
    // One commit must not hold two rows of a key, since its deletes apply only to earlier commits.
    let exchange_key = match spec.iceberg {
        // In the order of the columns, so that listing them in another moves no key to another worker.
        Some(_) => own_key()?.or_else(|| unique.clone()).map(|key| BTreeSet::from_iter(key).into_iter().collect()),
        None => None,
    };
    // Flink upserts by a table's primary key, whatever the query's own key is.
    let is_other_key =
        |key: Vec<usize>| unique.as_ref().is_some_and(|it| BTreeSet::from_iter(it) != BTreeSet::from_iter(&key));
    let mut input = input.clone();
    if dialect == Dialect::Flink
        && input.properties.changelog == ChangelogMode::Updating
        && spec.envelope.is_none()
        && own_key()?.is_some_and(is_other_key)
    {
        input = changes::normalize_updates(graph, &spec.name, format!("{SINK_STATE}{}#rows", spec.name), input, None);
    }
    let (input, is_listing) = (&input, spec.file.is_some() || spec.stdout.is_some());
    let (node, shape) = match input.properties.changelog {
        ChangelogMode::Retracting if spec.blackhole.is_some() => {
            (changes::envelope(graph, &spec.name, input.clone(), &[]), shape)
        }
        _ if spec.envelope.is_some() => {
            (changes::envelope(graph, &spec.name, input.clone(), &own_key()?.unwrap_or_default()), shape)
        }
        ChangelogMode::Retracting if is_listing && input.properties.keeps_keys => {
            let key = unique.unwrap_or_default();
            let plan = Consolidate { exchange_key: key.clone(), key, keeps_retractions: false };
            (changes::consolidate(graph, &spec.name, input.clone(), plan).node, shape)
        }
        ChangelogMode::Retracting => {
            require(
                !is_listing,
                format!("{field}.envelope"),
                "its rows can be deleted, which a file or stdout cannot show; set `envelope: Debezium`",
            )?;
            // A snapshot is read anew after a crash, and lacks the rows that were deleted meanwhile.
            let reads_table = graph.plan.sources.iter().map(|source| &source.spec).any(|source| {
                source.postgres.is_some()
                    && input.lineages.iter().any(|it| it.source().eq_ignore_ascii_case(&source.name))
            });
            require(
                !reads_table || spec.kafka.is_none() || spec.delivery.is_some(),
                format!("{field}.delivery"),
                "is needed for a table's changes; write ExactlyOnce, or AtLeastOnce if a crash during the snapshot may \
                 leave a deleted row without its tombstone",
            )?;
            let key = own_key()?.or_else(|| unique.clone()).ok_or_else(|| {
                let problem = "its rows can be deleted, so it needs a key; set one, or select unchanged the columns that \
                    tell its rows apart, such as the source's primary key";
                Invalid::new(&key_field, problem)
            })?;
            let shape = Shape { updating_key: Some(input.column_names(&key)), ..shape }.with_deletes();
            (changes::upserts(graph, &spec.name, input, key), shape)
        }
        _ => (input.node, shape),
    };
    graph.plan.sinks.push((node, SinkPlan { spec: spec.clone(), shape, exchange_key }));
    Ok(())
}

/// Adds the sink for dead letters, if `pipeline` has one.
pub fn dead_letter(graph: &mut Graph, pipeline: &Pipeline) -> Result<(), Invalid> {
    let spec = pipeline.on_error.as_ref().and_then(OnError::named_dead_letter);
    require(
        spec.as_ref().is_none_or(|spec| spec.envelope.is_none()),
        format!("{}.envelope", OnError::DEAD_LETTER_FIELD),
        "dead letters never change; remove it",
    )?;
    require(
        spec.as_ref().is_none_or(|spec| !spec.needs_watermark()),
        format!("{}.file.successFile", OnError::DEAD_LETTER_FIELD),
        "dead letters have no watermark; remove it",
    )?;
    require(
        spec.as_ref().is_none_or(|spec| spec.iceberg.is_none() || spec.key().is_none()),
        format!("{}.iceberg.key", OnError::DEAD_LETTER_FIELD),
        "dead letters are only appended; remove it",
    )?;
    let shape = Shape { schema: dead_letter_schema(), updating_key: None };
    graph.plan.dead_letter = spec.map(|spec| SinkPlan { spec, shape, exchange_key: None });
    Ok(())
}
