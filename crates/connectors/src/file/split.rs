//! A split: a whole file, or the lines that start in a fixed range of its bytes.

use super::{
    input::{Access, Input, Interrupt},
    listing::File,
    name::compression,
    ranges::footer,
    records::Position,
};
use crate::{Chunk, format::Framing};

/// The size of a range. Saved positions depend on it, so it is part of the checkpoint format.
pub const RANGE_BYTES: u64 = 16 << 20;
pub const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Split {
    pub file: File,
    /// Which range of the file it is, unless it is all of it.
    pub range: Option<u64>,
    pub position: Position,
}

/// The name of a split among a source's positions. No file's name has `//` in it.
pub fn partition(file: &str, range: Option<u64>) -> String {
    range.map_or_else(|| file.into(), |range| format!("{file}//{range}"))
}

impl Split {
    pub fn partition(&self) -> String {
        partition(&self.file.name, self.range)
    }

    /// A later range starts one byte early, which shows whether a line starts at its first byte.
    pub fn start(&self) -> u64 {
        self.range.map_or(0, |range| (range * RANGE_BYTES).saturating_sub(1))
    }

    /// A record belongs to the split only if it starts within this many bytes of the split's start.
    pub fn len(&self) -> u64 {
        self.range.map_or(u64::MAX, |range| (range + 1) * RANGE_BYTES - self.start())
    }

    /// How many bytes of the file it covers.
    pub fn size(&self) -> u64 {
        self.file.size.saturating_sub(self.start()).min(self.len())
    }

    /// About how many bytes are left to read.
    pub fn remaining(&self) -> u64 {
        let all = self.size();
        match self.position.ended {
            true => 0,
            false if compression(&self.file.name).is_some() => all,
            false => all.saturating_sub(self.position.bytes),
        }
    }

    /// Whether the file still has the bytes that were read, and no more if they were all it had.
    pub fn is_intact(&self, access: &Access) -> Result<bool, Interrupt> {
        let Position { bytes, lines, checksum, version, ended, framing } = &self.position;
        if *bytes == 0 && !ended || *version == self.file.version {
            return Ok(true);
        }
        if *framing == Some(Framing::Parquet) {
            // The same rows in another order can have the same footer, so it cannot show where to go on.
            return Ok(
                *ended && footer(access, &self.file)?.is_some_and(|footer| crc32fast::hash(&footer) == *checksum)
            );
        }
        let mut input = Input::open(access, &self.file, self.start())?;
        let mut found = crc32fast::Hasher::new();
        let mut last = b'\n';
        let seen = input.visit(*bytes, |block| {
            found.update(block);
            last = block[block.len() - 1];
        })?;
        let is_inside_a_line = *lines == 0 && *bytes == self.len();
        let lacks_line_ending = framing.is_none() && !matches!(last, b'\n' | b'\r') && !is_inside_a_line;
        let was_all = *ended && *bytes < self.len() || lacks_line_ending;
        Ok(seen == *bytes && found.finalize() == *checksum && !(was_all && input.visit(1, |_| {})? > 0))
    }
}

/// Reads one version of a split.
pub trait SplitReader {
    /// Reads up to `most` records, and returns them with the position after them.
    fn read(&mut self, most: usize) -> Result<(Chunk, Position), Interrupt>;

    /// About how much of [`Split::size`] the records so far take up.
    fn bytes_read(&self) -> u64;
}
