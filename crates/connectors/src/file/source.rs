//! The file source.

use std::collections::HashSet;

use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use streamjob_api::{Failure, FileSource, InputFormat, Invalid, Reason, Source};
use streamjob_worker::workload::Context;

use super::{
    discovery,
    name::{DEBEZIUM_FORMATS, extension, fits, format_of},
    partition_columns,
    place::{list, locate},
    reader,
};
use crate::{
    Discovered, LookupOptions, LookupTable, Reader,
    connector::{ReadOptions, SourceFactory},
    format::{FileOptions, Rows, input_format, protobuf_message, streamed_format},
    lookup::in_memory::InMemory,
};

#[async_trait]
impl SourceFactory for FileSource {
    fn validate(&self, source: &Source, schema: &SchemaRef, field: &str) -> Result<(), Invalid> {
        let Some(format) = self.format else { return Ok(()) };
        if !fits(format, source.envelope) {
            return Err(Invalid::new(format!("{field}.envelope"), DEBEZIUM_FORMATS));
        }
        if format == InputFormat::Protobuf {
            let message = protobuf_message(self.protobuf.as_ref());
            message.map_err(|problem| Invalid::new(format!("{field}.file.protobuf"), problem))?;
        }
        // A schema that is left to discovery has no columns yet.
        if schema.fields().is_empty() || streamed_format(format).is_none() {
            return Ok(());
        }
        // The folders are not known yet. Any column that is not nested may come from one, except a raw file's line.
        let types = || schema.fields().iter().map(|field| field.data_type());
        let line = types().position(|it| it.is_string() || *it == DataType::Binary).unwrap_or(0);
        let mut rows = all_columns(schema)?;
        for (column, data_type) in types().enumerate().take(rows.names().count()) {
            if !data_type.is_nested() && (format != InputFormat::Raw || column != line) {
                rows.add_folder(column, "", Ok(None));
            }
        }
        check_decoder(self, source, &rows).map_err(|problem| Invalid::new(format!("{field}.schema"), problem))
    }

    fn has_schema(&self, _source: &Source) -> bool {
        let format = input_format(self.format, &extension(&self.path));
        matches!(format, Ok(InputFormat::Parquet | InputFormat::Avro | InputFormat::Protobuf))
    }

    async fn discover(&self, source: &Source, context: &Context) -> Result<Discovered, Failure> {
        Ok(Discovered { schema: discovery::columns(self, source, context).await?, primary_key: Vec::new() })
    }

    async fn probe(&self, source: &Source, schema: &SchemaRef, context: &Context) -> Result<(), Failure> {
        let location = locate(self, context)?;
        let files = list(&location, self, &format!("source {}", source.name), context, false).await;
        files.iter().try_for_each(|file| format_of(&file.name, self, source.envelope).map(drop))?;
        let mut checked = HashSet::new();
        for file in files.iter().filter(|file| checked.insert(partition_columns::names(&file.name))) {
            let mut rows = all_columns(schema)?;
            partition_columns::add_values(&file.name, self, &mut rows);
            check_decoder(self, source, &rows).map_err(|problem| {
                Failure::new(Reason::InvalidSpec, format!("source {}: {}: {problem}", source.name, file.name))
            })?;
        }
        Ok(())
    }

    fn open(&self, source: &Source, options: ReadOptions, context: &Context) -> Result<Box<dyn Reader>, Failure> {
        reader::spawn(self, source, options, context)
    }

    fn open_lookup(
        &self,
        source: &Source,
        options: LookupOptions,
        context: &Context,
    ) -> Result<Box<dyn LookupTable>, Failure> {
        Ok(Box::new(InMemory::new(self.clone(), source, options, context)?))
    }
}

fn all_columns(schema: &SchemaRef) -> Result<Rows, Invalid> {
    Rows::new(schema, &vec![true; schema.fields().len()], None)
}

/// Says why no file of the source's `format` fits the columns of `rows`, if that shows without reading one.
fn check_decoder(spec: &FileSource, source: &Source, rows: &Rows) -> Result<(), String> {
    let Some(format) = spec.format.and_then(streamed_format) else { return Ok(()) };
    let options = FileOptions { extension: String::new(), spec, envelope: source.envelope, is_range: false };
    format.decoder(rows, &options).map(drop)
}
