//! CSV, as in RFC 4180, with any line ending and one-byte delimiter.

mod decode;
mod encode;
mod fields;
mod flink;
pub mod sample;

use arrow::array::RecordBatch;
pub use decode::CsvDecoder;
pub use encode::CsvOutput;
pub use fields::Fields;
use streamjob_api::{Failure, FlinkFormat};

use super::{
    BYTE_ORDER_MARK, Decoded, FileDecoder, FileInputFormat, FileOptions, MAX_RECORD_BYTES, MessageDecoder,
    MessageFormat, MessageOptions, Outcome, Rows, text_file, too_long,
};

/// Messages that are one record each, whose fields are the columns in their order.
pub struct Csv {
    pub delimiter: u8,
}

impl MessageFormat for Csv {
    fn decoder(&self, rows: &Rows, options: &MessageOptions) -> Result<Box<dyn MessageDecoder>, String> {
        message_decoder(self.delimiter, None, rows, options)
    }

    fn encode(&self, rows: &RecordBatch) -> Result<Vec<Vec<u8>>, Failure> {
        let mut messages = Vec::with_capacity(rows.num_rows());
        encode::records(rows, self.delimiter, |record| messages.push(record.to_vec()))?;
        Ok(messages)
    }
}

pub fn message_decoder(
    delimiter: u8,
    flink: Option<&FlinkFormat>,
    rows: &Rows,
    options: &MessageOptions,
) -> Result<Box<dyn MessageDecoder>, String> {
    if options.is_debezium {
        return Err("Debezium events cannot be CSV".into());
    }
    let decoder = CsvDecoder::by_position(rows, &options.set_elsewhere);
    Ok(Box::new(CsvMessageDecoder {
        fields: fields_of(delimiter, flink),
        decoder,
        flink: flink.cloned(),
        is_comment: false,
    }))
}

fn fields_of(delimiter: u8, flink: Option<&FlinkFormat>) -> Fields {
    let mut fields = Fields::new(delimiter);
    fields.quote = flink.map_or(fields.quote, FlinkFormat::quote_byte);
    fields
}

fn is_comment(record: &[u8], flink: Option<&FlinkFormat>) -> bool {
    record.starts_with(b"#") && flink.is_some_and(|flink| flink.allow_comments == Some(true))
}

struct CsvMessageDecoder {
    flink: Option<FlinkFormat>,
    /// Whether the last message was one.
    is_comment: bool,
    fields: Fields,
    decoder: CsvDecoder,
}

impl MessageDecoder for CsvMessageDecoder {
    fn decode(&mut self, message: &[u8], rows: &mut Rows) -> Result<(), String> {
        self.is_comment = is_comment(message, self.flink.as_ref());
        if self.is_comment {
            return Ok(());
        }
        if message.len() > MAX_RECORD_BYTES {
            return Err(too_long());
        }
        let message = message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message);
        let (record, rest) = message.split_at(self.fields.split(message, true).unwrap_or(message.len()));
        if self.fields.error.is_none() && !rest.trim_ascii().is_empty() {
            return Err("the message has several lines; each must be one record, with no header".into());
        }
        self.decoder.decode_as(self.flink.as_ref(), record, &self.fields, rows)
    }

    fn has_row(&self) -> bool {
        !self.is_comment
    }
}

pub struct CsvFiles;

impl FileInputFormat for CsvFiles {
    fn decoder(&self, rows: &Rows, options: &FileOptions) -> Result<Box<dyn FileDecoder>, String> {
        let has_tabs = options.extension == "tsv" && options.spec.flink_format.is_none();
        let delimiter = options.spec.delimiter_byte().unwrap_or(if has_tabs { b'\t' } else { b',' });
        let decoder = (options.spec.header == Some(false)).then(|| CsvDecoder::by_position(rows, &[]));
        let shorter = decoder.as_ref().and_then(|_| CsvDecoder::without_folder_columns(rows));
        let flink = options.spec.flink_format.clone();
        Ok(Box::new(CsvFileDecoder { fields: fields_of(delimiter, flink.as_ref()), decoder, shorter, flink }))
    }
}

struct CsvFileDecoder {
    flink: Option<FlinkFormat>,
    fields: Fields,
    /// `None` until the header, which is the first record that is not blank.
    decoder: Option<CsvDecoder>,
    /// Without a header, only the number of fields shows whether a file leaves out its folders' columns. If it does,
    /// this takes the place of `decoder`.
    shorter: Option<CsvDecoder>,
}

impl FileDecoder for CsvFileDecoder {
    fn start(&mut self, bytes: &[u8]) -> Result<usize, String> {
        let start = text_file::start(bytes)?;
        if let (Some(decoder), Some(shorter)) = (&mut self.decoder, self.shorter.take())
            && decoder.finds_too_few_fields(&bytes[start..], &mut self.fields)
        {
            *decoder = shorter;
        }
        Ok(start)
    }

    fn needs_header(&self) -> bool {
        self.decoder.is_none()
    }

    fn decode_next(&mut self, bytes: &[u8], last: bool, rows: &mut Rows) -> Option<Decoded> {
        let is_comment = is_comment(bytes, self.flink.as_ref());
        let len = match is_comment {
            true => memchr::memchr2(b'\n', b'\r', bytes).or(last.then_some(bytes.len()))?,
            false => self.fields.split(bytes, last)?,
        };
        let (record, rest) = bytes.split_at(len);
        let ending = match rest {
            [b'\r', b'\n', ..] => 2,
            // A line feed may follow in the input that is still to come.
            [b'\r'] if !last => return None,
            [] => 0,
            _ => 1,
        };
        let outcome = match &self.decoder {
            Some(_) if len > MAX_RECORD_BYTES => Outcome::Bad(too_long()),
            _ if is_comment => Outcome::NoRow,
            // Flink writes a row of nulls as its delimiters alone.
            _ if self.fields.is_blank(record) && (self.flink.is_none() || self.fields.count() == 1) => Outcome::NoRow,
            Some(decoder) => decoder.decode_as(self.flink.as_ref(), record, &self.fields, rows).into(),
            None => CsvDecoder::new(record, &self.fields, rows).map_or_else(Outcome::Bad, |decoder| {
                self.decoder = Some(decoder);
                Outcome::NoRow
            }),
        };
        let lines = 1 + memchr::memchr_iter(b'\n', record).count() as u64;
        Some(Decoded { len, consumed: len + ending, lines, outcome })
    }
}
