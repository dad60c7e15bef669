//! The content of one output file, held in memory until it is stored in one piece.

use arrow::array::RecordBatch;
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};
use streamjob_api::{Failure, OutputFormat};

use crate::{crashed, format};

pub enum Encoder {
    Json(Vec<u8>),
    Parquet(Box<ArrowWriter<Vec<u8>>>),
}

impl Encoder {
    /// An empty file for rows like `rows`, which have no position columns.
    pub fn new(format: OutputFormat, rows: &RecordBatch) -> Result<Self, Failure> {
        if format == OutputFormat::Json {
            return Ok(Self::Json(Vec::new()));
        }
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = ArrowWriter::try_new(Vec::new(), format::portable(rows)?.schema(), Some(properties));
        Ok(Self::Parquet(Box::new(writer.map_err(crashed)?)))
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        match self {
            Self::Json(lines) => format::json_lines(rows, lines),
            Self::Parquet(writer) => writer.write(&format::portable(rows)?).map_err(crashed),
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Json(lines) => lines.len(),
            Self::Parquet(writer) => writer.bytes_written() + writer.memory_size(),
        }
    }

    /// The file's extension and content.
    pub fn finish(self) -> Result<(&'static str, Vec<u8>), Failure> {
        match self {
            Self::Json(lines) => Ok(("jsonl", lines)),
            Self::Parquet(writer) => Ok(("parquet", writer.into_inner().map_err(crashed)?)),
        }
    }
}
