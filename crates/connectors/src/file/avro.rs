//! Reads an Avro file block by block, and resumes inside a block.

use streamjob_api::Envelope;

use super::{
    input::{Access, Input, Interrupt, damaged, share, unreadable},
    listing::File,
    records::{Position, Records},
    split::{CHUNK_BYTES, Split, SplitReader},
};
use crate::{
    Chunk,
    format::{
        Framing, MessageOptions, Outcome, Rows,
        avro::container::{Block, Decoder, Header},
    },
};

/// The header, unless the file is empty, and what follows it.
pub fn read_header(access: &Access, file: &File) -> Result<(Option<Header>, Records), Interrupt> {
    let position = Position { version: file.version.clone(), ..Position::default() };
    let mut records = Records::new(Input::open(access, file, 0)?, position);
    Ok((records.take(Header::read)?, records))
}

pub struct AvroReader {
    split: Split,
    records: Records,
    /// `None` for an empty file.
    header: Option<(Header, Decoder)>,
    block: Option<Block>,
    block_records: u64,
    /// Where `block` starts, and how many records were read of the file.
    offset: u64,
    number: u64,
    rows: Rows,
    from_folders: Vec<usize>,
}

impl AvroReader {
    pub fn open(access: &Access, split: Split, envelope: Option<Envelope>, rows: Rows) -> Result<Self, Interrupt> {
        let (header, records) = read_header(access, &split.file)?;
        let is_debezium = envelope == Some(Envelope::Debezium);
        let from_folders = header.as_ref().map(|header| header.schema().left_to_folders(&rows, is_debezium));
        let from_folders = from_folders.unwrap_or_default();
        let options = MessageOptions { set_elsewhere: from_folders.clone(), is_debezium };
        let decoder = header.as_ref().map(|header| header.decoder(&rows, &options)).transpose();
        let header = header.zip(decoder.map_err(|problem| unreadable(&split.file.name, problem))?);
        let saved = Position { version: split.file.version.clone(), ..split.position.clone() };
        let number = saved.lines;
        let mut reader =
            Self { split, records, header, block: None, block_records: 0, offset: 0, number, rows, from_folders };
        if let Some(Framing::Avro { block: offset, at, remaining }) = saved.framing {
            reader.records = Records::new(Input::open(access, &reader.split.file, offset)?, Position::default());
            reader.next_block()?;
            reader.block.iter_mut().for_each(|block| block.resume(at, remaining));
            reader.offset = offset;
            reader.records.set_position(saved);
        }
        Ok(reader)
    }

    /// Returns false at the end of the file.
    fn next_block(&mut self) -> Result<bool, Interrupt> {
        let Some((header, _)) = &self.header else { return Ok(false) };
        self.offset = self.records.offset();
        self.block = self.records.take(|bytes| header.block(bytes))?;
        (_, self.block_records) = self.block.as_ref().map(Block::position).unwrap_or_default();
        Ok(self.block.is_some())
    }
}

impl SplitReader for AvroReader {
    fn read(&mut self, most: usize) -> Result<(Chunk, Position), Interrupt> {
        let place = format!("{} record", self.split.file.name);
        let (mut size, mut ended) = (0, false);
        while self.rows.records() < most && size < CHUNK_BYTES && !self.rows.is_full() && !ended {
            let current = self.header.as_mut().zip(self.block.as_mut());
            let next = current.map_or(Ok(None), |((_, decoder), block)| decoder.next(block, &mut self.rows));
            let next = next.map_err(|problem| damaged(&format!("{place} {}", self.number + 1), problem))?;
            let Some((raw, outcome)) = next else {
                ended = !self.next_block()?;
                continue;
            };
            (self.number, size) = (self.number + 1, size + raw.len() as u64 + 1);
            let accepted = match outcome {
                Outcome::Row => {
                    self.rows.set_from_folders(&self.from_folders).and_then(|()| self.rows.accept(self.number as i64))
                }
                Outcome::Bad(error) => Err(error),
                Outcome::NoRow => continue,
            };
            if let Err(error) = accepted {
                self.rows.reject(format!("{place} {}", self.number), raw, error);
            }
        }
        let (at, remaining) = self.block.as_ref().map(Block::position).unwrap_or_default();
        let framing = Some(Framing::Avro { block: self.offset, at, remaining });
        let position = Position { lines: self.number, ended, framing, ..self.records.position() };
        Ok((self.rows.chunk(&self.split.partition(), &place, serde_json::json!(position))?, position))
    }

    fn bytes_read(&self) -> u64 {
        let (_, remaining) = self.block.as_ref().map(Block::position).unwrap_or_default();
        let end = self.records.offset();
        self.records.stored_bytes(end - share(end.saturating_sub(self.offset), remaining, self.block_records))
    }
}
