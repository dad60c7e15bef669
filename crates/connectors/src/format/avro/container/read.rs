//! Reads an Avro file from bytes that the caller fetches. `None` asks for more of them, and an error means that the
//! file cannot be read from there on.

use super::codec::{Codec, MAX_BLOCK_BYTES, too_large};
use crate::format::{
    MAX_RECORD_BYTES, MessageOptions, Outcome, Rows, ValueError,
    avro::{decoder::RecordDecoder, input::Input, schema::Schema, walk::skip},
    binary::varint::cut_short,
    too_long,
};

pub const MAGIC: &[u8] = b"Obj\x01";
/// How many records a block may have beyond one for each byte. Only a record of nothing but nulls takes none.
const EMPTY_RECORDS: u64 = 1 << 10;

pub struct Header {
    schema: Schema,
    codec: Codec,
    /// It ends each block.
    sync_marker: Vec<u8>,
}

/// What `read` finds at the start of `bytes`, and its length.
fn attempt<'a, T>(
    bytes: &'a [u8],
    read: impl FnOnce(&mut Input<'a>) -> Result<T, ValueError>,
) -> Result<Option<(T, usize)>, String> {
    let mut input = Input::new(bytes);
    match read(&mut input) {
        Ok(found) => Ok(Some((found, input.consumed()))),
        Err(error) if error == cut_short() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl Header {
    /// The header that a file's `bytes` start with, and its length.
    pub fn read(bytes: &[u8]) -> Result<Option<(Self, usize)>, String> {
        let header = attempt(&bytes[..bytes.len().min(MAX_RECORD_BYTES)], |input| {
            if input.take(MAGIC.len())? != MAGIC {
                return Err("it is not an Avro file, which starts with `Obj`".into());
            }
            let (mut schema, mut codec) = (None, "null");
            input.each(|input| {
                match input.bytes()? {
                    b"avro.schema" => schema = Some(input.string()?),
                    b"avro.codec" => codec = input.string()?,
                    _ => drop(input.bytes()?),
                }
                Ok(())
            })?;
            let sync_marker = input.take(16)?.to_vec();
            let schema = Schema::parse(schema.ok_or("its header has no schema")?, &[])?;
            Ok(Self { schema, codec: Codec::named(codec)?, sync_marker })
        })?;
        match header {
            None if bytes.len() >= MAX_RECORD_BYTES => {
                Err(format!("its header is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
            }
            header => Ok(header),
        }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The block that `bytes` start with, and its length in the file.
    pub fn block(&self, bytes: &[u8]) -> Result<Option<(Block, usize)>, String> {
        attempt(bytes, |input| {
            let damaged = || ValueError::from("a block is damaged");
            let (count, len) = (input.long()?, input.long()?);
            let (count, len) = u64::try_from(count).ok().zip(usize::try_from(len).ok()).ok_or_else(damaged)?;
            if len > MAX_BLOCK_BYTES {
                return Err(too_large().into());
            }
            let packed = input.take(len)?;
            if input.take(16)? != self.sync_marker {
                return Err(damaged());
            }
            let bytes = self.codec.decompress(packed)?;
            if count > bytes.len() as u64 + EMPTY_RECORDS || count == 0 && !bytes.is_empty() {
                return Err(damaged());
            }
            Ok(Block { bytes, at: 0, remaining: count })
        })
    }

    /// An error says why no record of the file fits the columns of `rows`.
    pub fn decoder(&self, rows: &Rows, options: &MessageOptions) -> Result<Decoder, String> {
        let records = RecordDecoder::new(&self.schema.types, self.schema.root, rows, options)?;
        Ok(Decoder { schema: self.schema.clone(), records })
    }
}

pub struct Block {
    pub(super) bytes: Vec<u8>,
    at: usize,
    /// How many of its records are yet to be read.
    remaining: u64,
}

impl Block {
    /// Where its next record starts, and how many are yet to be read.
    pub fn position(&self) -> (usize, u64) {
        (self.at, self.remaining)
    }

    /// Goes on at an earlier [`Self::position`] of the same block.
    pub fn resume(&mut self, at: usize, remaining: u64) {
        (self.at, self.remaining) = (at.min(self.bytes.len()), remaining);
    }
}

pub struct Decoder {
    schema: Schema,
    records: RecordDecoder,
}

impl Decoder {
    /// Decodes the next record of `block`, and returns its bytes. A record whose end is in doubt is an error, and no bad
    /// record, since skipping it could skip many.
    #[inline]
    pub fn next<'a>(&mut self, block: &'a mut Block, rows: &mut Rows) -> Result<Option<(&'a [u8], Outcome)>, String> {
        let Some(later) = block.remaining.checked_sub(1) else { return Ok(None) };
        let rest = &block.bytes[block.at..];
        let mut input = Input::new(&rest[..rest.len().min(MAX_RECORD_BYTES)]);
        let (len, outcome) = match self.records.read(&mut input, rows) {
            Ok(has_row) => (input.consumed(), if has_row { Outcome::Row } else { Outcome::NoRow }),
            Err(error) => match (self.len(rest), String::from(error)) {
                (Some(len), _) if len > MAX_RECORD_BYTES => (len, Outcome::Bad(too_long())),
                (Some(len), error) => (len, Outcome::Bad(error)),
                (None, error) => return Err(format!("{error}, and the record's end cannot be found")),
            },
        };
        if later == 0 && len < rest.len() {
            return Err(format!("its block is damaged: {} bytes are left after its last record", rest.len() - len));
        }
        (block.at, block.remaining) = (block.at + len, later);
        Ok(Some((&rest[..len], outcome)))
    }

    /// The length of the record that `bytes` start with.
    fn len(&self, bytes: &[u8]) -> Option<usize> {
        let mut input = Input::new(bytes);
        skip(&self.schema.types, self.schema.root, &mut input).ok().map(|()| input.consumed())
    }
}
