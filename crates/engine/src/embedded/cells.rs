//! Rows as text, in which they are shown and compared.

use std::sync::Arc;

use arrow::{
    array::{Array, RecordBatch},
    datatypes::Schema,
};
use streamjob_api::Failure;
use streamjob_connectors::format::{JsonDecoder, Rows, columns_only, json_encoder, portable};

/// Each value as JSON, as a sink writes it.
pub type Row = Arc<[String]>;

pub fn encode(rows: &RecordBatch) -> Result<Vec<Row>, Failure> {
    let rows = portable(rows)?;
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    let encoders = columns.map(|(field, column)| Ok((column.logical_nulls(), json_encoder(field, column)?)));
    let mut encoders = encoders.collect::<Result<Vec<_>, Failure>>()?;
    let row = |row: usize| {
        let cells = encoders.iter_mut().map(|(nulls, encoder)| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                return "null".into();
            }
            let mut json = Vec::new();
            encoder.encode(row, &mut json);
            String::from_utf8_lossy(&json).into_owned()
        });
        cells.collect()
    };
    Ok((0..rows.num_rows()).map(row).collect())
}

/// Reads a JSON object as a source with these columns would. So two spellings of one value give the same row.
pub fn from_json(columns: &Schema, object: &str) -> Result<Row, String> {
    let schema = streamjob_batch::plain(columns);
    let mut rows = Rows::new(&schema, &vec![true; schema.fields().len()], None).map_err(|invalid| invalid.problem)?;
    JsonDecoder::new(&rows, &[]).decode(object.as_bytes(), &mut rows)?;
    rows.accept(0)?;
    let encoded = rows.chunk("", "", ().into()).and_then(|chunk| encode(&columns_only(&chunk.rows)?));
    Ok(encoded.map_err(|failure| failure.message)?.remove(0))
}
