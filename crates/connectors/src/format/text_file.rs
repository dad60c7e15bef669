//! The start of a file in any text format.

use super::BYTE_ORDER_MARK;

/// [`FileDecoder::start`](super::FileDecoder::start) for UTF-8: skips a byte order mark, and refuses other encodings.
pub fn start(bytes: &[u8]) -> Result<usize, String> {
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    match text {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
            Err("the file is UTF-16. Save it as UTF-8".into())
        }
        [0x1f, 0x8b, ..] => Err("the content is gzip. Unpack it, or end its name in .gz".into()),
        _ => Ok(bytes.len() - text.len()),
    }
}
