//! Puts a test's rows in the place of each source, as a file of JSON Lines. They are then read as any others are.

use std::path::Path;

use datafusion::arrow::datatypes::Fields;
use serde_json::{Map, Value, json};
use streamjob_api::{Envelope, FileSource, InputFormat, Pipeline, Source};

use super::typos::{check_row, find};

/// In a row for a source of changes, `$delete: true` removes the row with that key.
const DELETE: &str = "$delete";

pub fn source_index(pipeline: &Pipeline, name: &str) -> Result<usize, String> {
    let names = Vec::from_iter(pipeline.sources.iter().map(|source| source.name.as_str()));
    find(&names, name, "source")
}

pub fn replace(source: &mut Source, folder: &Path) {
    let path = folder.join(format!("given.{}", source.name)).to_string_lossy().into();
    *source = Source {
        envelope: source.has_changes().then_some(Envelope::Debezium),
        file: Some(FileSource { path, format: Some(InputFormat::Json), ..FileSource::default() }),
        kafka: None,
        postgres: None,
        datagen: None,
        ..source.clone()
    };
    // A test's answer must not depend on the clock.
    source.event_time.iter_mut().for_each(|time| (time.idle_after, time.advance_after) = (None, None));
}

/// What the file of a replaced `source` holds.
pub fn lines(source: &Source, columns: &Fields, rows: &[Map<String, Value>]) -> Result<String, String> {
    let line = |(index, row): (usize, &Map<String, Value>)| {
        let mut row = row.clone();
        let refuse = |problem: String| format!("given.{} row {}: {problem}", source.name, index + 1);
        let is_delete = match row.remove(DELETE) {
            Some(_) if !source.has_changes() => return Err(refuse(format!("{DELETE} goes with a source of changes"))),
            Some(Value::Bool(is_delete)) => is_delete,
            Some(_) => return Err(refuse(format!("{DELETE} must be true or false"))),
            None => false,
        };
        check_row(columns, &row, "column that is read").map_err(refuse)?;
        Ok(match (source.has_changes(), is_delete) {
            (false, _) => format!("{}\n", Value::from(row)),
            (true, false) => format!("{}\n", json!({"op": "u", "after": row})),
            (true, true) => format!("{}\n", json!({"op": "d", "before": row})),
        })
    };
    rows.iter().enumerate().map(line).collect()
}
