//! Reads a split record by record, through its format's decoder.

use super::{
    input::{Access, Input, Interrupt, unreadable},
    listing::File,
    records::{Position, Record, Records},
    split::{CHUNK_BYTES, Split, SplitReader},
};
use crate::{
    Chunk,
    format::{FileDecoder, Framing, Outcome, Rows},
};

/// Counts a file's lines before an offset. That is needed only to name the line of a bad record in a later
/// range, and each count continues from the last.
#[derive(Default)]
pub struct LineCount {
    version: (String, String),
    offset: u64,
    lines: u64,
}

impl LineCount {
    fn before(&mut self, access: &Access, split: &Split) -> Result<u64, Interrupt> {
        let version = (split.file.name.clone(), split.file.version.clone());
        if self.version != version || self.offset > split.start() {
            *self = Self { version, offset: 0, lines: 0 };
        }
        if self.offset < split.start() {
            let mut lines = self.lines;
            let mut input = Input::open(access, &split.file, self.offset)?;
            input.visit(split.start() - self.offset, |block| {
                lines += memchr::memchr_iter(b'\n', block).count() as u64
            })?;
            (self.offset, self.lines) = (split.start(), lines);
        }
        Ok(self.lines)
    }
}

pub struct StreamedReader<'a> {
    access: &'a Access,
    split: Split,
    records: Records,
    decoder: Box<dyn FileDecoder>,
    rows: Rows,
    lines_before: &'a mut LineCount,
}

impl<'a> StreamedReader<'a> {
    pub fn open(
        access: &'a Access,
        split: Split,
        mut decoder: Box<dyn FileDecoder>,
        mut rows: Rows,
        lines_before: &'a mut LineCount,
    ) -> Result<Self, Interrupt> {
        let open = |position: Position| {
            let input = Input::open(access, &split.file, split.start() + position.bytes)?;
            Ok::<_, Interrupt>(Records::new(input, Position { version: split.file.version.clone(), ..position }))
        };
        let mut records = open(Position::default())?;
        let fresh = split.position.bytes == 0;
        if split.start() == 0 {
            records.start(&mut *decoder)?.map_err(|problem| unreadable(&split.file.name, problem))?;
        } else if fresh {
            // The first, partial line belongs to the range in which it began. It is skipped, but no further
            // than this range's end.
            records.skip_line(split.len())?;
        }
        read_header(&split.file, &mut records, &mut *decoder, &mut rows)?;
        if !fresh {
            records = open(split.position.clone())?;
            decoder.resume(split.position.framing);
        }
        Ok(Self { access, split, records, decoder, rows, lines_before })
    }
}

impl SplitReader for StreamedReader<'_> {
    fn read(&mut self, most: usize) -> Result<(Chunk, Position), Interrupt> {
        let Self { access, split, records, decoder, rows, lines_before } = self;
        let is_binary = decoder.framing() == Some(Framing::Delimited);
        let unit = if is_binary { "record" } else { "line" };
        let (name, start, len) = (&split.file.name, split.start(), split.len());
        let enough = records.offset() + CHUNK_BYTES;
        let mut ended = false;
        while rows.records() < most && records.offset() < enough && !rows.is_full() {
            let record = if records.offset() < len { records.next(&mut **decoder, rows)? } else { None };
            let Some(Record { bytes, offset, lines, outcome }) = record else {
                ended = true;
                break;
            };
            let decoded = match outcome {
                Outcome::Row => Ok(()),
                Outcome::Bad(error) => Err(error),
                Outcome::NoRow => continue,
            };
            let number = if start == 0 { lines + 1 } else { start + offset };
            if let Err(error) = decoded.and_then(|()| rows.accept(number as i64)) {
                let line = lines_before.before(access, split)? + lines + 1;
                let raw = bytes.strip_suffix(b"\r").filter(|_| !is_binary).unwrap_or(bytes);
                rows.reject(format!("{name} {unit} {line}"), raw, error);
            }
        }
        let position = Position { ended, framing: decoder.framing(), ..records.position() };
        let place = format!("{name} {}", if start == 0 { unit } else { "byte" });
        Ok((rows.chunk(&split.partition(), &place, serde_json::json!(position))?, position))
    }

    fn bytes_read(&self) -> u64 {
        self.records.stored_bytes(self.records.offset())
    }
}

fn read_header(
    file: &File,
    records: &mut Records,
    decoder: &mut dyn FileDecoder,
    rows: &mut Rows,
) -> Result<(), Interrupt> {
    while decoder.needs_header()
        && let Some(Record { lines, outcome, .. }) = records.next(decoder, rows)?
    {
        if let Outcome::Bad(problem) = outcome {
            return Err(unreadable(&format!("{} line {}", file.name, lines + 1), problem));
        }
    }
    Ok(())
}
