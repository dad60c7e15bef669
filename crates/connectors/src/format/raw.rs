//! A whole message, or a line of a file, as the value of one TEXT or BYTEA column.

use arrow::{
    array::{AsArray, RecordBatch},
    compute::cast,
    datatypes::{DataType, FieldRef},
};
use streamjob_api::{Failure, Reason};
use streamjob_worker::crashed;

use super::{
    Decoded, FileDecoder, FileEncoder, FileInputFormat, FileOptions, FileOutputFormat, MAX_RECORD_BYTES,
    MessageDecoder, MessageFormat, MessageOptions, Rows, Splitting, Value, text_file, too_long,
};

pub struct Raw;

impl Raw {
    /// The index of the one column that is not `set_elsewhere`, or why `columns` cannot be raw records.
    pub fn column(columns: &[FieldRef], set_elsewhere: &[usize]) -> Result<usize, String> {
        use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
        let own: Vec<_> = (0..columns.len()).filter(|column| !set_elsewhere.contains(column)).collect();
        let problem = match own[..] {
            [column] => match columns[column].data_type() {
                Utf8 | Utf8View | LargeUtf8 | Binary | BinaryView | LargeBinary => return Ok(column),
                _ => format!("`{}` has another type", columns[column].name()),
            },
            _ => format!("there are {}", own.len()),
        };
        Err(format!("format Raw takes one TEXT or BYTEA column, but {problem}"))
    }
}

impl MessageFormat for Raw {
    fn decoder(&self, rows: &Rows, options: &MessageOptions) -> Result<Box<dyn MessageDecoder>, String> {
        if options.is_debezium {
            return Err("Debezium events cannot be Raw".into());
        }
        Ok(Box::new(RawDecoder::new(rows, &options.set_elsewhere)?))
    }

    /// Null is written as no bytes.
    fn encode(&self, rows: &RecordBatch) -> Result<Vec<Vec<u8>>, Failure> {
        let column = Self::column(rows.schema_ref().fields(), &[]);
        let column = column.map_err(|problem| Failure::new(Reason::InvalidSpec, problem))?;
        let values = cast(rows.column(column), &DataType::Binary).map_err(crashed)?;
        Ok(values.as_binary::<i32>().iter().map(|value| value.unwrap_or_default().to_vec()).collect())
    }
}

impl FileInputFormat for Raw {
    fn splitting(&self, _extension: &str) -> Splitting {
        Splitting::Always
    }

    fn decoder(&self, rows: &Rows, _options: &FileOptions) -> Result<Box<dyn FileDecoder>, String> {
        // A source's only column is the line, even if a folder has its name.
        let from_folders = if rows.names().count() > 1 { rows.folder_columns() } else { Vec::new() };
        let decoder = RawDecoder::new(rows, &from_folders)?;
        Ok(Box::new(RawDecoder { from_folders, ..decoder }))
    }
}

struct RawDecoder {
    column: usize,
    is_bytes: bool,
    from_folders: Vec<usize>,
}

impl RawDecoder {
    fn new(rows: &Rows, set_elsewhere: &[usize]) -> Result<Self, String> {
        let column = Raw::column(rows.record().fields(), set_elsewhere)?;
        let is_bytes = *rows.record().fields()[column].data_type() == DataType::Binary;
        Ok(Self { column, is_bytes, from_folders: Vec::new() })
    }
}

impl MessageDecoder for RawDecoder {
    fn decode(&mut self, message: &[u8], rows: &mut Rows) -> Result<(), String> {
        match self.is_bytes {
            _ if message.len() > MAX_RECORD_BYTES => Err(too_long()),
            true => rows.set_value(self.column, Value::Bytes(message)),
            false => rows.set_bytes(self.column, message),
        }
    }
}

impl FileDecoder for RawDecoder {
    fn start(&mut self, bytes: &[u8]) -> Result<usize, String> {
        if self.is_bytes { Ok(0) } else { text_file::start(bytes) }
    }

    fn decode_next(&mut self, bytes: &[u8], last: bool, rows: &mut Rows) -> Option<Decoded> {
        let len = memchr::memchr(b'\n', bytes).or(last.then_some(bytes.len()))?;
        let line = bytes[..len].strip_suffix(b"\r").filter(|_| !self.is_bytes).unwrap_or(&bytes[..len]);
        let outcome = self.decode(line, rows).and_then(|()| rows.set_from_folders(&self.from_folders)).into();
        Some(Decoded { len, consumed: bytes.len().min(len + 1), lines: 1, outcome })
    }
}

impl FileOutputFormat for Raw {
    fn extension(&self) -> &'static str {
        "txt"
    }

    fn may_refuse_rows(&self) -> bool {
        true
    }

    fn encoder(&self, _rows: &RecordBatch) -> Result<Box<dyn FileEncoder>, Failure> {
        Ok(Box::new(RawEncoder(Vec::new())))
    }
}

struct RawEncoder(Vec<u8>);

impl FileEncoder for RawEncoder {
    fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        let lines = Raw.encode(rows)?;
        if lines.iter().any(|line| line.contains(&b'\n')) {
            let problem = "the value has a line break, so it would be read as two records; replace that in SQL";
            return Err(Failure::new(Reason::BadRecord, problem));
        }
        for line in lines {
            self.0.extend(line);
            self.0.push(b'\n');
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        self.0.len()
    }

    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0)
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>, Failure> {
        Ok(self.0)
    }
}
