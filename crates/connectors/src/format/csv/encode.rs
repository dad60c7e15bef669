//! Rows as CSV records. Values are spelled as in JSON, so that a source reads them back.

use arrow::{
    array::{AsArray, RecordBatch, StringViewArray},
    compute::cast,
    datatypes::DataType,
};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::format::{FileEncoder, FileOutputFormat, appending::appending, json::json_encoder, prepare::portable};

pub struct CsvOutput {
    pub delimiter: u8,
    pub has_header: bool,
}

impl FileOutputFormat for CsvOutput {
    fn extension(&self) -> &'static str {
        if self.delimiter == b'\t' { "tsv" } else { "csv" }
    }

    fn encoder(&self, rows: &RecordBatch) -> Result<Box<dyn FileEncoder>, Failure> {
        let mut content = Vec::new();
        if self.has_header {
            for (index, column) in rows.schema_ref().fields().iter().enumerate() {
                content.extend((index > 0).then_some(self.delimiter));
                field(column.name().as_bytes(), self.delimiter, &mut content);
            }
            content.push(b'\n');
        }
        let delimiter = self.delimiter;
        Ok(appending(content, move |rows, content| {
            records(rows, delimiter, |record| {
                content.extend_from_slice(record);
                content.push(b'\n');
            })
        }))
    }
}

/// Passes each row to `record`, without a line ending. Null is an empty field, and empty text is `""`.
pub fn records(rows: &RecordBatch, delimiter: u8, mut record: impl FnMut(&[u8])) -> Result<(), Failure> {
    let rows = portable(rows)?;
    let mut columns = Vec::new();
    for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        let text: Option<StringViewArray> = match column.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
                Some(cast(column, &DataType::Utf8View).map_err(crashed)?.as_string_view().clone())
            }
            _ => None,
        };
        columns.push((text, json_encoder(field, column)?));
    }
    let (mut line, mut json) = (Vec::new(), Vec::new());
    for row in 0..rows.num_rows() {
        line.clear();
        for (index, (text, encoder)) in columns.iter_mut().enumerate() {
            line.extend((index > 0).then_some(delimiter));
            match text {
                _ if encoder.is_null(row) => {}
                Some(text) => field(text.value(row).as_bytes(), delimiter, &mut line),
                None => {
                    json.clear();
                    encoder.encode(row, &mut json);
                    // Times, base64 and NaN are strings in JSON, with nothing to escape.
                    let value = if let [b'"', inner @ .., b'"'] = &json[..] { inner } else { &json[..] };
                    field(value, delimiter, &mut line);
                }
            }
        }
        record(&line);
    }
    Ok(())
}

/// Appends `value`, in quotes if a reader could otherwise split it, trim it or take it for null.
fn field(value: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    let is_special = |byte: &u8| *byte == delimiter || b"\"\r\n".contains(byte);
    if !value.is_empty() && value.trim_ascii().len() == value.len() && !value.iter().any(is_special) {
        return out.extend_from_slice(value);
    }
    out.push(b'"');
    for byte in value {
        out.extend((*byte == b'"').then_some(b'"'));
        out.push(*byte);
    }
    out.push(b'"');
}
