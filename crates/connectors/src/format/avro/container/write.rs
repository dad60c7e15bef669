//! Writes Avro files, with deflate, which is the one codec that every reader must know.

use std::io::Write;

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
        let (mut file, sync_marker) = (MAGIC.to_vec(), fastrand::u128(..).to_le_bytes());
        output::long(2, &mut file);
        for text in ["avro.schema", schema.text(), "avro.codec", "deflate"] {
            output::bytes(text.as_bytes(), &mut file);
        }
        output::long(0, &mut file);
        file.extend(sync_marker);
        Ok(Box::new(Encoder { schema, sync_marker, file, block: Vec::new(), records: 0 }))
    }
}

struct Encoder {
    schema: Schema,
    sync_marker: [u8; 16],
    file: Vec<u8>,
    /// The records that are not yet in `file`, and how many they are.
    block: Vec<u8>,
    records: i64,
}

impl Encoder {
    fn end_block(&mut self) -> Result<(), Failure> {
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
        let packed = packer.write_all(&self.block).and_then(|()| packer.finish()).map_err(crashed)?;
        output::long(std::mem::take(&mut self.records), &mut self.file);
        output::bytes(&packed, &mut self.file);
        self.file.extend(self.sync_marker);
        self.block.clear();
        Ok(())
    }
}

impl FileEncoder for Encoder {
    fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        for record in self.schema.encode(rows)? {
            self.block.extend(record);
            self.records += 1;
            if self.block.len() >= BLOCK_BYTES {
                self.end_block()?;
            }
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        self.file.len() + self.block.len()
    }

    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.file)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>, Failure> {
        if self.records > 0 {
            self.end_block()?;
        }
        Ok(self.file)
    }
}
