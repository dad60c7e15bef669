//! The encoder of a format whose file is its records, one after another.

use arrow::array::RecordBatch;
use streamjob_api::Failure;

use super::FileEncoder;

/// The file starts with `header`, and `append` adds the records of each batch.
pub fn appending(
    header: Vec<u8>,
    append: impl FnMut(&RecordBatch, &mut Vec<u8>) -> Result<(), Failure> + Send + 'static,
) -> Box<dyn FileEncoder> {
    Box::new(Appending { content: header, append })
}

struct Appending<F> {
    content: Vec<u8>,
    append: F,
}

impl<F: FnMut(&RecordBatch, &mut Vec<u8>) -> Result<(), Failure> + Send> FileEncoder for Appending<F> {
    fn write(&mut self, rows: &RecordBatch) -> Result<(), Failure> {
        (self.append)(rows, &mut self.content)
    }

    fn memory(&self) -> usize {
        self.content.len()
    }

    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.content)
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>, Failure> {
        Ok(self.content)
    }
}
