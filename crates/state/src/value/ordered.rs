//! An encoding of values whose bytes sort as the values do. No encoded value begins with another.

use super::physical::canonical_bits;

pub fn int(number: i64) -> [u8; 8] {
    (number ^ i64::MIN).to_be_bytes()
}

pub fn float(number: f64) -> [u8; 8] {
    let bits = canonical_bits(number);
    (if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }).to_be_bytes()
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    for piece in bytes.split_inclusive(|byte| *byte == 0) {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(&[0]).then_some(0xff));
    }
    out.extend([0, 0]);
}
