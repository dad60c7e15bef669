//! A data block: some records, in order.

use crate::{
    codec::{Cursor, DecodeError, put_bytes, put_varint},
    key::Key,
    records::Record,
};

/// `previous_time` is that of the record before it in the block, or 0.
#[inline]
pub fn put_record(out: &mut Vec<u8>, previous_time: i64, Record { key, value, written_at }: Record) {
    put_varint(out, key.time.wrapping_sub(previous_time).cast_unsigned());
    put_bytes(out, key.bytes);
    put_varint(out, (key.bytes.len() - key.partition_length) as u64);
    put_bytes(out, value);
    put_varint(out, written_at);
}

pub fn records(block: &[u8]) -> impl Iterator<Item = Result<Record<'_>, DecodeError>> {
    let (mut rest, mut time) = (Cursor(block), 0);
    std::iter::from_fn(move || (!rest.is_empty()).then(|| read_record(&mut rest, &mut time)))
}

#[inline(always)]
fn read_record<'a>(rest: &mut Cursor<'a>, time: &mut i64) -> Result<Record<'a>, DecodeError> {
    *time = time.wrapping_add(rest.varint()?.cast_signed());
    let bytes = rest.bytes()?;
    let partition_length = bytes.len().checked_sub(rest.varint()? as usize).ok_or(DecodeError)?;
    Ok(Record { key: Key { time: *time, bytes, partition_length }, value: rest.bytes()?, written_at: rest.varint()? })
}
