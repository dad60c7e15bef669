//! A Protobuf message type, as the format of messages.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::Schema};
use prost_reflect::MessageDescriptor;
use streamjob_api::Failure;

use super::{
    columns::message_type, decode::Decoder, describe::layouts, encode, generate, layout::Layout, mapping::mappings,
    resolve::compile,
};
use crate::format::{
    MessageDecoder, MessageFormat, MessageOptions, Rows,
    binary::{
        cell::{messages, unwritable, written_columns, written_fields},
        fields::{Discovery, as_columns, left_to_folders},
    },
};

#[derive(Clone, Debug)]
pub struct Message {
    text: Arc<str>,
    indexes: Vec<usize>,
    /// Its own is the first.
    layouts: Arc<[Layout]>,
}

impl Message {
    pub(super) fn new(descriptor: &MessageDescriptor, text: Arc<str>) -> Self {
        // A descriptor's path alternates between the list that something is in and its index there.
        let indexes = descriptor.path().iter().skip(1).step_by(2).map(|index| *index as usize).collect();
        Self { text, indexes, layouts: layouts(descriptor).into() }
    }

    /// The type for writing rows with these columns, which is named after `name`.
    pub fn of_columns(columns: &Schema, name: &str) -> Result<Self, String> {
        let text = generate::schema_text(&written_fields(columns.fields())?, name)?;
        let descriptor = compile(&text, &[])?.messages().next().ok_or("the schema has no message")?;
        Ok(Self::new(&descriptor, text.into()))
    }

    /// The text of its file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its position in its file, from the outermost message in.
    pub fn indexes(&self) -> Vec<usize> {
        self.indexes.clone()
    }

    pub fn columns(&self) -> Result<Schema, String> {
        Ok(as_columns(message_type(&self.layouts, 0, &mut Discovery::default())?))
    }

    /// The columns of `rows` that a file of these messages takes from its folders.
    pub fn left_to_folders(&self, rows: &Rows) -> Vec<usize> {
        left_to_folders(&self.layouts[0].names(), rows)
    }

    /// Refuses columns that have no field, or that their field cannot hold.
    pub fn check_writable(&self, columns: &Schema) -> Result<(), String> {
        Ok(mappings(&self.layouts, 0, &written_fields(columns.fields())?).map(drop)?)
    }
}

impl MessageFormat for Message {
    fn decoder(&self, rows: &Rows, options: &MessageOptions) -> Result<Box<dyn MessageDecoder>, String> {
        Ok(Box::new(Decoder::new(&self.layouts, rows, options)?))
    }

    fn encode(&self, rows: &RecordBatch) -> Result<Vec<Vec<u8>>, Failure> {
        let written = written_fields(rows.schema_ref().fields()).map_err(unwritable)?;
        let mappings = mappings(&self.layouts, 0, &written).map_err(unwritable)?;
        let columns = written_columns(rows, &written)?;
        messages(rows.num_rows(), |row, out| encode::message(&mappings, &columns, row, out))
    }
}
