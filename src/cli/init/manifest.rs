//! The text of a manifest for a sampled source. It has comments, so no serializer can write it.

use serde_json::Value;
use streamjob_api::{compact, is_bucket};

use super::{
    sample::Sampled,
    sql::{definitions, identifier, select, wrap},
    yaml::{block, flow, is_printable, scalar},
};
use crate::cli::error::Error;

/// The fields of a connector that say where it reads, in their usual order.
const FIRST_FIELDS: [&str; 6] = ["path", "brokers", "topic", "url", "table", "format"];

pub fn write(sampled: &Sampled) -> Result<String, Error> {
    let Sampled { source, columns, computed, records, bad_records, .. } = sampled;
    let (name, table) = (&source.name, identifier(&source.name));
    let mut text = format!(
        "apiVersion: streamjob.dev/v1alpha1\nkind: StreamJob\nmetadata:\n  name: {}\nspec:\n  checkpointing:\n    \
         interval: 10s\n  pipeline:\n    sources:\n      - name: {}\n",
        scalar(&name.replace('_', "-")),
        scalar(name)
    );
    let mut line = |indent: usize, line: &str| text += &format!("{:indent$}{line}\n", "");

    line(8, &format!("# Checked against {records} {}.", if *records == 1 { "record" } else { "records" }));
    let definitions: Vec<_> = definitions(columns).into_iter().chain(computed.clone()).collect();
    line(8, &block("schema", &definitions.join(",\n"), 10));
    if let Some(time) = &source.event_time {
        line(8, "eventTime:");
        line(10, &format!("column: {}", scalar(&time.column)));
        let lateness = time.lateness.unwrap_or_default();
        line(10, &format!("lateness: {lateness} # How long a window waits. It is enough for those records."));
        if let Some(idle_after) = time.idle_after {
            line(10, &format!("idleAfter: {idle_after} # A silent partition then holds no window open."));
        }
    }
    let connectors = compact(source);
    for kind in ["file", "kafka", "postgres"] {
        let Some(fields) = connectors[kind].as_object() else { continue };
        let mut fields: Vec<_> = fields.iter().collect();
        fields.sort_by_key(|(name, _)| FIRST_FIELDS.iter().position(|first| first == name).unwrap_or(usize::MAX));
        line(8, &format!("{kind}:"));
        fields.iter().for_each(|(name, value)| line(10, &format!("{name}: {}", flow(value))));
    }
    let advice = match &source.file {
        Some(file) if is_bucket(&file.path) => "# With `watch: true`, new files are read as they come.",
        Some(_) => "# A relative path starts at this manifest's folder.",
        None if source.kafka.is_some() => "# With `stopAt: Latest`, the job ends once it has read what is there.",
        None => "# The table is read once. With `changes: true`, its changes are followed.",
    };
    line(10, advice);

    line(4, "steps:");
    line(6, &format!("- name: {}", if name == "selected" { "result" } else { "selected" }));
    if let Some(time) = source.event_time.as_ref().filter(|time| time.column.chars().all(is_printable)) {
        let window = format!("tumble({}, INTERVAL '1 hour')", identifier(&time.column));
        line(8, &format!("# Or count by the hour: SELECT {window} AS hour, count(*) AS n FROM {table} GROUP BY 1"));
    }
    let added = source.event_time.iter().filter(|_| computed.is_some()).map(|time| time.column.clone());
    let items: Vec<_> = columns.fields().iter().map(|it| select(it.name(), columns.fields())).chain(added).collect();
    line(8, &block("sql", &format!("SELECT {}\nFROM {table}", wrap(&items)), 10));
    line(4, "sinks:");
    line(6, "- name: out");
    line(8, "stdout: {}");
    if *bad_records > 0 {
        line(4, "# Some of the records cannot be read, and the first will fail the job. To skip them:");
        line(4, &format!("# onError: {{skipLimit: {bad_records}}}"));
    }
    check(&text)?;
    Ok(text)
}

fn check(text: &str) -> Result<(), Error> {
    let refuse = |problem: String| Error::Input(format!("no valid manifest can be written for this source: {problem}"));
    let document: Value = serde_saphyr::from_str(text).map_err(|error| refuse(error.to_string()))?;
    let checked = streamjob_api::parse("spec", &document["spec"]).and_then(|spec: streamjob_api::Spec| {
        spec.validate()?;
        spec.pipeline.iter().try_for_each(streamjob_engine::check)
    });
    checked.map_err(|invalid| refuse(invalid.to_string()))
}
