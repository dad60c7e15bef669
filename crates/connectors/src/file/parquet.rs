//! Reads the needed columns of a Parquet file, row group by row group, and resumes at any row.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder},
    },
    basic::Compression,
    errors::ParquetError,
    file::metadata::ColumnChunkMetaData,
};

use super::{
    input::{Access, Interrupt, damaged, share, unreadable},
    listing::File,
    ranges::{Ranges, footer},
    records::Position,
    split::{CHUNK_BYTES, Split, SplitReader},
};
use crate::{
    Chunk,
    format::{
        Framing, Rows,
        parquet::{Batch, left_to_folders, needed_leaves, read_footer},
    },
};

/// The limits of what is decoded at once.
const BATCH_ROWS: u64 = 4096;
const BATCH_BYTES: u64 = 4 << 20;

/// About how much memory a column chunk takes. With run lengths and dictionaries, a few bytes hold many values.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    chunk.uncompressed_size().max(chunk.num_values().saturating_mul(16)).cast_unsigned()
}

/// The Parquet library panics on some damaged files, and a crash would not name the file.
fn guarded<T>(file: &File, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Interrupt> {
    let read = catch_unwind(AssertUnwindSafe(read)).map_err(|_| damaged(&file.name, "its content is damaged"))?;
    read.map_err(|error| damaged(&file.name, format_args!("cannot be read: {error}")))
}

/// The file's metadata, and the position of its first row.
pub fn read_metadata(access: &Access, file: &File) -> Result<(ArrowReaderMetadata, Position), Interrupt> {
    let problem = "it does not end as Parquet does, so it is cut short, packed, encrypted or of another format";
    let footer = footer(access, file)?.ok_or_else(|| damaged(&file.name, problem))?;
    let start = Position { bytes: footer.len() as u64, checksum: crc32fast::hash(&footer), ..Position::default() };
    Ok((guarded(file, || read_footer(&footer))?, start))
}

pub struct ParquetReader<'a> {
    access: &'a Access,
    /// Its position's `lines` are the rows that were read.
    split: Split,
    /// With the needed leaves. `None` for an empty file.
    metadata: Option<(ArrowReaderMetadata, Vec<usize>)>,
    /// The next row group, and the rows before it.
    next_group: usize,
    rows_before: u64,
    group: Option<(ParquetRecordBatchReader, Ranges)>,
    /// With its next row.
    batch: Option<(Batch, usize)>,
    rows: Rows,
    from_folders: Vec<usize>,
}

impl<'a> ParquetReader<'a> {
    pub fn open(access: &'a Access, mut split: Split, rows: Rows) -> Result<Self, Interrupt> {
        let (mut metadata, mut from_folders) = (None, Vec::new());
        if split.file.size > 0 {
            let (found, start) = read_metadata(access, &split.file)?;
            let leaves = needed_leaves(&found, &rows).map_err(|problem| unreadable(&split.file.name, problem))?;
            split.position = Position { lines: split.position.lines, framing: Some(Framing::Parquet), ..start };
            from_folders = left_to_folders(&found, &rows);
            metadata = Some((found, leaves));
        }
        split.position.version = split.file.version.clone();
        Ok(Self {
            access,
            split,
            metadata,
            next_group: 0,
            rows_before: 0,
            group: None,
            batch: None,
            rows,
            from_folders,
        })
    }

    /// Opens the next row group that has rows to read. Returns false if there is none.
    fn open_group(&mut self) -> Result<bool, Interrupt> {
        let Some((metadata, leaves)) = &self.metadata else { return Ok(false) };
        let Split { file, position, .. } = &self.split;
        if position.lines < self.rows_before {
            return Err(damaged(&file.name, "a row group has fewer rows than its footer says"));
        }
        for (index, group) in metadata.metadata().row_groups().iter().enumerate().skip(self.next_group) {
            let (offset, count) = (position.lines - self.rows_before, group.num_rows().max(0).cast_unsigned());
            (self.next_group, self.rows_before) = (index + 1, self.rows_before.saturating_add(count));
            if offset >= count {
                continue;
            }
            let chunks = || leaves.iter().filter_map(|leaf| group.columns().get(*leaf));
            if chunks().any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)) {
                return Err(unreadable(
                    &file.name,
                    "Brotli and LZO are not read. Write it with Snappy, zstd, gzip or LZ4",
                ));
            }
            let open = || {
                let ranges = chunks().map(|chunk| chunk.byte_range()).map(|(start, len)| start..start + len);
                let ranges = Ranges::new(self.access, file, ranges.collect());
                let row_bytes = chunks().map(decoded_bytes).fold(0, u64::saturating_add) / count;
                let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(ranges.clone(), metadata.clone())
                    .with_projection(ProjectionMask::leaves(metadata.parquet_schema(), leaves.iter().copied()))
                    .with_row_groups(vec![index])
                    .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize);
                let builder = if offset > 0 { builder.with_offset(offset as usize) } else { builder };
                Ok((builder.build()?, ranges))
            };
            self.group = Some(guarded(file, open)?);
            return Ok(true);
        }
        Ok(false)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Interrupt> {
        loop {
            if let Some((reader, ranges)) = &mut self.group {
                let next = guarded(&self.split.file, || Ok(reader.next().transpose()?));
                if let Some(rows) = next.map_err(|damaged| ranges.interrupt().unwrap_or(damaged))? {
                    return Ok(Some(Batch::new(rows, self.rows.record())?));
                }
            }
            if !self.open_group()? {
                return Ok(None);
            }
        }
    }
}

impl SplitReader for ParquetReader<'_> {
    fn read(&mut self, most: usize) -> Result<(Chunk, Position), Interrupt> {
        let (place, mut size) = (format!("{} row", self.split.file.name), 0);
        while self.rows.records() < most
            && size < CHUNK_BYTES as usize
            && !self.rows.is_full()
            && !self.split.position.ended
        {
            let Some((batch, row)) = self.batch.as_mut().filter(|(batch, row)| *row < batch.num_rows()) else {
                self.batch = self.next_batch()?.map(|batch| (batch, 0));
                self.split.position.ended = self.batch.is_none();
                continue;
            };
            self.split.position.lines += 1;
            let number = self.split.position.lines;
            let set = batch.set(*row, self.rows.record_mut(), &mut size);
            let set = set.and_then(|()| self.rows.set_from_folders(&self.from_folders));
            if let Err(error) = set.and_then(|()| self.rows.accept(number as i64)) {
                let raw = batch.raw(*row);
                size += raw.len();
                self.rows.reject(format!("{place} {number}"), &raw, error);
            }
            *row += 1;
        }
        let position = self.split.position.clone();
        Ok((self.rows.chunk(&self.split.partition(), &place, serde_json::json!(position))?, position))
    }

    fn bytes_read(&self) -> u64 {
        let rows = self.metadata.as_ref().map_or(0, |(it, _)| it.metadata().file_metadata().num_rows());
        share(self.split.file.size, self.split.position.lines, rows.cast_unsigned())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;

    #[test]
    fn a_run_of_equal_values_counts_as_all_of_them() {
        let zeros: ArrayRef = Arc::new(Int64Array::from(vec![0; 100_000]));
        let rows = RecordBatch::try_from_iter([("n", zeros)]).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        let footer = writer.close().unwrap();
        let chunk = footer.row_group(0).column(0);
        assert!(chunk.uncompressed_size() < 1000 && super::decoded_bytes(chunk) >= 800_000);
    }
}
