//! Rows on their way into a table: as Arrow IPC in a checkpoint, and as COPY's text on the wire.
//! Text lets the server read each value as its column's type, whatever that is.

use std::io::Write;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, StringArray},
    datatypes::{DataType, Float32Type, Float64Type},
    util::display::{ArrayFormatter, FormatOptions},
};
use bytes::Bytes;
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::{BadRecord, format, row_files::read_rows};

/// How a value is written, where its column's type would not read the usual text.
#[derive(Clone, Copy, PartialEq)]
pub enum TextFormat {
    Default,
    /// A whole number loses its `.0` or exponent. Any other keeps its fraction, and is refused.
    Integer,
    /// A timestamp has a space in place of its `T`.
    TimeOfDay,
    LeftOut,
}

impl TextFormat {
    pub fn for_type(sql_type: &str) -> Self {
        match sql_type {
            "smallint" | "integer" | "bigint" | "oid" | "money" => Self::Integer,
            "time without time zone" | "time with time zone" => Self::TimeOfDay,
            _ => Self::Default,
        }
    }
}

/// A bounded number of rows, any of which can be sent.
#[derive(Default)]
pub struct CopyBatch {
    batches: Vec<RecordBatch>,
    text: Bytes,
    /// Where each row starts in `text`, and where the last one ends.
    starts: Vec<usize>,
}

impl CopyBatch {
    pub fn from_ipc(bytes: &[u8], text_formats: &[TextFormat]) -> Result<Self, Failure> {
        Self::new(read_rows(bytes)?, text_formats)
    }

    /// `batches` have their position columns. A column that has no entry in `text_formats` is left out.
    pub fn new(batches: Vec<RecordBatch>, text_formats: &[TextFormat]) -> Result<Self, Failure> {
        let (mut text, mut starts) = (Vec::new(), vec![0]);
        for batch in &batches {
            let rows = format::portable(&format::columns_only(batch)?)?;
            let columns =
                rows.columns().iter().zip(text_formats).filter(|(_, text_format)| **text_format != TextFormat::LeftOut);
            let cells = columns.map(|(column, text_format)| Cells::new(column, *text_format));
            let cells = cells.collect::<Result<Vec<_>, _>>()?;
            let mut scratch = String::new();
            for row in 0..rows.num_rows() {
                for (index, cells) in cells.iter().enumerate() {
                    text.extend((index > 0).then_some(b'\t'));
                    cells.write(row, &mut scratch, &mut text)?;
                }
                text.push(b'\n');
                starts.push(text.len());
            }
        }
        Ok(Self { batches, text: text.into(), starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// `rows` are in ascending order.
    pub fn text(&self, rows: &[usize]) -> Bytes {
        let runs = rows.chunk_by(|a, b| a + 1 == *b).map(|run| self.starts[run[0]]..self.starts[run[0] + run.len()]);
        match &runs.map(|run| self.text.slice(run)).collect::<Vec<_>>()[..] {
            [one] => one.clone(),
            several => several.concat().into(),
        }
    }

    pub fn bad_row(&self, mut row: usize, sink: &str, error: String) -> Result<BadRecord, Failure> {
        for batch in &self.batches {
            if row < batch.num_rows() {
                return format::bad_row(batch, row, sink, error);
            }
            row -= batch.num_rows();
        }
        Err(crashed(format!("the marker of sink {sink} names a row that was never staged")))
    }
}

struct Cells<'a> {
    column: &'a ArrayRef,
    text: Option<&'a StringArray>,
    formatter: ArrayFormatter<'a>,
    text_format: TextFormat,
}

impl<'a> Cells<'a> {
    fn new(column: &'a ArrayRef, text_format: TextFormat) -> Result<Self, Failure> {
        const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);
        let formatter = ArrayFormatter::try_new(column, &OPTIONS).map_err(crashed)?;
        Ok(Self { column, text: column.as_string_opt(), formatter, text_format })
    }

    fn write(&self, row: usize, scratch: &mut String, out: &mut Vec<u8>) -> Result<(), Failure> {
        if self.column.is_null(row) || self.column.data_type().is_null() {
            out.extend(b"\\N");
            return Ok(());
        }
        if let Some(text) = self.text {
            escape(text.value(row), out);
            return Ok(());
        }
        if let Some(whole) = self.whole_float(row) {
            return write!(out, "{whole:.0}").map_err(crashed);
        }
        scratch.clear();
        if matches!(self.column.data_type(), DataType::Binary | DataType::LargeBinary | DataType::BinaryView) {
            scratch.push_str("\\x");
        }
        match self.formatter.value(row).write(scratch) {
            Ok(()) => match (self.text_format, self.column.data_type()) {
                (TextFormat::Integer, DataType::Decimal128(..)) => {
                    let whole =
                        scratch.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
                    escape(whole.map_or(scratch, |(whole, _)| whole), out);
                }
                (TextFormat::TimeOfDay, DataType::Timestamp(..)) => escape(&scratch.replace('T', " "), out),
                _ => escape(scratch, out),
            },
            // The time is out of the formatter's range. The server refuses this text, which makes the row a bad record.
            Err(error) => write!(out, "{error}").map_err(crashed)?,
        }
        Ok(())
    }

    /// The value, if it is a float without a fraction that goes into an integer column.
    fn whole_float(&self, row: usize) -> Option<f64> {
        let value = match (self.text_format, self.column.data_type()) {
            (TextFormat::Integer, DataType::Float64) => self.column.as_primitive::<Float64Type>().value(row),
            (TextFormat::Integer, DataType::Float32) => self.column.as_primitive::<Float32Type>().value(row).into(),
            _ => return None,
        };
        (value.fract() == 0.0).then_some(value)
    }
}

fn escape(text: &str, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    while let Some(index) = rest.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        out.extend_from_slice(&rest[..index]);
        out.extend_from_slice(match rest[index] {
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => b"\\\\",
        });
        rest = &rest[index + 1..];
    }
    out.extend_from_slice(rest);
}
