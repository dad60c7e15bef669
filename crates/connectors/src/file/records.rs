//! Cuts a file into records in bounded memory, and keeps the position between them.

use serde::{Deserialize, Serialize};

use super::input::{Input, Interrupt};
use crate::format::{BYTE_ORDER_MARK, Fields, MAX_RECORD_BYTES};

const REFILL_BYTES: u64 = 256 << 10;

/// Where a split resumes. It is part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Position {
    /// The unpacked bytes that were read, and the lines in them, from the split's start.
    pub bytes: u64,
    pub lines: u64,
    /// The CRC-32 of those bytes, by which another version of the file is known to be the same so far.
    pub checksum: u32,
    pub version: String,
    pub ended: bool,
}

pub struct Record<'a> {
    /// Without the line ending. Of a record that is too long, only a start that is too long as well.
    pub bytes: &'a [u8],
    /// The bytes and the lines before it, from the split's start.
    pub offset: u64,
    pub lines: u64,
    /// `None` unless the file is CSV.
    pub fields: Option<&'a Fields>,
}

pub struct Records {
    input: Input,
    drained: bool,
    fields: Option<Fields>,
    buffer: Vec<u8>,
    /// In `buffer`: how far the position has been brought, and how far records were handed out.
    counted: usize,
    taken: usize,
    position: Position,
    overlong: Vec<u8>,
}

impl Records {
    /// `input` is at `position`. With a `delimiter` it is CSV, else a record is a line.
    pub fn new(input: Input, position: Position, delimiter: Option<u8>) -> Self {
        let fields = delimiter.map(Fields::new);
        Self { input, drained: false, fields, buffer: Vec::new(), counted: 0, taken: 0, position, overlong: Vec::new() }
    }

    /// The bytes that were handed out, from the split's start.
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

    /// Passes over a byte order mark. Returns what is left of the file's first bytes.
    pub fn start(&mut self) -> Result<&[u8], Interrupt> {
        self.refill()?;
        self.taken = if self.buffer.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Ok(&self.buffer[self.taken..])
    }

    fn refill(&mut self) -> Result<(), Interrupt> {
        self.position();
        self.buffer.drain(..self.taken);
        (self.counted, self.taken) = (0, 0);
        self.drained = self.input.visit(REFILL_BYTES, |piece| self.buffer.extend_from_slice(piece))? < REFILL_BYTES;
        Ok(())
    }

    /// The length of the line ending at `index` of the buffer, or `None` if that takes more input.
    fn ending(&self, index: usize) -> Option<usize> {
        match self.buffer[index..] {
            [b'\r', b'\n', ..] => Some(2),
            [b'\r'] => self.drained.then_some(1),
            [] => Some(0),
            _ => Some(1),
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>, Interrupt> {
        let (offset, lines) = (self.offset(), self.position.lines);
        loop {
            let rest = &self.buffer[self.taken..];
            if rest.is_empty() && self.drained {
                return Ok(None);
            }
            let len = match &mut self.fields {
                Some(fields) => fields.split(rest, self.drained),
                None => memchr::memchr(b'\n', rest).or(self.drained.then_some(rest.len())),
            };
            if let Some((len, ending)) = len.and_then(|len| Some((len, self.ending(self.taken + len)?))) {
                let bytes = &self.buffer[self.taken..self.taken + len];
                self.taken += len + ending;
                self.position.lines += 1;
                if self.fields.is_some() {
                    self.position.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
                }
                return Ok(Some(Record { bytes, offset, lines, fields: self.fields.as_ref() }));
            }
            if rest.len() > MAX_RECORD_BYTES + 1 {
                self.overlong = rest.to_vec();
                self.skip_line(u64::MAX)?;
                return Ok(Some(Record { bytes: &self.overlong, offset, lines, fields: None }));
            }
            self.refill()?;
        }
    }

    /// Passes over all up to the next line, or up to the offset `limit` if that comes first.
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
