//! The file of tests beside a manifest: where it is, and what it holds.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value};
use streamjob_api::{Names, Pipeline};
use streamjob_engine::Pipelines;
use walkdir::WalkDir;

use super::yaml;
use crate::cli::{
    error::Error,
    input::{self, TEST_SUFFIXES, test_stem},
};

const MANIFEST_SUFFIXES: [&str; 4] = [".yaml", ".yml", ".json", ".sql"];

/// By the name of a source, a step or a sink.
pub type RowsByTable = BTreeMap<String, Vec<Map<String, Value>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFile {
    #[serde(default)]
    sources: BTreeMap<String, Declared>,
    pub tests: Vec<Test>,
}

/// What the manifest leaves to a registry, a file or a table.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Declared {
    schema: Option<String>,
    primary_key: Option<Names>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    pub name: String,
    #[serde(default)]
    pub given: RowsByTable,
    pub expect: RowsByTable,
}

/// Each file of tests that `path` stands for, with its manifest: at least one.
pub fn find(path: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let beside = |stem: &str, suffixes: &[&str]| {
        suffixes.iter().map(|suffix| PathBuf::from(format!("{stem}{suffix}"))).find(|path| path.is_file())
    };
    if path.metadata().map_err(|error| input::refuse(path, error))?.is_file() && test_stem(path).is_none() {
        let stem = path.with_extension("").display().to_string();
        let missing = || input::refuse(path, format!("has no tests; write them in {stem}{}", TEST_SUFFIXES[0]));
        return Ok(vec![(beside(&stem, &TEST_SUFFIXES).ok_or_else(missing)?, path.into())]);
    }
    let is_visible = |entry: &walkdir::DirEntry| entry.depth() == 0 || entry.file_name().as_encoded_bytes()[0] != b'.';
    let mut found = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry.map_err(|error| Error::Input(error.to_string()))?;
        let tests = entry.path().strip_prefix(".").unwrap_or(entry.path());
        let Some(stem) = test_stem(tests) else { continue };
        let missing = || input::refuse(tests, format!("has no manifest; it must be beside {stem}.yaml or {stem}.sql"));
        found.push((tests.into(), beside(stem, &MANIFEST_SUFFIXES).ok_or_else(missing)?));
    }
    match found.is_empty() {
        true => Err(input::refuse(path, "holds no tests; those of job.yaml go in job.test.yaml beside it")),
        false => Ok(found),
    }
}

impl TestFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let value = yaml::read(&input::text(path)?).map_err(|error| input::refuse(path, error))?;
        let file: Self = streamjob_api::parse("", &value).map_err(|invalid| match invalid.field.is_empty() {
            true => input::refuse(path, invalid.problem),
            false => input::refuse(path, invalid),
        })?;
        match file.tests.iter().find(|test| test.expect.is_empty()) {
            Some(test) => {
                Err(input::refuse(path, format!("test `{}` expects nothing; name a step or a sink", test.name)))
            }
            None if file.tests.is_empty() => Err(input::refuse(path, "`tests` lists no test")),
            None => Ok(file),
        }
    }

    /// Gives the sources of `pipeline` the columns and keys that they leave out.
    pub fn declare_sources(&self, pipeline: &mut Pipeline) -> Result<(), String> {
        for (name, Declared { schema, primary_key }) in &self.sources {
            let index = super::given::source_index(pipeline, name).map_err(|problem| format!("sources: {problem}"))?;
            let source = &mut pipeline.sources[index];
            let unwanted =
                |field| format!("sources.{name}.{field}: the manifest does not leave it to be found; remove it");
            match schema {
                Some(_) if !streamjob_sql::lacks_columns(&source.schema) => return Err(unwanted("schema")),
                Some(columns) => source.schema = streamjob_sql::with_columns(columns, &source.schema),
                None => {}
            }
            match primary_key {
                Some(_) if !source.has_changes() || source.primary_key.is_some() => return Err(unwanted("primaryKey")),
                Some(key) => source.primary_key = Some(key.clone()),
                None => {}
            }
        }
        Ok(())
    }
}

/// A test reaches no source, so it cannot find what one leaves out.
pub fn require_declared(pipeline: &Pipeline) -> Result<(), String> {
    match Pipelines::incomplete_sources(pipeline).map_err(|invalid| invalid.problem)?.first() {
        Some(name) => Err(format!(
            "source `{name}` leaves its columns or its key to be found, but a test reaches no source; state them at the \
             top of this file, as in `sources: {{{name}: {{schema: \"id INT, name TEXT\", primaryKey: id}}}}`"
        )),
        None => Ok(()),
    }
}
