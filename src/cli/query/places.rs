//! The files, buckets, topics and tables that queries name in place of a source.

use std::path::Path;

use streamjob_api::{Duration, Source, is_bucket};

use super::Arguments;
use crate::cli::{
    error::Error,
    init::{self, Sampled},
};

/// Input that ends can be waited for, so none of its rows need be late.
const ANY_LATENESS: Duration = Duration::from_secs(1000 * 365 * 86_400);

/// Each is sampled once, and its source is named by its path or its URL.
#[derive(Default)]
pub struct Places(Vec<Sampled>);

pub fn is_place(name: &str) -> bool {
    name.contains(['/', '.']) || Path::new(name).exists()
}

impl Places {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|place| &place.source.name)
    }

    /// The source for the place `name` in `sql`.
    pub async fn source(&mut self, name: &str, sql: &str, arguments: &Arguments) -> Result<Source, Error> {
        let known = self.names().position(|known| known == name);
        if known.is_none() {
            self.0.push(sample(name, arguments).await?);
        }
        let Sampled { source, columns, computed, .. } = &self.0[known.unwrap_or(self.0.len() - 1)];
        // `SELECT *` gives the columns that the place has, unless the query asks for the one that was added.
        let added = source.event_time.as_ref().filter(|_| computed.is_some());
        Ok(match added.is_some_and(|time| !sql.to_lowercase().contains(&time.column)) {
            true => Source { schema: streamjob_sql::to_sql(columns), event_time: None, ..source.clone() },
            false => source.clone(),
        })
    }
}

async fn sample(name: &str, Arguments { access, options, .. }: &Arguments) -> Result<Sampled, Error> {
    // A path in a query starts at the current folder, and one in a manifest at the manifest's.
    let here = access.site(Path::new("."))?;
    let mut sampled = init::source(name, options.clone(), &here, access.wait).await?;
    let source = &mut sampled.source;
    source.name = name.into();
    for file in source.file.iter_mut().filter(|file| !is_bucket(&file.path)) {
        file.path = here.base_dir.join(&file.path).to_string_lossy().into();
    }
    if let (Some(time), None) = (&mut source.event_time, &source.kafka) {
        time.lateness = Some(ANY_LATENESS);
    }
    Ok(sampled)
}
