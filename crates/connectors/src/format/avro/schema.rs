//! An Avro schema, as the format of messages.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes};
use streamjob_api::Failure;

use super::{
    columns::root_type,
    debezium::{NO_ENVELOPE, row_type},
    decoder::RecordDecoder,
    encode, generate,
    mapping::parts,
    parse::parse,
    types::{Id, Type, branches},
};
use crate::format::{
    MessageDecoder, MessageFormat, MessageOptions, Rows,
    binary::{
        cell::{messages, unwritable, written_columns, written_fields},
        fields::{as_columns, left_to_folders},
    },
};

#[derive(Clone, Debug)]
pub struct Schema {
    text: Arc<str>,
    pub(super) types: Arc<[Type]>,
    pub(super) root: Id,
}

impl Schema {
    /// `references` are the schemas that define the names which `text` uses, in any order.
    pub fn parse(text: &str, references: &[String]) -> Result<Self, String> {
        let (types, root) = parse(text, references).map_err(|error| format!("not an Avro schema: {error}"))?;
        Ok(Self { text: text.into(), types: types.into(), root })
    }

    /// The schema for writing rows with these columns, as a record that is named after `name`.
    pub fn of_columns(columns: &datatypes::Schema, name: &str) -> Result<Self, String> {
        Self::parse(&generate::schema_text(&written_fields(columns.fields())?, name)?, &[])
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The columns of its records or, for Debezium's events, of the rows in them.
    pub fn columns(&self, is_debezium: bool) -> Result<datatypes::Schema, String> {
        let row = if is_debezium { row_type(&self.types, self.root, "after").ok_or(NO_ENVELOPE)? } else { self.root };
        Ok(as_columns(root_type(&self.types, row)?))
    }

    /// The columns of `rows` that a file with this schema takes from its folders.
    pub fn left_to_folders(&self, rows: &Rows, is_debezium: bool) -> Vec<usize> {
        let row = row_type(&self.types, self.root, "after").filter(|_| is_debezium).unwrap_or(self.root);
        let records = branches(&self.types, row).into_iter().filter_map(|(_, id)| match &self.types[id] {
            Type::Record(fields) => Some(fields),
            _ => None,
        });
        let names: Vec<_> = records.flatten().map(|field| &field.names[..]).collect();
        // A value that is no record goes to a source's only column, even if a folder has its name.
        if names.is_empty() && rows.names().count() == 1 { Vec::new() } else { left_to_folders(&names, rows) }
    }
}

impl MessageFormat for Schema {
    fn decoder(&self, rows: &Rows, options: &MessageOptions) -> Result<Box<dyn MessageDecoder>, String> {
        Ok(Box::new(RecordDecoder::new(&self.types, self.root, rows, options)?))
    }

    fn encode(&self, rows: &RecordBatch) -> Result<Vec<Vec<u8>>, Failure> {
        let written = written_fields(rows.schema_ref().fields()).map_err(unwritable)?;
        let parts = parts(&self.types, self.root, &written).map_err(unwritable)?;
        let columns = written_columns(rows, &written)?;
        messages(rows.num_rows(), |row, out| encode::record(&parts, &columns, row, out))
    }
}
