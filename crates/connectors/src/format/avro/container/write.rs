//! Writes Avro files, with deflate, which is the one codec that every reader must know.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use flate2::{Compression, write::DeflateEncoder};
use streamjob_api::Failure;
use streamjob_worker::crashed;

use super::read::MAGIC;
use crate::format::{
    FileEncoder, FileOutputFormat, MessageFormat,
    avro::{output, schema::Schema},
};

/// A block ends with the record that brings it to this size.
const BLOCK_BYTES: usize = 256 << 10;

pub struct Avro;

impl FileOutputFormat for Avro {
    fn extension(&self) -> &'static str {
        "avro"
    }

    fn may_refuse_rows(&self) -> bool {
        true
    }

    fn encoder(&self, rows: &RecordBatch) -> Result<Box<dyn FileEncoder>, Failure> {
        let schema = Schema::of_columns(rows.schema_ref(), "Row").map_err(crashed)?;
        Ok(Box::new(Encoder { writer: FileWriter::new(schema.text(), &[]), schema }))
    }
}

/// Puts records that are already encoded into blocks.
pub struct FileWriter {
    sync_marker: [u8; 16],
    file: Vec<u8>,
    /// The records that are not yet in `file`, and how many they are.
    block: Vec<u8>,
    records: i64,
}

impl FileWriter {
    pub fn new(schema: &str, metadata: &[(&str, String)]) -> Self {
        let (mut file, sync_marker) = (MAGIC.to_vec(), fastrand::u128(..).to_le_bytes());
        let all = [&[("avro.schema", schema.into()), ("avro.codec", "deflate".into())], metadata].concat();
        output::array(&all, &mut file, |(key, value), file| {
            output::bytes(key.as_bytes(), file);
            output::bytes(value.as_bytes(), file);
        });
        file.extend(sync_marker);
        Self { sync_marker, file, block: Vec::new(), records: 0 }
    }

    pub fn add(&mut self, record: &[u8]) -> io::Result<()> {
        self.block.extend(record);
        self.records += 1;
        if self.block.len() >= BLOCK_BYTES { self.end_block() } else { Ok(()) }
    }

    fn end_block(&mut self) -> io::Result<()> {
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
        let packed = packer.write_all(&self.block).and_then(|()| packer.finish())?;
        output::long(std::mem::take(&mut self.records), &mut self.file);
        output::bytes(&packed, &mut self.file);
        self.file.extend(self.sync_marker);
        self.block.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        if self.records > 0 {
            self.end_block()?;
        }
        Ok(self.file)
    }
}

struct Encoder {
    schema: Schema,
    writer: FileWriter,
}

impl FileEncoder for Encoder {
    fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        self.schema.encode(rows)?.iter().try_for_each(|record| self.writer.add(record)).map_err(crashed)
    }

    fn memory(&self) -> usize {
        self.writer.file.len() + self.writer.block.len()
    }

    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.writer.file)
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>, Failure> {
        self.writer.finish().map_err(crashed)
    }
}
