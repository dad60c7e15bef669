//! Rows as a Parquet file.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    file::properties::WriterProperties,
    schema::types::SchemaDescriptor,
};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use crate::format::{FileEncoder, FileOutputFormat, portable};

/// A column whose values hardly repeat stops using a dictionary at this size. With the default of 1 MiB, such a column
/// takes twice the space.
const DICTIONARY_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
pub struct Parquet {
    pub compression: Compression,
    /// A row group ends once it takes this much memory.
    pub row_group_bytes: usize,
}

type Prepare = Box<dyn Fn(&RecordBatch) -> Result<RecordBatch, Failure> + Send>;

impl Parquet {
    /// A file with the columns of `schema`, which `prepare` gives to each batch. It has the types of `stored`, and
    /// none of Arrow's.
    pub fn encoder_with(
        self,
        schema: SchemaRef,
        stored: SchemaDescriptor,
        prepare: Prepare,
    ) -> Result<Box<dyn FileEncoder>, Failure> {
        self.open(schema, prepare, ArrowWriterOptions::new().with_skip_arrow_metadata(true).with_parquet_schema(stored))
    }

    fn open(
        self,
        schema: SchemaRef,
        prepare: Prepare,
        options: ArrowWriterOptions,
    ) -> Result<Box<dyn FileEncoder>, Failure> {
        let options = options.with_properties(
            WriterProperties::builder()
                .set_compression(self.compression)
                .set_dictionary_page_size_limit(DICTIONARY_BYTES)
                .build(),
        );
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema, options).map_err(crashed)?;
        Ok(Box::new(ParquetEncoder { writer, prepare, row_group_bytes: self.row_group_bytes }))
    }
}

impl FileOutputFormat for Parquet {
    fn extension(&self) -> &'static str {
        "parquet"
    }

    fn encoder(&self, rows: &RecordBatch) -> Result<Box<dyn FileEncoder>, Failure> {
        self.open(portable(rows)?.schema(), Box::new(portable), ArrowWriterOptions::new())
    }
}

struct ParquetEncoder {
    writer: ArrowWriter<Vec<u8>>,
    prepare: Prepare,
    row_group_bytes: usize,
}

impl FileEncoder for ParquetEncoder {
    fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        self.writer.write(&(self.prepare)(rows)?).map_err(crashed)?;
        if self.writer.memory_size() >= self.row_group_bytes { self.writer.flush().map_err(crashed) } else { Ok(()) }
    }

    fn memory(&self) -> usize {
        self.writer.bytes_written() + self.writer.memory_size()
    }

    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(self.writer.inner_mut())
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>, Failure> {
        self.writer.into_inner().map_err(crashed)
    }
}
