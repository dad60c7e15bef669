//! Passes a file to its decoder in bounded memory, and keeps the position between its records.

use serde::{Deserialize, Serialize};

use super::input::{Input, Interrupt};
use crate::format::{FileDecoder, MAX_RECORD_BYTES, Outcome, Rows, too_long};

const REFILL_BYTES: u64 = 256 << 10;

/// Where a split resumes. It is part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Position {
    /// The decompressed bytes that were read, and the lines in them, from the split's start.
    pub bytes: u64,
    pub lines: u64,
    /// The CRC-32 of those bytes. It shows whether another version of the file starts with the same bytes.
    pub checksum: u32,
    pub version: String,
    pub ended: bool,
}

pub struct Record<'a> {
    /// Without the line ending. For a record that is too long this is only its start, which is itself over the limit.
    pub bytes: &'a [u8],
    /// The bytes and the lines before it, from the split's start.
    pub offset: u64,
    pub lines: u64,
    pub outcome: Outcome,
}

pub struct Records {
    input: Input,
    drained: bool,
    buffer: Vec<u8>,
    /// Offsets in `buffer`: how much of it `position` includes, and how much has been returned as records.
    counted: usize,
    taken: usize,
    position: Position,
    overlong: Vec<u8>,
}

impl Records {
    /// `input` is at `position`.
    pub fn new(input: Input, position: Position) -> Self {
        Self { input, drained: false, buffer: Vec::new(), counted: 0, taken: 0, position, overlong: Vec::new() }
    }

    /// The bytes that were returned as records or skipped, from the split's start.
    pub fn offset(&self) -> u64 {
        self.position.bytes + (self.taken - self.counted) as u64
    }

    pub fn position(&mut self) -> Position {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.position.checksum);
        checksum.update(&self.buffer[self.counted..self.taken]);
        self.position.checksum = checksum.finalize();
        self.position.bytes = self.offset();
        self.counted = self.taken;
        self.position.clone()
    }

    /// Skips what comes before the file's first record. The inner error says why `decoder` cannot read the file.
    pub fn start(&mut self, decoder: &dyn FileDecoder) -> Result<Result<(), String>, Interrupt> {
        self.refill()?;
        Ok(decoder.start(&self.buffer).map(|skipped| self.taken = skipped))
    }

    fn refill(&mut self) -> Result<(), Interrupt> {
        self.position();
        self.buffer.drain(..self.taken);
        (self.counted, self.taken) = (0, 0);
        self.drained = self.input.visit(REFILL_BYTES, |block| self.buffer.extend_from_slice(block))? < REFILL_BYTES;
        Ok(())
    }

    /// Has `decoder` decode the next record into `rows`.
    #[inline]
    pub fn next(&mut self, decoder: &mut dyn FileDecoder, rows: &mut Rows) -> Result<Option<Record<'_>>, Interrupt> {
        let (offset, lines) = (self.offset(), self.position.lines);
        loop {
            let rest = &self.buffer[self.taken..];
            if rest.is_empty() && self.drained {
                return Ok(None);
            }
            if let Some(decoded) = decoder.decode_next(rest, self.drained, rows) {
                let bytes = &self.buffer[self.taken..self.taken + decoded.len];
                self.taken += decoded.consumed;
                self.position.lines += decoded.lines;
                return Ok(Some(Record { bytes, offset, lines, outcome: decoded.outcome }));
            }
            if rest.len() > MAX_RECORD_BYTES + 1 {
                self.overlong = rest.to_vec();
                self.skip_line(u64::MAX)?;
                return Ok(Some(Record { bytes: &self.overlong, offset, lines, outcome: Outcome::Bad(too_long()) }));
            }
            self.refill()?;
        }
    }

    /// Skips to the next line, or to the offset `limit` if that comes first.
    pub fn skip_line(&mut self, limit: u64) -> Result<(), Interrupt> {
        loop {
            let rest = &self.buffer[self.taken..];
            let rest = &rest[..(limit - self.offset()).min(rest.len() as u64) as usize];
            let end = memchr::memchr(b'\n', rest);
            self.taken += end.map_or(rest.len(), |end| end + 1);
            if end.is_none() && self.offset() == limit {
                return Ok(());
            }
            if end.is_some() || self.drained {
                self.position.lines += 1;
                return Ok(());
            }
            self.refill()?;
        }
    }
}
