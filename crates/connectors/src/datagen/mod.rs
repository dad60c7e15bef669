//! Generated rows. A row follows from its number, except for its times, so the position is a count of rows.

mod generator;
mod options;
mod source;

use streamjob_api::Source;

use crate::connector::{Connector, SourceFactory};

pub struct Datagen;

impl Connector for Datagen {
    fn source<'a>(&self, source: &'a Source) -> Option<&'a dyn SourceFactory> {
        Some(source.datagen.as_ref()?)
    }
}
