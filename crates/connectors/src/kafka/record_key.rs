//! The columns that a source with `keyFormat` reads from a message's key.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef};
use streamjob_api::{Invalid, KafkaFormat, KafkaKeyFormat, require};
use streamjob_batch::{SPELLING, find_name, spelling};

use super::value_decoder::ValueDecoder;
use crate::{
    format::{MessageOptions, Rows, Rules},
    schema_registry::{DecodeError, WriterSchemas},
};

pub struct RecordKey {
    pub columns: Vec<usize>,
    /// The source's columns as a decoder of keys must see them: without their prefix, and the others under names that
    /// no key has.
    fields: Vec<FieldRef>,
    rules: Rules,
    /// Whether a message whose key cannot be read is passed over.
    ignores_errors: bool,
    decoder: ValueDecoder,
}

impl RecordKey {
    /// `field` is the path of the connector.
    pub fn new(spec: &KafkaKeyFormat, rows: &mut Rows, field: &str) -> Result<Self, Invalid> {
        let (field, declared) = (format!("{field}.keyFormat"), rows.record().fields());
        let list = format!("{field}.columns");
        let columns = spec.columns.as_deref().unwrap_or_default().iter().map(|name| {
            let found = find_name(declared.iter().map(|column| column.name().as_str()), name);
            found.ok_or_else(|| Invalid::new(&list, format!("the schema has no column `{name}`; add it")))
        });
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let is_in_order = columns.is_sorted() || spec.format != Some(KafkaFormat::Csv);
        require(is_in_order, &list, "for Csv, the schema must have these columns in the same order")?;
        let renamed = declared.iter().enumerate().map(|(at, column)| {
            let name = match columns.contains(&at) {
                true => spec.field_name(spelling(column)).to_owned(),
                false => format!("{} of the value", column.name()),
            };
            let mut column = Field::clone(column).with_name(&name);
            column.metadata_mut().insert(SPELLING.to_owned(), name);
            Arc::new(column)
        });
        let mut fields: Vec<_> = renamed.collect();
        let set_elsewhere = (0..fields.len()).filter(|at| !columns.contains(at)).collect();
        let options = MessageOptions { set_elsewhere, is_debezium: false };
        let flink = spec.flink_format.as_ref();
        let rules = Rules::of(flink, spec.format != Some(KafkaFormat::Avro));
        let decoder =
            rows.renamed(&mut fields, rules, |rows| ValueDecoder::new(spec.encoding(), options, rows, &field))?;
        let ignores_errors = flink.is_some_and(|flink| flink.ignore_parse_errors == Some(true));
        Ok(Self { columns, fields, rules, ignores_errors, decoder })
    }

    /// Returns whether the message is a row.
    pub fn decode(&mut self, key: &[u8], schemas: &WriterSchemas, rows: &mut Rows) -> Result<bool, DecodeError> {
        match rows.renamed(&mut self.fields, self.rules, |rows| self.decoder.decode(key, schemas, rows)) {
            Err(DecodeError::BadRecord(_)) if self.ignores_errors => Ok(false),
            decoded => decoded,
        }
    }
}
